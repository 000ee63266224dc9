"""What query strings share."""

import re
from datetime import UTC, datetime
from typing import Annotated

from pydantic import BeforeValidator, Field

from fagtb.errors import show

Text = Annotated[str, Field(min_length=1, max_length=1024)]


# An offset's "+" arrives as a space unless the caller escapes it.
_UNESCAPED_OFFSET = re.compile(r"(?<=:\d\d)(\.\d+)? (?=\d\d(:?\d\d)?$)")


def _read_time(text: str) -> datetime:
    """Stricter than pydantic, which would take "2024" for seconds since 1970."""
    try:
        moment = datetime.fromisoformat(_UNESCAPED_OFFSET.sub(r"\1+", text.upper()))
        return moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise ValueError(
            f"expected a date or a time such as 2024-03-01T09:30:00Z, got {show(text)}"
        ) from None


Moment = Annotated[datetime, BeforeValidator(_read_time)]
