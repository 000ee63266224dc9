"""The public data sets, read from the folder in FAGTB_DATA."""

import os
from pathlib import Path

import pytest

# Resolved now, since some tests change the working folder.
_FOLDER = Path(os.environ.get("FAGTB_DATA", "")).resolve()


def data_file(name):
    """The path of a public data file; skips the calling test when it is absent."""
    path = _FOLDER / name
    if "FAGTB_DATA" not in os.environ or not path.is_file():
        pytest.skip(f"{name} is absent: set FAGTB_DATA to the folder that holds it")
    return path
