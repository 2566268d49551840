"""The shapes of requests and responses, for the OpenAPI description."""

from typing import Any

from pydantic import BaseModel, Field

_FILE = {"type": "string", "format": "binary"}
_FILES = {"type": "array", "items": _FILE}
IMAGES_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": {"schema": _FILE},
            "multipart/form-data": {"schema": {"type": "object", "properties": {"files": _FILES}}},
        },
    }
}
LABELLED_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {
                "schema": {"type": "object", "properties": {"label": {"type": "string"}, "files": _FILES}}
            }
        },
    }
}
UPLOAD_ERRORS: dict[int | str, dict[str, Any]] = {
    400: {"description": "An image is broken, or the request cannot be followed. `detail` names the cause."},
    413: {"description": "The body is over the limit."},
    503: {"description": "The queue is full, or there is no model yet."},
}


class Ranked(BaseModel):
    label: str
    confidence: float


class Answer(BaseModel):
    label: str = Field(description='A class, or "unknown"')
    confidence: float = Field(description="0 for a photo like no class")
    unknown: bool = Field(description='Tells the answer "unknown" from a class of that name')
    top: list[Ranked] = Field(description="The best classes")
    version: str = Field(description="Of the model that answered")
    path: str | None = Field(None, description="The file's name, in a multipart request")
    task: str | None = Field(None, description="The head that answered, if the model has several")


class HeatMap(BaseModel):
    label: str = Field(description="The model's answer")
    explained: str = Field(description="The class that the map is for; for an unknown photo, the nearest")
    picture: str = Field(description="A PNG file, as a data URL")
    version: str = Field(description="Of the model that answered")


class Health(BaseModel):
    status: str = Field(description='"ok"; or "stale" while the newest version is damaged and an older one answers')
    version: str | None = Field(description="Of the model that answers; null if there is none yet")


class Progress(BaseModel):
    step: str = Field(description="Empty if nothing is being learned")
    done: int
    total: int
