"""Overlapping two stages of a pass over a file. Arrow works without the interpreter's lock."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def prefetched(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made in another thread while the one before it is used."""
    with ThreadPoolExecutor(1) as thread:
        item = next(items, None)
        while item is not None:
            following = thread.submit(next, items, None)
            yield item
            item = following.result()
