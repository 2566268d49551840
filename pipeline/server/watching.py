"""Following a model's folder, so that requests meet its newest whole version."""

import threading
from pathlib import Path
from typing import Self

from ... import GrowheadError
from ..console import notice
from ..model import Model, open_model
from ..store import layout, pusher

POLL_SECONDS = 0.2


class Watcher:
    def __init__(self, path: Path, may_be_new: bool) -> None:
        self.path = path
        self.model: Model | None = None  # a request reads this once, and so is answered by one version
        self.newest_is_damaged = False
        self._seen = self._newest_files()
        self._one_at_a_time = threading.Lock()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._poll, daemon=True)
        if may_be_new and not layout.versions(path):
            pusher.require_updatable(path)
            notice(f"{path} does not exist yet. The first photos that are saved will create it.")
        else:
            self.model = open_model(path)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped.set()
        self._thread.join()

    def _newest_files(self) -> list[tuple[Path, int, int]]:
        """Every file counts, so that a version that was half copied is tried again once it is whole."""
        try:
            files = [file for version in layout.versions(self.path)[-1:] for file in sorted(version.iterdir())]
            return [(file, file.stat().st_size, file.stat().st_ctime_ns) for file in files]
        except OSError:  # a writer is replacing it
            return []

    def refresh(self) -> None:
        with self._one_at_a_time:
            files = self._newest_files()
            if not files or files == self._seen:
                return
            self._seen = files
            try:
                self.model = open_model(self.path, self.model.classifier.networks if self.model else ())
            except (GrowheadError, OSError) as error:
                self.newest_is_damaged = True
                notice(f"The newest version cannot be served, so the last one stays. {error}")
            else:
                self.newest_is_damaged = False
                notice(f"Now serving version {self.model.version}.")

    def _poll(self) -> None:
        while not self._stopped.wait(POLL_SECONDS):
            self.refresh()
