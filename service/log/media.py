"""The table formats that `Accept` can ask for."""

import re
from collections.abc import Collection
from typing import Literal

Format = Literal["csv", "jsonl", "parquet"]

MEDIA_TYPES: dict[Format, str] = {
    "csv": "text/csv",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
}

_FORMATS: dict[str, Format | None] = {
    **{media_type: format for format, media_type in MEDIA_TYPES.items()},
    "application/x-parquet": "parquet",
    "application/parquet": "parquet",
    "application/json": None,
    "*/*": None,
}
_QUALITY = re.compile(r";\s*q=(0(?:\.\d*)?)")


def accepted_format(accept: str, offered: Collection[Format] = MEDIA_TYPES) -> Format | None:
    """The format that the header prefers to JSON, if any. Of equals, the first one named wins."""
    best, chosen = (0.0, False), None
    for entry in accept.lower().split(","):
        media_type = entry.partition(";")[0].strip()
        format, quality = _FORMATS.get(media_type), _QUALITY.search(entry)
        rank = float(quality[1]) if quality else 1.0, media_type != "*/*"
        if media_type in _FORMATS and format in (None, *offered) and rank[0] and rank > best:
            best, chosen = rank, format
    return chosen
