"""The web application: its routes, its pages, and what stands in front of them."""

from pathlib import Path

import jinja2
from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from ... import GrowheadError, __version__
from ...configs.commands import Serving
from ..console import printable
from ..machine import cores
from .access import AccessControl
from .answering import answering_routes
from .monitoring import Monitor, RequestTimer
from .queueing import Queue
from .updating import updating_routes
from .watching import Watcher

HERE = Path(__file__).parent


def build_app(watcher: Watcher, options: Serving, token: str) -> FastAPI:
    # FastAPI's own OpenAPI pages load their scripts from another host.
    app = FastAPI(title="growhead", version=__version__, docs_url=None, redoc_url=None)
    queue = Queue(cores(), options.max_queue)
    monitor = Monitor(watcher, queue)
    app.include_router(answering_routes(watcher, options, queue, monitor))
    app.include_router(updating_routes(watcher, options))
    app.mount("/static", StaticFiles(directory=HERE / "static"))
    app.add_middleware(AccessControl, token=token)
    app.add_middleware(RequestTimer, monitor=monitor)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(HERE / "page.html")

    @app.get("/docs", include_in_schema=False)
    async def openapi_page(request: Request) -> HTMLResponse:
        template = jinja2.Template((HERE / "openapi.html").read_text(encoding="utf-8"), autoescape=True)
        return HTMLResponse(template.render(api=app.openapi(), options=options, address=request.base_url))

    @app.exception_handler(GrowheadError)
    async def mistake(request: Request, error: GrowheadError) -> JSONResponse:
        return JSONResponse({"detail": printable(str(error))}, 400)

    @app.exception_handler(OSError)
    async def storage_fault(request: Request, error: OSError) -> JSONResponse:
        return JSONResponse({"detail": f"The model's folder cannot be used: {error.strerror}."}, 507)

    return app
