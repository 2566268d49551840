"""`serve` under load, beside `predict` and a hand-written server."""

import itertools
import socket
import subprocess
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import growhead
import numpy as np
from growhead.configs.defaults import QUALITIES
from processes import GROWHEAD, PRECISIONS, WORKERS, heading, show

CLIENTS = 16
REQUESTS = {"best": 160, "fast": 640}
SOAK_REQUESTS = 20_000


@contextmanager
def _listening(*command: object) -> Iterator[tuple[int, int]]:
    """Yields the port, which is the command's last argument, and the process's id."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*map(str, command), str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            while socket.socket().connect_ex(("127.0.0.1", port)):
                assert process.poll() is None, f"{command} stopped"
                time.sleep(0.1)
            yield port, process.pid
        finally:
            process.terminate()


def _answers_per_second(port: int, photos: list[bytes], requests: int) -> float:
    def client(first: int) -> None:
        connection = HTTPConnection("127.0.0.1", port)
        for photo in itertools.islice(itertools.cycle(photos), first, requests, CLIENTS):
            connection.request("POST", "/predict", photo)
            response = connection.getresponse()
            assert response.read() and response.status == 200

    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))
    return requests / (time.perf_counter() - began)


def _under_load(photos: list[bytes], requests: int, *command: object) -> float:
    with _listening(*command) as (port, _):
        _answers_per_second(port, photos, CLIENTS)
        return _answers_per_second(port, photos, requests)


def _photos(options: Namespace) -> list[bytes]:
    return [path.read_bytes() for path in sorted(options.photos.glob("test/*/*"))]


def speed(options: Namespace, scratch: Path) -> None:
    photos = _photos(options)
    heading("Images/s", "`serve`", "`predict`", *(f"FastAPI and PyTorch, {dtype}" for dtype in PRECISIONS))
    for quality, (backbone, size) in QUALITIES.items():
        model, requests = scratch / quality, REQUESTS[quality]
        growhead.learn(model, (photos[:20], np.arange(20) % 2), quality=quality)
        opened, began = growhead.load(model), time.perf_counter()
        offline = len(opened.predict(photos[:requests])) / (time.perf_counter() - began)
        ours = _under_load(photos, requests, GROWHEAD, "serve", model, "--port")
        by_hand = options.peers, WORKERS / "fastapi_server.py", backbone.removeprefix("hf://"), size
        theirs = [_under_load(photos, requests // 2, *by_hand, dtype) for dtype in PRECISIONS]
        show(f"`{quality}`", f"{ours:.1f}", *(f"{speed:.1f} ({ours / speed:.2f}x)" for speed in (offline, *theirs)))


def memory(options: Namespace, scratch: Path) -> None:
    """On the `small` backbone, so that it takes a minute."""
    photos, megabytes = _photos(options), []
    growhead.learn(scratch / "model", (photos[:20], np.arange(20) % 2), backbone="small")
    with _listening(GROWHEAD, "serve", scratch / "model", "--port") as (port, process):
        for _ in range(5):
            _answers_per_second(port, photos, SOAK_REQUESTS // 5)
            resident_pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
            megabytes.append(f"{resident_pages * 4096 / 1e6:.0f}")
    print(f"\nResident MB after each fifth of {SOAK_REQUESTS:,} requests: {', '.join(megabytes)}")
