"""The principal reasons for an adverse decision, in a form that can be sent to the person."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NotRequired

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from typing_extensions import TypedDict

from fagtb.model.card import Card
from fagtb.values import value_text

MAX_REASONS = 4
REASON_COLUMNS = tuple(f"reason_{rank + 1}" for rank in range(MAX_REASONS))
# A shortfall below this, in log-odds, is rounding error.
_NEGLIGIBLE = 1e-12

Value = float | str | None
# For some inputs, the user's own `code` and perhaps its `text`.
ReasonCodes = Mapping[str, Mapping[str, str | None]]


class Reason(TypedDict):
    feature: str
    value: Annotated[Value, Field(description="The row's own; null if it is missing.")]
    contribution: float
    reference: Annotated[
        float, Field(description="The mean contribution in the reference population.")
    ]
    shortfall: float
    code: NotRequired[str]
    text: NotRequired[str | None]
    values: NotRequired[
        Annotated[dict[str, Value], Field(description="Of every input that has this code.")]
    ]


def reason_codes_of(card: Card | None) -> ReasonCodes:
    codes: ReasonCodes = card["settings"].get("reason_codes", {}) if card else {}
    return codes


class ReasonRanker:
    """Inputs that share a code are summed into one reason, named after the worst of them."""

    def __init__(
        self, names: Sequence[str], codes: ReasonCodes, lower_is_better: bool = False
    ) -> None:
        self._names, self._codes, self._sign = names, codes, -1.0 if lower_is_better else 1.0
        sharing: dict[object, list[int]] = {}
        for at, name in enumerate(names):
            sharing.setdefault(codes[name]["code"] if name in codes else at, []).append(at)
        self._members = list(sharing.values())
        self._order = np.concatenate(self._members)
        self._starts = np.cumsum([0, *map(len, self._members[:-1])])

    def rank(
        self, contributions: NDArray[np.float64], reference: NDArray[np.float64], row: Sequence[Any]
    ) -> list[Reason]:
        """What lowered the score and fell furthest below the reference, worst first.

        Where nothing did both, as under a high cut-off, falling below the reference is enough.
        Where lower scores are better, it is all the other way round.
        """
        contributions, reference = self._sign * contributions, self._sign * reference
        own, usual = (
            np.add.reduceat(each[self._order], self._starts) for each in (contributions, reference)
        )
        short = usual - own > _NEGLIGIBLE
        against = short & (own < 0) if (short & (own < 0)).any() else short
        ranked = np.argsort(own - usual, kind="stable")
        reasons = []
        for at in ranked[against[ranked]][:MAX_REASONS]:
            members = self._members[at]
            worst = max(members, key=lambda member: reference[member] - contributions[member])
            reason: Reason = {
                "feature": self._names[worst],
                "value": _plain(row[worst]),
                "contribution": float(self._sign * own[at]),
                "reference": float(self._sign * usual[at]),
                "shortfall": float(usual[at] - own[at]),
            }
            if coded := self._codes.get(reason["feature"]):
                reason["code"], reason["text"] = str(coded["code"]), coded.get("text")
                reason["values"] = {self._names[member]: _plain(row[member]) for member in members}
            reasons.append(reason)
        return reasons

    def columns(self, reasons: Sequence[Sequence[Any]]) -> dict[str, NDArray[Any]]:
        """Rows' reasons as columns of text. A row with fewer reasons has None for the rest."""
        fields = ("feature", "value", *(("code", "text") if self._codes else ()))
        cells = np.full((len(fields), MAX_REASONS, len(reasons)), None)
        for row, found in enumerate(reasons):
            for rank, reason in enumerate(found):
                cells[:, rank, row] = [_text(reason.get(field)) for field in fields]
        return {
            name if field == "feature" else f"{name}_{field}": cells[at, rank]
            for rank, name in enumerate(REASON_COLUMNS)
            for at, field in enumerate(fields)
        }


def _plain(value: Any) -> Value:
    if isinstance(value, str) or value is None:
        return value or None
    return float(value) if math.isfinite(value) else None


def _text(value: Value) -> str | None:
    return value if isinstance(value, str) else value_text(value)
