"""`serve`: a model over HTTP, with a page for people who do not use a terminal."""

import ipaddress
import os
import socket
from pathlib import Path

import uvicorn

from ... import GrowheadError
from ...configs.commands import Serving
from ...configs.text import read_strictly
from ..console import notice
from ..data.inputs import Location
from .app import build_app
from .watching import Watcher

TOKEN_VARIABLE, SHORTEST_TOKEN = "GROWHEAD_TOKEN", 8
SHUTDOWN_SECONDS = 30


def _read_token(token_file: str) -> str:
    if token_file:
        token = read_strictly(Path(token_file).expanduser(), 1, "a file with a token").strip()
    else:
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if (token or token_file) and not (len(token) >= SHORTEST_TOKEN and token.isascii() and token.isprintable()):
        raise GrowheadError(f"Expected a token of at least {SHORTEST_TOKEN} ASCII characters, on one line.")
    return token


def _listen(options: Serving, token: str) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(options.host, options.port, type=socket.SOCK_STREAM)[0]
        if not token and not ipaddress.ip_address(address[0]).is_loopback:
            raise GrowheadError(
                f"Other machines can reach --host={options.host}, so callers need a token. "
                f"Set {TOKEN_VARIABLE}, or pass --token_file."
            )
        listener = socket.create_server(address[:2], family=family)  # type: ignore[arg-type]
    except OSError as error:
        raise GrowheadError(f"Cannot listen on {options.host}, port {options.port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    model: Location,
    *,
    port: int = Serving.port,
    host: str = Serving.host,
    token_file: Location = "",
    allow_learning: bool = False,
    max_upload_mb: int = Serving.max_upload_mb,
    max_queue: int = Serving.max_queue,
) -> None:
    """Answers over HTTP until the process is interrupted. New versions of the model are picked up as they appear.

    Args:
        model: The model's folder. With `allow_learning` it need not exist yet.
        port: 0 takes a free one.
        host: The address to listen on. Any but loopback needs a token.
        token_file: A file with the token that callers must send. By default it is read from GROWHEAD_TOKEN.
        allow_learning: Let callers add photos to the model and undo updates.
        max_upload_mb: The largest request to predict. One to learn may be 16 times this.
        max_queue: Requests that may wait. More are answered 503.

    Example:
        >>> growhead.serve("pets", host="0.0.0.0")
        Traceback (most recent call last):
        growhead.GrowheadError: Other machines can reach --host=0.0.0.0, so callers need a token. ...
    """
    options = Serving(port, host, os.fspath(token_file), allow_learning, max_upload_mb, max_queue)
    token = _read_token(options.token_file)
    with _listen(options, token) as listener, Watcher(Path(model).expanduser(), may_be_new=allow_learning) as watcher:
        config = uvicorn.Config(
            build_app(watcher, options, token),
            log_level="warning",
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        shown_host = f"[{host}]" if ":" in host else host
        notice(f"Serving {model} at http://{shown_host}:{listener.getsockname()[1]}/")
        uvicorn.Server(config).run([listener])
