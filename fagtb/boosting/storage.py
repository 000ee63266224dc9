"""A model file: a zip of one JSON document and NumPy arrays, with no pickle in it."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from fagtb.boosting.ensemble import Ensemble
from fagtb.errors import InputError, LimitError, show

FORMAT = "fagtb-classifier"
FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 2**31
_DOCUMENT = "model.json"


def write_model(path: str | os.PathLike[str], document: Mapping[str, Any], trees: Ensemble) -> None:
    """Replace the file in one step, so that a failure leaves an earlier model whole."""
    text = json.dumps({"format": FORMAT, "format_version": FORMAT_VERSION, **document})
    draft = Path(f"{os.fspath(path)}.{uuid4().hex}.tmp")
    try:
        # ZipInfo's fixed date makes equal models equal files.
        with zipfile.ZipFile(draft, "w") as archive:
            archive.writestr(_entry(_DOCUMENT), text)
            for name, array in trees.to_arrays().items():
                with archive.open(_entry(f"{name}.npy"), "w") as member:
                    np.save(member, array, allow_pickle=False)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.compress_type = zipfile.ZIP_DEFLATED
    return entry


def read_model(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Ensemble]:
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_archive(archive)
        except InputError:
            raise
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            KeyError,
            MemoryError,
            OSError,
            RuntimeError,
            ValueError,
        ) as error:
            raise damaged(path, error) from error


def damaged(path: str | os.PathLike[str], cause: object) -> InputError:
    return InputError(f"{show(Path(path).name)} is damaged or is not a saved model: {cause}")


def _read_archive(archive: zipfile.ZipFile) -> tuple[dict[str, Any], Ensemble]:
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise LimitError(f"the model unpacks to more than {MAX_UNPACKED_BYTES} bytes")
    document = json.loads(archive.read(_DOCUMENT))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"its format is not {FORMAT}")
    if document["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"the model has format version {show(document['format_version'])} and this fagtb "
            f"reads version {FORMAT_VERSION}; upgrade fagtb"
        )
    arrays = {
        name.removesuffix(".npy"): np.load(BytesIO(archive.read(name)), allow_pickle=False)
        for name in archive.namelist()
        if name.endswith(".npy")
    }
    return document, Ensemble.from_arrays(arrays)
