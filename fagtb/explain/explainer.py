"""Why a row got its score, and the principal reasons for an adverse decision."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import InputError
from fagtb.explain.reasons import REASON_COLUMNS, Reason, ReasonCodes, ReasonRanker
from fagtb.explain.tree_shap import TreeShap
from fagtb.model.encoder import Columns, Matrix
from fagtb.model.ensemble import Ensemble
from fagtb.model.linear_terms import LinearTerms
from fagtb.model.terms import Opaque, Terms

NO_REASONS = (
    "this model has no reasons: it is an imported graph, and not of boosted trees, so its scores "
    "cannot be shared exactly among its inputs"
)
_CANDIDATE_ROWS, _REFERENCE_ROWS = 5000, 300


class Explainer:
    """Contributions to the raw score, and reasons ranked against a reference population.

    `reference` is each feature's mean contribution in that population, or else the population's
    encoded rows, which are explained only when the means are first needed.
    """

    def __init__(
        self,
        terms: Terms,
        names: Sequence[str],
        reference: NDArray[np.float64],
        codes: ReasonCodes | None = None,
        lower_is_better: bool = False,
    ) -> None:
        if isinstance(terms, Opaque):
            raise InputError(NO_REASONS)
        self._terms, self._names, self._reference, self._codes = terms, names, reference, codes
        self._lower_is_better = lower_is_better
        self._ranker = ReasonRanker(names, codes or {}, lower_is_better)

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled model must not carry training rows.
        made_of = self._terms, self._names, self.reference, self._codes, self._lower_is_better
        return Explainer, made_of

    @property
    def reference(self) -> NDArray[np.float64]:
        if self._reference.ndim == 2:
            self._reference = self.contributions(self._reference).mean(axis=0)
        return self._reference

    @cached_property
    def _shares(self) -> TreeShap | LinearTerms:
        terms = self._terms
        return TreeShap(terms, len(self._names)) if isinstance(terms, Ensemble) else terms

    @property
    def base_value(self) -> float:
        return self._shares.base_value

    def contributions(self, matrix: Matrix) -> NDArray[np.float64]:
        """(rows, features)."""
        return self._shares.contributions(matrix)

    def explain(
        self, matrix: Matrix, adverse: NDArray[np.bool_], values: Columns
    ) -> list[dict[str, Any]]:
        """For each row: the base value, every contribution, and reasons if it is `adverse`.

        `values` are the inputs before encoding, which the reasons quote.
        """
        contributions = self.contributions(matrix)
        reasons = self._reasons(contributions, adverse, values)
        return [
            {
                "base_value": self.base_value,
                "contributions": dict(zip(self._names, row.tolist(), strict=True)),
                "reasons": found,
            }
            for row, found in zip(contributions, reasons, strict=True)
        ]

    def columns(
        self, matrix: Matrix, adverse: NDArray[np.bool_], values: Columns
    ) -> dict[str, NDArray[Any]]:
        """The same as the columns of a table."""
        contributions = self.contributions(matrix)
        reasons = self._reasons(contributions, adverse, values)
        details = self._ranker.columns(reasons)
        return {
            **{name: details.pop(name) for name in REASON_COLUMNS},
            "base_value": np.full(len(matrix), self.base_value),
            **{f"contribution:{name}": contributions[:, at] for at, name in enumerate(self._names)},
            **details,
        }

    def _reasons(
        self, contributions: NDArray[np.float64], adverse: NDArray[np.bool_], values: Columns
    ) -> list[list[Reason]]:
        return [
            self._ranker.rank(own, self.reference, row) if is_adverse else []
            for own, is_adverse, *row in zip(contributions, adverse, *values, strict=True)
        ]


def reference_rows(
    scores: NDArray[np.float64], threshold: float, lower_is_better: bool = False
) -> NDArray[np.intp]:
    """Rows that only just got the positive decision, by rising score; else the highest scoring.

    Against everyone who got it, a rare windfall such as a large capital gain would be the first
    reason given to nearly all. A regression's threshold is its typical score.
    """
    if lower_is_better:
        return reference_rows(-scores, -threshold)[::-1]
    rising = np.argsort(scores, kind="stable")
    accepted = rising[scores[rising] >= threshold]
    if len(accepted):
        return accepted[: min(-(-len(accepted) // 4), _REFERENCE_ROWS)]
    return rising[-min(-(-len(rising) // 10), _REFERENCE_ROWS) :]


def candidate_rows(rows: int) -> NDArray[np.intp]:
    """The training rows among which `reference_rows` looks: the same sample every time."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:_CANDIDATE_ROWS])
