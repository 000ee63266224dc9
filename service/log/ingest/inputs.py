"""The inputs of a model that is served elsewhere. No decision is refused over one of them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import orjson

from fagtb.errors import InputError, show
from fagtb.model.features import Feature
from fagtb.parsing.numerals import MISSING_WORDS, numeral
from fagtb.values import value_text
from service.log.fields import Losses, read_text
from service.log.ingest.payloads import Payload, Piece
from service.log.numbers import read_number
from service.platform.settings import Settings
from service.registry.model import Model
from service.registry.schemas import FeatureType

_ROWS_AT_ONCE = 5_000
# A few stray words do not make a category of a column of numbers.
_NUMERIC_SHARE = 0.9


def infer_types(payload: Payload, model: Model) -> dict[str, FeatureType]:
    """Of the inputs that have no type yet, and have values in this request."""
    definition = model.definition
    untyped = {
        name: column
        for name in definition.features
        if name not in definition.feature_types and (column := payload.other_columns.get(name))
    }
    types: dict[str, FeatureType] = {}
    for piece in payload.pieces(_ROWS_AT_ONCE) if untyped else ():
        for name in untyped.keys() - types.keys():
            values, codes = piece.distinct(untyped[name])
            kinds = np.array(list(map(_is_number, values)), np.float64)[codes]
            if not np.isnan(kinds).all():
                types[name] = "number" if np.nanmean(kinds) >= _NUMERIC_SHARE else "category"
        if len(types) == len(untyped):
            break
    return types


def read_inputs(
    piece: Piece, payload: Payload, model: Model, settings: Settings, losses: Losses
) -> list[str] | None:
    """Each record's inputs as they are stored, or None if the request has none of them."""
    found = [payload.other_columns.get(feature.name) for feature in model.declared_features]
    if not any(found):
        return None
    columns = [
        _read_input(piece, name, feature, settings, losses)
        for feature, name in zip(model.declared_features, found, strict=True)
    ]
    return [orjson.dumps(row).decode() for row in zip(*columns, strict=True)]


def _read_input(
    piece: Piece, name: str | None, feature: Feature, settings: Settings, losses: Losses
) -> list[Any]:
    is_number = feature.type == "number"
    if is_number and (numbers := piece.native(name, "double", "int64")) is not None:
        # JSON has no NaN, so it is stored as null.
        return list(numbers.to_numpy(zero_copy_only=False).astype(np.float64).tolist())
    read: Callable[[Any], Any] = (
        partial(_number, feature.name) if is_number else partial(_category, settings)
    )
    sent, codes = piece.distinct(name)
    values, faults = np.full(len(sent), read(None), object), {}
    for at, value in enumerate(sent):
        try:
            values[at] = read(value)
        except InputError as fault:
            faults[at] = fault
    losses.note_faults(feature.name, faults, codes, piece.place)
    return list(values[codes])


def _number(name: str, value: Any) -> float | None:
    with suppress(InputError):
        return read_number(name, value)
    raise InputError(
        f"expected a number, got {show(value)}; if it is a category, declare that in feature_types"
    )


def _category(settings: Settings, value: Any) -> str:
    return read_text(value, settings) or ""


def _is_number(value: Any) -> bool | None:
    """None for a missing value."""
    text = value_text(value)
    if text is None or text.lower() in MISSING_WORDS:
        return None
    if isinstance(value, str):
        return (found := numeral(text)) is not None and not found.zero_padded
    return type(value) in (int, float)
