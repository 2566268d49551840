"""Reading a request's images: into memory only, and never past a limit."""

import asyncio
import sys
from collections.abc import AsyncGenerator
from typing import NamedTuple

from fastapi import HTTPException, Request
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from ..data.sources import InMemory

MOST_IMAGES = 10_000
QUIET_SECONDS = 20  # a caller that stops sending would otherwise keep its place in the queue
LABEL_FIELD = "label"


class Upload(NamedTuple):
    image: InMemory
    label: str | None  # the value of the last `label` field before it


class _InMemoryParser(MultiPartParser):
    spool_max_size = sys.maxsize  # past this, Starlette would write a file to disk


def refuse_large(request: Request, megabytes: int, received: int = 0) -> None:
    if max(received, int(request.headers.get("content-length", 0))) > megabytes << 20:
        raise HTTPException(413, f"The request is over the limit of {megabytes} MB.")


async def _chunks(request: Request, megabytes: int) -> AsyncGenerator[bytes, None]:
    stream, received = request.stream(), 0
    try:
        while (chunk := await asyncio.wait_for(anext(stream, None), QUIET_SECONDS)) is not None:
            received += len(chunk)
            refuse_large(request, megabytes, received)
            yield chunk
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The request's body stopped arriving.") from None


async def _multipart(request: Request, megabytes: int) -> list[Upload]:
    parser = _InMemoryParser(
        request.headers, _chunks(request, megabytes), max_files=MOST_IMAGES, max_fields=MOST_IMAGES
    )
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise HTTPException(400, f"The multipart body cannot be read: {error}") from None
    uploads, label = [], None
    for field, value in form.multi_items():
        if not isinstance(value, str):
            with value.file as file:
                uploads.append(Upload(InMemory(file.read(), value.filename or None), label))
        elif field == LABEL_FIELD:
            label = value
        else:
            raise HTTPException(400, f"The part {field!r} has no file name. Send each image as a file.")
    return uploads


async def read_uploads(request: Request, megabytes: int) -> list[Upload]:
    """The body is one image, or multipart with several."""
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        uploads = await _multipart(request, megabytes)
    else:
        content = b"".join([chunk async for chunk in _chunks(request, megabytes)])
        uploads = [Upload(InMemory(content), None)] if content else []
    if not uploads:
        raise HTTPException(400, "The request holds no image. Send one as the body, or several as multipart.")
    return uploads
