"""A few reports at a time. The others wait on the event loop, with no thread and no connection."""

import asyncio
from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Request, Response
from starlette.concurrency import run_in_threadpool

from service.platform.exceptions import Unavailable
from service.platform.settings import Settings
from service.web.routing import CurrentPlatform


class Turns:
    def __init__(self, request: Request, settings: Settings) -> None:
        self._request, self._settings = request, settings

    async def take(self, work: Callable[[], Response], *, reads_rows: bool = False) -> Response:
        """Reports that may read every row have their own queue, so quick ones pass them."""
        state, quick = self._request.app.state, self._settings.max_concurrent_reports
        # Each of those keeps a core busy for seconds, which predictions then lack.
        sizes = (quick, (quick + 1) // 2)
        if not hasattr(state, "report_queues"):
            state.report_queues = [asyncio.Semaphore(size) for size in sizes]
        queue, most = state.report_queues[reads_rows], sizes[reads_rows]
        try:
            await asyncio.wait_for(queue.acquire(), self._settings.report_wait_seconds)
        except TimeoutError:
            raise Unavailable(
                f"too many reports are waiting; those of this kind run {most} at a time "
                "(FAGTB_MAX_CONCURRENT_REPORTS)"
            ) from None
        try:
            if await self._request.is_disconnected():
                raise Unavailable("the caller left while the report was waiting")
            return await run_in_threadpool(work)
        finally:
            queue.release()


async def _turns(request: Request, platform: CurrentPlatform) -> Turns:
    return Turns(request, platform.settings)


CurrentTurns = Annotated[Turns, Depends(_turns)]
