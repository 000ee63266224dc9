"""Where parsed cells wait until the whole file has been seen and their types are known."""

import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import IO

import pyarrow as pa

MEMORY_BYTES = 2**23


class Spool:
    """Record batches of any schemas: the first few in memory, the rest in a temporary file."""

    def __init__(self) -> None:
        self._held: list[pa.RecordBatch] = []
        self._bytes = 0
        self._file: IO[bytes] | None = None
        self._sizes: list[int] = []
        self._lock = threading.Lock()

    def append(self, batch: pa.RecordBatch) -> None:
        self._bytes += batch.get_total_buffer_size()
        if self._bytes <= MEMORY_BYTES:
            self._held.append(batch)
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        sink = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
            writer.write_batch(batch)
        self._sizes.append(self._file.write(sink.getvalue()))

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        yield from self._held
        if self._file is None:
            return
        offset, options = 0, pa.ipc.IpcReadOptions(use_threads=False)
        for size in self._sizes:
            with self._lock:
                self._file.seek(offset)
                content = self._file.read(size)
            offset += size
            yield pa.ipc.open_stream(content, options=options).read_next_batch()
