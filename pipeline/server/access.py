"""Who may call: the holder of the token, or else this machine; and never another site's page in a browser."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PAGES = ("/", "/docs")
PUBLIC = (*PAGES, "/openapi.json", "/healthz")  # these say nothing of the model
STATIC = "/static/"
RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _names_this_machine(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _from_another_site(scope: Scope, headers: Headers) -> bool:
    if scope["method"] == "GET" and scope["path"] in PAGES:  # a link may lead here
        return False
    if headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        return True
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


class AccessControl:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), self._token.encode())

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if _from_another_site(scope, headers):
            return JSONResponse({"detail": "Pages of other sites may not call this server."}, 403)
        # Another site can point a name of its own at this machine, and would then count as the same origin.
        if not self._token and not _names_this_machine(headers.get("host", "localhost")):
            return JSONResponse({"detail": "Without a token, this server answers only as localhost."}, 403)
        is_public = scope["path"] in PUBLIC or scope["path"].startswith(STATIC)
        if self._token and not is_public and not self._has_token(headers):
            detail = "Send the server's token, as Authorization: Bearer TOKEN."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)
