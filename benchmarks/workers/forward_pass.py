"""Images a second through a backbone alone, with no start-up, decoding or head. Prints JSON, by tool.

forward_pass.py NAME SIZE PRECISION...
"""

import json
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from torch_backbone import Backbone

BATCH = 8
network = Backbone(sys.argv[1], int(sys.argv[2])).eval()
images = torch.randn(BATCH, 3, network.size, network.size)


def speed(call: Callable[[], object]) -> float:
    return BATCH / min(timeit.repeat(call, number=1, repeat=4))


speeds = {}
with torch.no_grad(), tempfile.TemporaryDirectory() as scratch:
    plain, rounded = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
    torch.onnx.export(network, (images,), plain, input_names=["images"], dynamo=False)
    quantize_dynamic(plain, rounded, op_types_to_quantize=["MatMul"])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(rounded, options)
    speeds["ONNX Runtime, plain int8"] = speed(lambda: session.run(None, {"images": images.numpy()}))
    for precision in sys.argv[3:]:
        network, images = (each.to(getattr(torch, precision)) for each in (network, images))
        speeds[f"PyTorch, {precision}"] = speed(partial(network, images))
print(json.dumps(speeds))
