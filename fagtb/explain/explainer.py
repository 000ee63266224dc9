"""Why a row got its score, and the principal reasons for an adverse decision."""

import io
import json
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.boosting.ensemble import Ensemble
from fagtb.errors import InputError
from fagtb.explain.additive import AdditiveTerms
from fagtb.explain.tree_shap import TreeShap
from fagtb.export.runtime import Columns, columns_to_matrix
from fagtb.tables.encoding import Feature

MAX_REASONS = 4
# A shortfall below this, in log-odds, is rounding error.
_NEGLIGIBLE = 1e-12


class Explainer:
    """Contributions in log-odds, and reasons ranked against a reference population.

    `reference` holds each feature's mean contribution in that population; zeros by default.
    """

    def __init__(
        self,
        model: Ensemble | AdditiveTerms,
        features: Sequence[Feature],
        reference: NDArray[np.float64] | None = None,
    ) -> None:
        self._model = model
        self._features = features
        self._terms = TreeShap(model, len(features)) if isinstance(model, Ensemble) else model
        self.reference = np.zeros(len(features)) if reference is None else reference

    def contributions(self, columns: Columns) -> NDArray[np.float64]:
        """(rows, features)."""
        return self._terms.contributions(columns_to_matrix(columns, self._features))

    def explain(self, columns: Columns, adverse: NDArray[np.bool_]) -> list[dict[str, Any]]:
        """For each row: the base value, every contribution, and reasons if it is `adverse`."""
        names = [feature.name for feature in self._features]
        return [
            {
                "base_value": self._terms.base_value,
                "contributions": dict(zip(names, row.tolist(), strict=True)),
                "reasons": principal_reasons(names, row, self.reference) if is_adverse else [],
            }
            for row, is_adverse in zip(self.contributions(columns), adverse, strict=True)
        ]

    def to_bytes(self) -> bytes:
        header = {
            "trees": isinstance(self._model, Ensemble),
            "features": [feature.to_json() for feature in self._features],
            "reference": self.reference.tolist(),
        }
        arrays: dict[str, Any] = self._model.to_arrays()
        buffer = io.BytesIO()
        encoded = np.frombuffer(json.dumps(header).encode(), dtype=np.uint8)
        np.savez_compressed(buffer, header=encoded, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Explainer":
        try:
            with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
                header = json.loads(arrays["header"].tobytes())
                model = (Ensemble if header["trees"] else AdditiveTerms).from_arrays(arrays)
            features = [Feature.from_json(entry) for entry in header["features"]]
            return cls(model, features, np.array(header["reference"], dtype=np.float64))
        except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"the model's explainer is damaged: {error}") from None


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
