"""Reading a record's score, its numeric outcome and its exposure."""

import math
from typing import Any

from fagtb.errors import InputError, show
from fagtb.parsing.cells import parse_number

# Within this, an outcome per unit of exposure can be squared and summed over any number of rows.
_LARGEST = 1e50
UNIT_EXPOSURE = "{:,} of the outcomes came without an exposure, and count as one unit each"


def read_number(name: str, value: Any) -> float | None:
    if isinstance(value, str):
        return parse_number(value, name)
    if value is None or (type(value) in (int, float) and math.isfinite(value)):
        return None if value is None else float(value)
    raise InputError(f"expected a finite number or null, got {show(value)}")


def read_outcome(name: str, value: Any) -> float | None:
    number = read_number(name, value)
    if number is not None and abs(number) > _LARGEST:
        raise InputError(f"expected a number within ±{_LARGEST:g}, got {show(value)}")
    return number


def read_exposure(name: str, value: Any) -> float | None:
    number = read_outcome(name, value)
    if number is not None and number < 1 / _LARGEST:
        raise InputError(f"expected an exposure above 0, got {show(value)}")
    return number


def per_unit(outcome: float | None, exposure: float | None) -> float | None:
    return None if outcome is None else outcome / (exposure or 1.0)
