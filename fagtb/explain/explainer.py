"""Why a row got its score, and the principal reasons for an adverse decision."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.explain.tree_shap import TreeShap
from fagtb.model.archive import Terms
from fagtb.model.encoder import Matrix
from fagtb.model.ensemble import Ensemble
from fagtb.model.linear_terms import LinearTerms

MAX_REASONS = 4
REASON_COLUMNS = tuple(f"reason_{rank + 1}" for rank in range(MAX_REASONS))
_CANDIDATE_ROWS, _REFERENCE_ROWS = 5000, 300
# A shortfall below this, in log-odds, is rounding error.
_NEGLIGIBLE = 1e-12


class Explainer:
    """Contributions in log-odds, and reasons ranked against a reference population.

    `reference` is each feature's mean contribution in that population, or else the population's
    encoded rows, which are explained only when the means are first needed.
    """

    def __init__(self, terms: Terms, names: Sequence[str], reference: NDArray[np.float64]) -> None:
        self._terms, self._names, self._reference = terms, names, reference

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled model must not carry training rows.
        return Explainer, (self._terms, self._names, self.reference)

    @property
    def reference(self) -> NDArray[np.float64]:
        if self._reference.ndim == 2:
            self._reference = self.contributions(self._reference).mean(axis=0)
        return self._reference

    @cached_property
    def _shares(self) -> TreeShap | LinearTerms:
        terms = self._terms
        return TreeShap(terms, len(self._names)) if isinstance(terms, Ensemble) else terms

    def contributions(self, matrix: Matrix) -> NDArray[np.float64]:
        """(rows, features)."""
        return self._shares.contributions(matrix)

    def explain(self, matrix: Matrix, adverse: NDArray[np.bool_]) -> list[dict[str, Any]]:
        """For each row: the base value, every contribution, and reasons if it is `adverse`."""
        names, reference = self._names, self.reference
        return [
            {
                "base_value": self._shares.base_value,
                "contributions": dict(zip(names, row.tolist(), strict=True)),
                "reasons": principal_reasons(names, row, reference) if is_adverse else [],
            }
            for row, is_adverse in zip(self.contributions(matrix), adverse, strict=True)
        ]

    def columns(self, matrix: Matrix, adverse: NDArray[np.bool_]) -> dict[str, NDArray[Any]]:
        """The same as the columns of a table. A row with fewer reasons has None for the rest."""
        contributions = self.contributions(matrix)
        reasons = np.full((len(matrix), MAX_REASONS), None)
        for row in np.flatnonzero(adverse):
            found = principal_reasons(self._names, contributions[row], self.reference)
            reasons[row, : len(found)] = [reason["feature"] for reason in found]
        return {
            **dict(zip(REASON_COLUMNS, reasons.T, strict=True)),
            "base_value": np.full(len(matrix), self._shares.base_value),
            **{f"contribution:{name}": contributions[:, at] for at, name in enumerate(self._names)},
        }


def reference_rows(scores: NDArray[np.float64], threshold: float) -> NDArray[np.intp]:
    """Rows that only just got the positive decision, by rising score; else the highest scoring.

    Against everyone who got it, a rare windfall such as a large capital gain would be the first
    reason given to nearly all.
    """
    rising = np.argsort(scores, kind="stable")
    accepted = rising[scores[rising] >= threshold]
    if len(accepted):
        return accepted[: min(-(-len(accepted) // 4), _REFERENCE_ROWS)]
    return rising[-min(-(-len(rising) // 10), _REFERENCE_ROWS) :]


def candidate_rows(rows: int) -> NDArray[np.intp]:
    """The training rows among which `reference_rows` looks: the same sample every time."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:_CANDIDATE_ROWS])


def principal_reasons(
    names: Sequence[str], contributions: NDArray[np.float64], reference: NDArray[np.float64]
) -> list[dict[str, Any]]:
    """The features whose contributions fall furthest below the reference, worst first."""
    shortfalls = reference - contributions
    return [
        {
            "feature": names[position],
            "contribution": float(contributions[position]),
            "reference": float(reference[position]),
            "shortfall": float(shortfalls[position]),
        }
        for position in np.argsort(-shortfalls, kind="stable")[:MAX_REASONS]
        if shortfalls[position] > _NEGLIGIBLE
    ]
