"""The routes that use the model and leave it as it is."""

import base64
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ...configs.commands import Serving
from ..data.sources import InMemory
from ..model import HistoryEntry, Model
from . import schemas
from .monitoring import Monitor
from .queueing import Queue
from .uploads import read_uploads, refuse_large
from .watching import Watcher

VERSION_HEADER = "X-Model-Version"


def _current(watcher: Watcher) -> Model:
    if watcher.model is None:
        raise HTTPException(503, "There is no model yet. Add photos first.")
    return watcher.model


def answering_routes(watcher: Watcher, options: Serving, queue: Queue, monitor: Monitor) -> APIRouter:
    routes = APIRouter()

    async def read_images(request: Request) -> list[InMemory]:
        return [upload.image for upload in await read_uploads(request, options.max_upload_mb)]

    @routes.post(
        "/predict",
        response_model=list[schemas.Answer],
        response_model_exclude_none=True,
        responses=schemas.UPLOAD_ERRORS,
        openapi_extra=schemas.IMAGES_BODY,
    )
    async def predict(
        request: Request,
        response: Response,
        top_k: Annotated[int, Query(description="Classes to list in `top`")] = 1,
        threshold: Annotated[float, Query(description="Answer unknown below this confidence")] = 0.0,
        unknown: Annotated[bool, Query(description="False forces a choice")] = True,
        unknown_rate: Annotated[float, Query(description="The share of known photos to call unknown")] = 0.0,
    ) -> list[dict[str, Any]]:
        """Labels the image in the body, or each file of a multipart body, in order."""
        refuse_large(request, options.max_upload_mb)
        with queue.place():
            images = await read_images(request)
            model = _current(watcher)
            answers = await queue.run(
                lambda: model.predict(images, top_k, threshold, unknown=unknown, unknown_rate=unknown_rate)
            )
        for index, answer in enumerate(answers):
            if answer.error:
                name = answer.path or f"image {index * len(images) // len(answers) + 1} of the request"
                raise HTTPException(400, f"Cannot use {name}: {answer.error}.")
        monitor.count(answers)
        response.headers[VERSION_HEADER] = model.version
        return [answer.as_json() | {"version": model.version} for answer in answers]

    @routes.post("/explain", responses=schemas.UPLOAD_ERRORS, openapi_extra=schemas.IMAGES_BODY)
    async def explain(request: Request) -> schemas.HeatMap:
        """Draws where in one image the answer comes from. It takes as long as 26 answers."""
        refuse_large(request, options.max_upload_mb)
        with queue.place():
            images = await read_images(request)
            if len(images) > 1:
                raise HTTPException(400, "Send one image to explain.")
            model = _current(watcher)
            [explanation] = await queue.run(lambda: model.explain(images))
        picture = "data:image/png;base64," + base64.b64encode(explanation.png()).decode()
        return schemas.HeatMap(
            label=explanation.label, explained=explanation.explained, picture=picture, version=model.version
        )

    @routes.get("/model")
    async def describe() -> dict[str, Any]:
        """The version that answers, its classes and their photos, and what this server allows."""
        server = {"allow_learning": options.allow_learning, "max_upload_mb": options.max_upload_mb}
        if watcher.model is None:
            return {"version": None, "classes": [], "photos": {}, **server}
        facts = watcher.model.info()
        del facts["settings"]  # they hold paths on this machine
        return facts | server | {"unknown_share": monitor.unknown_share}

    @routes.get("/history", response_model=None)
    async def history() -> list[HistoryEntry]:
        """The updates that the model holds, oldest first."""
        return watcher.model.history() if watcher.model else []

    @routes.get("/healthz")
    async def health() -> schemas.Health:
        """Answers while the server runs. It needs no token."""
        status = "stale" if watcher.newest_is_damaged else "ok"
        return schemas.Health(status=status, version=watcher.model.version if watcher.model else None)

    @routes.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Figures for Prometheus. A rising growhead_unknown_share suggests that a new class has arrived."""
        return Response(generate_latest(monitor.registry), media_type=CONTENT_TYPE_LATEST)

    return routes
