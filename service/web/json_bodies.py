"""JSON, held to its limits, with none of its keys or digits lost."""

import json
from collections import defaultdict
from typing import Any

import numpy as np
import orjson

from fagtb.errors import InputError, show, show_all
from service.platform.exceptions import ServiceError
from service.platform.settings import Settings

_TOO_DEEP = "the JSON is nested too deeply"
# Makes every digit a zero, and whatever can stand before a number a colon.
_NUMERALS = bytes.maketrans(b"123456789,[-", b"000000000:::")
_LONG_NUMBER = b":" + b"0" * 19
_WORTH_NUMPY = 4096
# orjson keeps the interpreter until it is done, where the exact parser lets other requests run.
_MOST_AT_ONCE = 250_000


class Disputed(list[Any]):
    """The different values of one repeated key. No reader of a cell takes a list."""

    def __repr__(self) -> str:
        return f"a repeated key, with {show_all(self)}"


def count_bytes(body: bytes, mark: bytes) -> int:
    if len(body) < _WORTH_NUMPY:
        return body.count(mark)
    return int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord(mark)))


def count_brackets(body: bytes) -> int:
    """At least the number of objects and arrays."""
    return count_bytes(body, b"{") + count_bytes(body, b"[")


def parse_json(
    body: bytes,
    settings: Settings,
    warnings: list[str] | None = None,
    *,
    allow_nan: bool = False,
    allow_disputed: bool = False,
) -> Any:
    """A whole number beyond 64 bits becomes the text of its digits.

    A key with two different values is refused, or becomes `Disputed` if that is allowed.
    """
    body = body.removeprefix(b"\xef\xbb\xbf")
    brackets = count_brackets(body)
    if brackets > settings.max_json_objects:
        raise settings.exceeded("max_json_objects", f"the JSON has {brackets:,} objects and arrays")
    if brackets <= _MOST_AT_ONCE:
        try:
            document = orjson.loads(body)
        except orjson.JSONDecodeError as error:
            if "depth" in error.msg:
                raise settings.exceeded("max_json_depth", _TOO_DEEP) from None
            if not allow_nan:
                raise _invalid(error) from None
        else:
            _check_depth(document, brackets, settings)
            if _is_whole(document, body):
                return document
            del document
    document, repeated = _parse_exactly(body, allow_nan)
    _check_depth(document, brackets, settings)
    disputed = [name for name, differ in repeated.items() if differ]
    if disputed and not allow_disputed:
        raise InputError(f"the key {show(disputed[0])} is repeated with different values")
    if repeated and warnings is not None:
        warnings.append(f"these keys are repeated within one object: {show_all(repeated)}")
    return document


def _is_whole(document: object, body: bytes) -> bool:
    """Whether orjson, which keeps a key's last value and rounds long integers, lost nothing."""
    if _has_long_number(body):
        return False
    # Each key has a colon, so one that was dropped leaves fewer.
    colons, parts = count_bytes(body, b":"), document.values() if type(document) is dict else ()
    records = [item for part in parts if type(part) is list for item in part if type(item) is dict]
    if colons == len(parts) + sum(map(len, records)):
        return True
    # Some are in strings or deeper objects, and one that was escaped could make up for a lost one.
    return b"\\u003" not in body and count_bytes(orjson.dumps(document), b":") == colons


def _has_long_number(body: bytes) -> bool:
    if len(body) >= _WORTH_NUMPY:
        # Far quicker than a search: where runs of 2, 4, 8, 16 and then 19 digits start.
        run = np.frombuffer(body, np.uint8) - ord("0") < 10
        for step in (1, 2, 4, 8, 3):
            run = run[:-step] & run[step:]
        if not run.any():
            return False
    return _LONG_NUMBER in body.translate(_NUMERALS, b" \t\r\n")


def _parse_exactly(body: bytes, allow_nan: bool) -> tuple[Any, dict[str, bool]]:
    """The document, and for each repeated key whether its values differ."""
    repeated: dict[str, bool] = defaultdict(bool)

    def join(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        joined = dict(pairs)
        if len(joined) < len(pairs):
            joined = {}
            for name, value in pairs:
                if name in joined:
                    first = joined[name]
                    differ = type(first) is not type(value) or first != value
                    repeated[name] |= differ
                    if differ:
                        value = first if type(first) is Disputed else Disputed([first, value])
                joined[name] = value
        return joined

    def whole_number(digits: str) -> int | str:
        return int(digits) if len(digits) <= 20 and abs(int(digits)) < 2**63 else digits

    def constant(name: str) -> float:
        if not allow_nan:
            raise ValueError(f"{name} is not a JSON number")
        return float(name)

    try:
        document = json.loads(
            body.decode(), object_pairs_hook=join, parse_int=whole_number, parse_constant=constant
        )
        if b"\\u" in body:
            # This parser lets half of a surrogate pair through, which nothing could store.
            orjson.dumps(document)
    except (ValueError, RecursionError, orjson.JSONEncodeError) as error:
        raise _invalid(error) from None
    return document, repeated


def _check_depth(document: object, unmet: int, settings: Settings) -> None:
    # The brackets not yet met bound the depth still to come, so flat records are never walked.
    level: list[Any] = [document]
    depth = 0
    while depth + unmet > settings.max_json_depth:
        children = (item.values() if isinstance(item, dict) else item for item in level)
        candidates = (child for items in children for child in items) if depth else level
        level = [item for item in candidates if isinstance(item, dict | list)]
        if not level:
            break
        depth, unmet = depth + 1, unmet - len(level)
        if depth > settings.max_json_depth:
            raise settings.exceeded("max_json_depth", _TOO_DEEP)


def _invalid(error: Exception) -> ServiceError:
    return ServiceError(f"the body is not valid JSON: {error}", kind="invalid-json")
