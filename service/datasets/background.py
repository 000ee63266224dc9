"""What workers and the API's child processes have in common."""

import os
import traceback

_NICENESS = 10


def lower_priority() -> None:
    """Give way to predictions. On Linux this holds for the calling thread and those it starts."""
    if hasattr(os, "nice"):
        os.nice(_NICENESS)


def describe_crash(error: BaseException) -> str:
    """An unexpected error for the log. Its message is left out: it may quote a feature value."""
    return f"unexpected {type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
