"""The inputs that a log's rows hold, as a JSON array in the order of their version's features."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import orjson
from sqlalchemy import Connection

from fagtb.errors import InputError
from fagtb.model.features import Feature
from fagtb.parsing.cells import parse_number
from fagtb.values import value_text
from service.log.codes import EXTERNAL_VERSION
from service.registry.model import Model
from service.registry.versions import features_by_version


def logged_features(connection: Connection, model: Model) -> dict[int, list[Feature]]:
    """By version. A model served elsewhere has one, if it declares any inputs."""
    if model.kind == "trained":
        return features_by_version(connection, model)
    return {EXTERNAL_VERSION: list(model.declared_features)} if model.declared_features else {}


def stored_inputs(stored: str, features: Sequence[Feature]) -> list[Any]:
    """A float or None for each number, and text for each category, which is "" if missing.

    A declared input may have been added, or given another type, since the row was logged.
    """
    values = orjson.loads(stored)[: len(features)]
    return [
        (value if type(value) is not str else _as_number(value))
        if feature.type == "number"
        else (value if type(value) is str else value_text(value) or "")
        for feature, value in zip_longest(features, values)
    ]


def shown_inputs(stored: str, features: Sequence[Feature]) -> list[Any]:
    """As `stored_inputs`, with None for whatever is missing."""
    return [None if value == "" else value for value in stored_inputs(stored, features)]


def _as_number(text: str) -> float | None:
    with suppress(InputError):
        return parse_number(text, "")
    return None
