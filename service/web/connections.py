"""Uvicorn's HTTP protocol with deadlines: it would wait for a caller for ever."""

from asyncio import AbstractEventLoop, TimerHandle, Transport
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from service.platform.exceptions import ServiceError
from service.web.problems import problem_response

_LEAST_BYTES_PER_SECOND = 500
_MOST_HEADER_BYTES = 1024 * 1024
# The system's buffers hide a slow reader's progress for megabytes at a time.
_PERIODS_TO_READ = 10


class _TooSlow(ServiceError):
    status, kind = 408, "request-timeout"


class _HeadersTooLarge(ServiceError):
    status, kind = 431, "headers-too-large"


class _JoiningTransport:
    """Sends an answer's headers and body as one packet, where uvicorn would send two."""

    def __init__(self, transport: Transport, loop: AbstractEventLoop) -> None:
        self._transport, self._soon, self._held = transport, loop.call_soon, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._held:
            self._flush(data)
        elif data.startswith(STATUS_LINE[200]):
            self._held = data
            self._soon(self._flush)
        else:
            self._transport.write(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self, rest: bytes = b"") -> None:
        if self._held and not self._transport.is_closing():
            self._transport.write(self._held + rest)
        self._held = b""


class DeadlineProtocol(HttpToolsProtocol):
    """Headers must be whole within `seconds`, and a body must keep coming in each such period.

    An answer that nobody reads is dropped, since it holds memory and a socket.
    """

    def __init__(self, *arguments: Any, seconds: float, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._seconds, self._least = seconds, int(seconds * _LEAST_BYTES_PER_SECOND) + 1
        self._timer: TimerHandle | None = None
        self._write_timer: TimerHandle | None = None
        self._bytes = 0
        self._in_headers = self._in_body = self._is_whole = False

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.transport = cast(Transport, _JoiningTransport(transport, self.loop))
        self._wait()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        self._stop_watching_reader()
        super().connection_lost(exc)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._watch_reader()

    def resume_writing(self) -> None:
        self._stop_watching_reader()
        super().resume_writing()

    def data_received(self, data: bytes) -> None:
        self._is_whole = False
        super().data_received(data)
        # Most requests arrive in one piece, and never need a timer.
        if self._is_whole:
            return
        if self._timer is None:
            self._wait()
        self._bytes += len(data)
        if self._in_headers and self._bytes > _MOST_HEADER_BYTES:
            self._refuse(_HeadersTooLarge(f"the headers pass {_MOST_HEADER_BYTES:,} bytes"))

    def on_message_begin(self) -> None:
        self._stop_waiting()
        self._in_headers, self._is_whole = True, False
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._stop_waiting()
        self._in_headers, self._in_body = False, True
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._stop_waiting()
        # Uvicorn's own timer for an idle connection is lost if the answer came before the body.
        self._in_body, self._is_whole = False, not self.cycle.response_complete
        super().on_message_complete()

    def _wait(self, credit: int = 0) -> None:
        self._bytes, self._timer = credit, self.loop.call_later(self._seconds, self._check)

    def _stop_waiting(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _check(self) -> None:
        busy = self.cycle is not None and not self.cycle.response_complete
        if busy and (
            self.flow.read_paused or self.cycle.waiting_for_100_continue or not self._in_body
        ):
            # The caller is waiting for us.
            self._wait(credit=self._least)
        elif self._in_body and self._bytes >= self._least:
            self._wait()
        else:
            limit = f"{self._seconds:g} seconds (FAGTB_READ_TIMEOUT_SECONDS)"
            self._refuse(_TooSlow(f"the request stopped arriving, or nearly so, for {limit}"))

    def _watch_reader(self, unsent_before: int | None = None) -> None:
        unsent = self.transport.get_write_buffer_size()
        if unsent == unsent_before:
            self.transport.abort()
        else:
            seconds = _PERIODS_TO_READ * self._seconds
            self._write_timer = self.loop.call_later(seconds, self._watch_reader, unsent)

    def _stop_watching_reader(self) -> None:
        if self._write_timer:
            self._write_timer.cancel()

    def _refuse(self, error: ServiceError) -> None:
        if self._in_headers or (self._in_body and not self.cycle.response_started):
            response = problem_response(error, "")
            headers = [*response.raw_headers, (b"connection", b"close")]
            lines = [STATUS_LINE[error.status], *(b"%s: %s\r\n" % pair for pair in headers)]
            self.transport.write(b"".join([*lines, b"\r\n", response.body]))
        self.transport.close()
