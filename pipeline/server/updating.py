"""The routes that change the model. They refuse unless the server was started with --allow_learning."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request

from ...configs.commands import Serving
from ...configs.flags import Given
from .. import editing
from ..console import Listener, reporting_to
from ..guard import HarmfulUpdateError
from ..learning import learn_photos
from ..networks.features import FeatureCache
from . import schemas
from .queueing import Queue
from .uploads import LABEL_FIELD, Upload, read_uploads, refuse_large
from .watching import Watcher

LEARNING_LIMIT_FACTOR = 16
CACHE_MEGABYTES = 128


class Updater:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._cache = FeatureCache(CACHE_MEGABYTES)  # so that saving after a dry run is quick
        self.listener = Listener()

    def learn(self, uploads: list[Upload], given: Given) -> dict[str, Any]:
        photos = [upload.image for upload in uploads], [upload.label for upload in uploads]
        self.listener = listener = Listener()  # which also keeps file names out of the log
        try:
            with reporting_to(listener):
                result = learn_photos(self._watcher.path, photos, given, cache=self._cache)
        finally:
            self.listener = Listener()
        if not given["dry_run"]:
            self._cache.clear()
            self._watcher.refresh()
        return asdict(result) | {"notices": listener.notices}

    def undo(self, update_id: str) -> list[str]:
        self._cache.clear()
        classes = editing.undo(self._watcher.path, update_id)
        self._watcher.refresh()
        return classes


def updating_routes(watcher: Watcher, options: Serving) -> APIRouter:
    async def require_permission() -> None:
        if not options.allow_learning:
            raise HTTPException(403, "This server does not change its model. Start it with --allow_learning.")

    routes = APIRouter(dependencies=[Depends(require_permission)], responses={403: {"description": "Not allowed"}})
    updater, queue = Updater(watcher), Queue(threads=1, most_waiting=1)
    megabytes = LEARNING_LIMIT_FACTOR * options.max_upload_mb
    errors = schemas.UPLOAD_ERRORS | {409: {"description": "The photos look like another class. `force` overrides."}}

    @routes.post("/learn", responses=errors, openapi_extra=schemas.LABELLED_BODY)
    async def learn(
        request: Request,
        dry_run: Annotated[bool, Query(description="Check the photos and save nothing")] = False,
        force: Annotated[bool, Query(description="Learn even if the photos look like another class")] = False,
        note: Annotated[str, Query(description="A remark for the history", max_length=1000)] = "",
    ) -> dict[str, Any]:
        """Adds photos. Each `label` field names the class of the files after it. It answers as `learn --json` does."""
        refuse_large(request, megabytes)
        with queue.place():
            uploads = await read_uploads(request, megabytes)
            if uploads[0].label is None:
                raise HTTPException(
                    400, f"Send a multipart body, with a {LABEL_FIELD!r} field before each class's files."
                )
            try:
                return await queue.run(lambda: updater.learn(uploads, Given(dry_run=dry_run, force=force, note=note)))
            except HarmfulUpdateError as error:
                raise HTTPException(409, str(error)) from None

    @routes.get("/progress")
    async def progress() -> schemas.Progress:
        """How far the current /learn has come."""
        bar = updater.listener.bar
        if bar is None:
            return schemas.Progress(step="", done=0, total=0)
        return schemas.Progress(step=bar.desc, done=int(bar.n), total=int(bar.total))

    @routes.post("/undo/{update}")
    async def undo(update: str) -> dict[str, list[str]]:
        """Takes back one update, without trace. This cannot be rolled back."""
        with queue.place():
            return {"classes": await queue.run(lambda: updater.undo(update))}

    return routes
