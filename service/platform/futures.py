"""Handing one result to many waiting requests."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

T = TypeVar("T")


def settle(future: "asyncio.Future[T]", outcome: T | Exception) -> None:
    """Give a future its result or its error, unless its request has gone away."""
    if future.done():
        return
    if isinstance(outcome, Exception):
        future.set_exception(outcome)
    else:
        future.set_result(outcome)


class SharedCall(Generic[T]):
    """Concurrent callers share one call, which starts after they arrived.

    A function that `waits` has a thread of its own, so that no other work can keep it from running.
    """

    def __init__(self, function: Callable[[], T], *, waits: bool) -> None:
        self._function = function
        self._thread = ThreadPoolExecutor(1) if waits else None
        self._waiting: list[asyncio.Future[T]] = []
        self._caller: asyncio.Task[None] | None = None

    def __call__(self) -> "asyncio.Future[T]":
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        self._waiting.append(future)
        if self._caller is None:
            self._caller = loop.create_task(self._answer_waiting())
        return future

    async def _answer_waiting(self) -> None:
        while self._waiting:
            waiting, self._waiting = self._waiting, []
            outcome: T | Exception
            try:
                if self._thread:
                    outcome = await asyncio.wrap_future(self._thread.submit(self._function))
                else:
                    outcome = self._function()
            except Exception as error:
                outcome = error
            for future in waiting:
                settle(future, outcome)
        self._caller = None
