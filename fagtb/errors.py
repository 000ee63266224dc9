"""The library's exceptions, and helpers for wording them."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class FagtbError(Exception):
    """Base of every error that fagtb raises on purpose."""


class InputError(FagtbError, ValueError):
    """The caller's data or settings cannot be used; the message names the cause."""


class LimitError(InputError):
    """The input is past a stated limit."""


class GraphError(InputError):
    """A model's graph failed on these inputs, or gave a row no score."""


class FagtbWarning(UserWarning):
    """The work went on, but the caller should know something about its result."""


def show(value: object, width: int = 60) -> str:
    """Quote a user's value for a message, cut short so that the message stays readable."""
    text = repr(value.item() if hasattr(value, "item") and hasattr(value, "dtype") else value)
    return text if len(text) <= width else text[: width - 1] + "…"


def show_all(values: Iterable[object], most: int = 10) -> str:
    listed = list(values)
    shown = ", ".join(show(value) for value in listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most} more"


def unknown_column(name: object, available: Iterable[object], role: str = "column") -> InputError:
    names = [str(column) for column in available]
    close = get_close_matches(str(name)[:200], names, n=1)
    hint = f"did you mean {show(close[0])}?" if close else f"the columns are {show_all(names, 30)}"
    # One column whose name holds the wanted one is a header that was not split.
    if len(names) == 1 and str(name).lower() in re.split(r"[\s:~^\x01\x1f]+", names[0].lower()):
        hint = f"its one column is {show(names[0])}; if that is several, set the option delimiter"
    return InputError(f"{role} {show(name)} is not in the table; {hint}")
