"""The check that a graph scores as the model from which it was exported."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import FagtbError
from fagtb.model.card import Parity
from fagtb.model.encoder import Encoder, Matrix
from fagtb.model.ensemble import Ensemble
from fagtb.model.features import Feature
from fagtb.scoring.session import OnnxSession

TOLERANCE = 1e-9
_REAL_ROWS = 2000
_ALTERED_ROWS = 4000


class ParityError(FagtbError):
    """An exported graph does not score as its model does."""


def check_parity(
    graph: bytes,
    features: Sequence[Feature],
    native_scores: Callable[[Matrix], NDArray[np.float64]],
    rows: Matrix,
    *,
    threshold: float = np.inf,
    edges: Mapping[int, NDArray[np.float64]] | None = None,
) -> Parity:
    """Compare the two on encoded `rows`, and on copies of them altered to be awkward.

    The copies hold missing values, rare and unseen categories, and each feature's `edges`.
    Scores that no `threshold` cuts may have any scale, so their tolerance is relative to it.
    Returns how many rows were compared and the largest difference.
    """
    random = np.random.default_rng(0)
    real = rows[random.permutation(len(rows))[:_REAL_ROWS]]
    matrix = np.vstack([real, _altered(real, features, edges or {}, random)])
    columns = Encoder(features).columns_of_matrix(matrix)
    for position, feature in enumerate(features):
        if feature.type == "category":
            unseen = max(feature.categories, key=len, default="") + " (unseen)"
            columns[position][np.flatnonzero(np.isnan(matrix[:, position]))[::2]] = unseen

    exported, native = OnnxSession(graph, features).scores(columns), native_scores(matrix)
    largest = float(np.max(np.abs(exported - native)))
    flipped = np.count_nonzero((exported >= threshold) != (native >= threshold))
    scale = 1.0 if np.isfinite(threshold) else np.maximum(np.abs(native), np.median(np.abs(native)))
    if flipped or not np.all(np.abs(exported - native) <= TOLERANCE * scale):
        raise ParityError(
            f"the ONNX graph does not match the model: over {len(matrix)} rows, scores differ by "
            f"up to {largest:.3g} (allowed: {TOLERANCE}"
            + (f") and {flipped} decisions flip" if np.isfinite(threshold) else " of their size)")
        )
    return {"rows": len(matrix), "largest_difference": largest}


def split_edges(ensemble: Ensemble) -> dict[int, NDArray[np.float64]]:
    """By feature: each threshold, and the numbers on either side of it."""
    edges = {}
    numeric = (ensemble.feature >= 0) & ~ensemble.is_categorical & np.isfinite(ensemble.threshold)
    for position in np.unique(ensemble.feature[numeric]):
        at = np.unique(ensemble.threshold[numeric & (ensemble.feature == position)])
        edges[int(position)] = np.concatenate(
            [at, np.nextafter(at, np.inf), np.nextafter(at, -np.inf)]
        )
    return edges


def _altered(
    real: Matrix,
    features: Sequence[Feature],
    edges: Mapping[int, NDArray[np.float64]],
    random: np.random.Generator,
) -> Matrix:
    altered = real[random.integers(len(real), size=_ALTERED_ROWS)]
    for position, feature in enumerate(features):
        is_number = feature.type == "number"
        values = edges.get(position, np.zeros(1)) if is_number else range(len(feature.categories))
        draw = random.random(len(altered))
        if len(values):
            altered[draw < 0.3, position] = random.choice(values, np.count_nonzero(draw < 0.3))
        altered[draw > 0.9, position] = np.nan
    altered[-1] = np.nan
    return altered
