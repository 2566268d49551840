"""A bounded queue in front of the threads that do the work."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from fastapi import HTTPException

Result = TypeVar("Result")


class Queue:
    """It is used from the event loop's thread alone."""

    def __init__(self, threads: int, most_waiting: int) -> None:
        self._pool = ThreadPoolExecutor(threads)
        self._places = threads + most_waiting
        self.length = 0

    @contextmanager
    def place(self) -> Iterator[None]:
        """Taken before a request's body is read, which bounds the memory that bodies hold."""
        if self.length >= self._places:
            raise HTTPException(503, "The server is busy. Try again shortly.", {"Retry-After": "1"})
        self.length += 1
        try:
            yield
        finally:
            self.length -= 1

    async def run(self, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._pool.submit(work))
