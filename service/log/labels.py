"""Decisions and outcomes as label codes: 1, 0 and NONE, then 2 and up for further negative labels.

Counts and reports know only positive and negative, so a row has that beside its label code.
"""

from typing import Any

from sqlalchemy import ColumnElement, func

from fagtb.errors import InputError, show
from fagtb.values import Label, Matcher, value_key
from service.log.codes import NONE
from service.log.tables import predictions
from service.registry.model import Model


class LabelCodes:
    def __init__(self, model: Model) -> None:
        self._labels = labels = model.labels
        self._is_regression = model.is_regression
        first, *further = labels.negatives if labels else [None]
        # Indexed by code; NONE, being -1, gives the last.
        self.spellings: list[Label | None] = [
            first,
            model.definition.positive_label,
            *further,
            None,
        ]
        self._negatives = Matcher(
            [(first, 0), *((label, at) for at, label in enumerate(further, 2))]
        )

    def read(self, value: object) -> int:
        if value_key(value) is None:
            return NONE
        if self._is_regression:
            raise InputError(f"got {show(value)}, but the model is a regression, and has no labels")
        if self._labels is None:
            raise InputError(
                f"got {show(value)}, but the model was declared without labels; it takes scores, "
                'and numbers as outcomes once it is declared with "task": "regression"'
            )
        return self._labels.encode(value, "cannot be counted") or self._negatives.find(value) or 0


def binary(codes: Any) -> Any:
    """1, 0 or NONE, for a code or an array of them."""
    return codes * (codes < 2)


def stored_code(row: Any, field: str) -> int:
    """Of a row's decision or outcome. A negative whose label was not recorded has the first."""
    code: int = getattr(row, field) or getattr(row, f"{field}_label") or 0
    return code


def has_code(field: str, code: int) -> ColumnElement[bool]:
    counted: ColumnElement[bool] = predictions.c[field] == binary(code)
    if binary(code):
        return counted
    return counted & (func.coalesce(predictions.c[f"{field}_label"], 0) == code)
