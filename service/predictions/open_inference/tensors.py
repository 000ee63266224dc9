"""Tensors to records and answers to tensors, as JSON or in the binary extension."""

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from fagtb.errors import InputError, show
from fagtb.values import Label
from service.platform.settings import Settings
from service.predictions.open_inference.schemas import Datatype, InputTensor
from service.web.bodies import Record

_DTYPES = {
    "BOOL": "?",
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}
_LENGTH = struct.Struct("<I")


def to_records(
    inputs: Sequence[InputTensor], binary: bytes, features: Sequence[str], settings: Settings
) -> list[Record]:
    """Each tensor is a column; one that is as wide as the model holds all its features in order."""
    rows = inputs[0].shape[0]
    if rows > settings.max_batch_records:
        raise settings.exceeded("max_batch_records", f"the request has {rows:,} records")
    columns: dict[str, list[Any]] = {}
    offset = 0
    for tensor in inputs:
        where = f"input {show(tensor.name)}"
        width = math.prod(tensor.shape[1:])
        if tensor.shape[0] != rows or width not in (1, len(features)):
            raise InputError(
                f"{where}: expected the shape [{rows}] or [{rows}, 1], or "
                f"[{rows}, {len(features)}] for all the features in order, got {tensor.shape}"
            )
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            values = [v for row in tensor.data or () for v in (row if type(row) is list else [row])]
        else:
            values = _decode(binary[offset : offset + size], tensor.datatype, rows * width, where)
            offset += size
        if len(values) != rows * width:
            raise InputError(f"{where}: its shape needs {rows * width} values, got {len(values)}")
        for position, name in enumerate([tensor.name] if width == 1 else features):
            if name in columns:
                raise InputError(f"{where}: the column {show(name)} is given twice")
            columns[name] = values[position::width]
    if offset != len(binary):
        raise InputError(f"the inputs declare {offset} bytes of binary data, got {len(binary)}")
    if "prediction_id" in columns:
        # A tensor has no null, so an empty string stands for it.
        columns["prediction_id"] = [None if v == "" else v for v in columns["prediction_id"]]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _decode(data: bytes, datatype: Datatype, count: int, where: str) -> list[Any]:
    try:
        if datatype != "BYTES":
            expected = count * np.dtype(_DTYPES[datatype]).itemsize
            if len(data) != expected:
                raise ValueError(f"its shape needs {expected} bytes, got {len(data)}")
            numbers: list[Any] = np.frombuffer(data, _DTYPES[datatype]).tolist()
            return numbers
        texts, end = [], 0
        for _ in range(count):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(data, end)[0]
            texts.append(data[start:end].decode())
        if end != len(data):
            raise ValueError(f"its strings take {end} bytes, got {len(data)}")
        return texts
    except (ValueError, struct.error) as error:
        raise InputError(f"{where} cannot be read as {datatype}: {error}") from None


def output_datatypes(label: Label | None) -> dict[str, Datatype]:
    by_type: dict[type, Datatype] = {bool: "BOOL", int: "INT64", float: "FP64"}
    decision = by_type.get(type(label), "BYTES")
    return {"score": "FP64", "decision": decision, "prediction_id": "BYTES", "version": "INT32"}


def encode(values: Sequence[Any], datatype: Datatype) -> bytes:
    if datatype != "BYTES":
        return np.array(values, _DTYPES[datatype]).tobytes()
    texts = (str(value).encode() for value in values)
    return b"".join(_LENGTH.pack(len(text)) + text for text in texts)
