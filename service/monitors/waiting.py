"""The rows that a monitor has passed over, as one bit for each row number.

A row leaves the set when it is counted, so a correction or a retry never counts it again.
"""

import zlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from service.monitors.tables import waiting_rows
from service.platform.database import in_chunks, upsert

Seqs = NDArray[np.int64]

_BLOCK_BITS = 65_536


class WaitingRows:
    def __init__(self, connection: Connection, monitor_id: str, seqs: Seqs) -> None:
        """Loads the part of the set that can hold `seqs`."""
        self._monitor_id = monitor_id
        self._changed: set[int] = set()
        blocks = np.unique(seqs // _BLOCK_BITS).tolist()
        query = select(waiting_rows.c.block, waiting_rows.c.bits).filter_by(monitor_id=monitor_id)
        self._packed: dict[int, bytes] = {
            block: bits
            for chunk in in_chunks(blocks)
            for block, bits in connection.execute(query.where(waiting_rows.c.block.in_(chunk)))
        }

    def holds(self, seqs: Seqs) -> NDArray[np.bool_]:
        held = np.zeros(len(seqs), dtype=bool)
        for block, places, offsets in _by_block(seqs):
            held[places] = self._bits(block)[offsets]
        return held

    def mark(self, seqs: Seqs, is_waiting: NDArray[np.bool_]) -> None:
        for block, places, offsets in _by_block(seqs):
            bits = self._bits(block)
            if np.any(bits[offsets] != is_waiting[places]):
                bits[offsets] = is_waiting[places]
                self._packed[block] = zlib.compress(np.packbits(bits).tobytes(), 1)
                self._changed.add(block)

    def save(self, connection: Connection) -> None:
        rows = [
            {"monitor_id": self._monitor_id, "block": block, "bits": self._packed[block]}
            for block in self._changed
        ]
        if rows:
            write = upsert(connection, waiting_rows)
            replacing = {"bits": write.excluded.bits}
            keys = ["monitor_id", "block"]
            connection.execute(
                write.on_conflict_do_update(index_elements=keys, set_=replacing), rows
            )

    def _bits(self, block: int) -> NDArray[np.uint8]:
        if block not in self._packed:
            return np.zeros(_BLOCK_BITS, dtype=np.uint8)
        return np.unpackbits(np.frombuffer(zlib.decompress(self._packed[block]), np.uint8))


def _by_block(seqs: Seqs) -> Iterator[tuple[int, NDArray[np.intp], Seqs]]:
    """Each block, with the places in `seqs` of its rows and their offsets in it."""
    order = np.argsort(seqs)
    blocks, starts = np.unique(seqs[order] // _BLOCK_BITS, return_index=True)
    for block, places in zip(blocks.tolist(), np.split(order, starts[1:]), strict=False):
        yield block, places, seqs[places] % _BLOCK_BITS
