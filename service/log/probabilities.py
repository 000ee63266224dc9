"""A row's group probabilities and its area, as they are checked, stored and counted."""

import hashlib
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np
import orjson
from numpy.typing import NDArray

from fagtb.parsing.columns import Place, read_column
from fagtb.probabilities import check_probabilities
from fagtb.values import label_key
from service.log.codes import NO_AREA
from service.log.numbers import read_number
from service.registry.schemas import Probabilities
from service.web.bodies import Record

Matrix = NDArray[np.float64]


def stored_probabilities(sent: Matrix, entry: Probabilities, place: Place) -> list[str | None]:
    """Each row as JSON, rounded as it came, or None if its group is unknown. NaN is a blank."""
    known = np.any(check_probabilities(sent, entry.columns, place), axis=1)
    rows = np.where(np.isnan(sent), 0.0, sent.clip(0, 1)).tolist()
    return [orjson.dumps(row).decode() if ok else None for row, ok in zip(rows, known, strict=True)]


def read_probabilities(
    records: Sequence[Record],
    entry: Probabilities,
    read_area: Callable[[object], str | None],
    place: Place,
) -> tuple[list[str | None], list[str | None]]:
    """The records' probabilities and areas, as they are stored."""
    sent = [
        read_column([r.get(name) for r in records], partial(read_number, name), name, place)
        for name in entry.columns
    ]
    areas: list[str | None] = [None] * len(records)
    if entry.area:
        areas = read_column([r.get(entry.area) for r in records], read_area, entry.area, place)
    return stored_probabilities(np.array(sent, np.float64).T, entry, place), areas


def sent_probabilities(stored: Sequence[str | None], width: int) -> Matrix:
    """With NaN in the rows of unknown group."""
    unknown = orjson.dumps([None] * width).decode()
    rows = orjson.loads(f"[{','.join(text or unknown for text in stored)}]")
    return np.array(rows, np.float64).reshape(-1, width)


def probability_matrix(stored: Sequence[str | None], width: int) -> Matrix:
    """As `sent_probabilities`, with each row scaled to sum to 1."""
    sent = sent_probabilities(stored, width)
    return np.asarray(sent / sent.sum(axis=1, keepdims=True))


@lru_cache(maxsize=2**16)
def area_key(area: str | None) -> int:
    """What the counts know an area by, however it is spelt. It needs no table, and so no limit."""
    key = label_key(area)
    if key is None:
        return NO_AREA
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=7).digest()) + 1
