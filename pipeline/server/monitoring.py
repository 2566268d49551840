"""Figures for Prometheus."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..inference.predictor import Prediction
from .queueing import Queue
from .watching import Watcher

RECENT_ANSWERS = 1000


def _version_number(watcher: Watcher) -> int:
    """0 if there is none, as for a stage that was copied under another name."""
    version = watcher.model.version if watcher.model else ""
    return int(version) if version.isdecimal() else 0


class Monitor:
    def __init__(self, watcher: Watcher, queue: Queue) -> None:
        self.registry = CollectorRegistry()
        own: dict[str, Any] = {"namespace": "growhead", "registry": self.registry}
        self._recent: deque[bool] = deque(maxlen=RECENT_ANSWERS)
        self._answers = Counter("answers", "Answers given", **own)
        self._unknowns = Counter("unknown_answers", "Answers that were unknown", **own)
        self.requests = Counter("requests", "Requests", ["route", "status"], **own)
        self.seconds = Histogram("request_seconds", "Time to answer", ["route"], **own)
        gauges: dict[str, tuple[str, Callable[[], float]]] = {
            "unknown_share": (f"Of the last {RECENT_ANSWERS} answers", lambda: self.unknown_share or 0),
            "queue_length": ("Requests that are waiting or under way", lambda: queue.length),
            "model_version": ("The version that answers", lambda: _version_number(watcher)),
            "newest_version_damaged": ("1 if an older version answers instead", lambda: watcher.newest_is_damaged),
        }
        for name, (description, read) in gauges.items():
            Gauge(name, description, **own).set_function(read)
        ProcessCollector(registry=self.registry)

    @property
    def unknown_share(self) -> float | None:
        return sum(self._recent) / len(self._recent) if self._recent else None

    def count(self, answers: Iterable[Prediction]) -> None:
        for answer in answers:
            self._recent.append(answer.unknown)
            self._answers.inc()
            self._unknowns.inc(answer.unknown)


class RequestTimer:
    def __init__(self, app: ASGIApp, monitor: Monitor) -> None:
        self._app, self._monitor = app, monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.monotonic()

        async def send_and_count(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")  # not the caller's text, which has no bound
                self._monitor.requests.labels(route, message["status"]).inc()
                self._monitor.seconds.labels(route).observe(time.monotonic() - began)
            await send(message)

        await self._app(scope, receive, send_and_count)
