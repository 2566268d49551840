"""The server that one would write by hand: fastapi_server.py NAME SIZE DTYPE PORT"""

import sys

import torch
import uvicorn
from fastapi import FastAPI, Request
from starlette.concurrency import run_in_threadpool
from torch_backbone import Backbone

name, size, precision, port = sys.argv[1:]
dtype = getattr(torch, precision)
backbone = Backbone(name, int(size)).to(dtype)
head = torch.nn.Linear(backbone.model.config.hidden_size, 39, dtype=dtype)
app = FastAPI()


@torch.inference_mode()
def label(content: bytes) -> list[dict]:
    confidence, index = head(backbone(backbone.pixels(content).to(dtype))).softmax(1).max(1)
    return [{"label": str(index.item()), "confidence": confidence.item()}]


@app.post("/predict")
async def predict(request: Request) -> list[dict]:
    return await run_in_threadpool(label, await request.body())


uvicorn.run(app, port=int(port), log_level="warning")
