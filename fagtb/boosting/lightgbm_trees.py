"""LightGBM as a weak learner: it grows one tree a round on the gradients that it is given."""

from collections.abc import Sequence
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from fagtb.boosting.inputs import TrainingData
from fagtb.boosting.plan import TreePlan
from fagtb.model.ensemble import LEAF, Ensemble
from fagtb.model.lightgbm_text import read_tree, tree_dumps

_LARGE_TABLE_CELLS = 10_000_000
_FEW_COLUMNS = 30


def lightgbm_learners(
    data: TrainingData, plan: TreePlan, count: int, seed: int
) -> list["LightGBMLearner"]:
    """Learners that share one binned copy of the data."""
    settings = {
        "objective": "none",
        "metric": "none",
        "learning_rate": 1.0,
        "num_leaves": plan.num_leaves,
        "max_depth": plan.max_depth or -1,
        "min_data_in_leaf": plan.min_samples_leaf,
        "num_threads": plan.threads,
        "seed": seed,
        "deterministic": True,
        # Row-wise histograms are a little faster, but need a second copy of the bins.
        "force_col_wise" if data.matrix.size > _LARGE_TABLE_CELLS else "force_row_wise": True,
        # With few columns, dense bins are faster even where most values are 0.
        "is_enable_sparse": data.matrix.shape[1] > _FEW_COLUMNS,
        "feature_pre_filter": False,
        "verbosity": -1,
        **({"monotone_constraints": list(data.monotone)} if any(data.monotone) else {}),
        **plan.regularisation,
    }
    unordered = [index for index, feature in enumerate(data.features) if not feature.is_ordered]
    dataset = lightgbm.Dataset(data.matrix, categorical_feature=unordered, params=settings)
    return [LightGBMLearner(lightgbm.Booster(settings, dataset)) for _ in range(count)]


class LightGBMLearner:
    def __init__(self, booster: lightgbm.Booster) -> None:
        self._booster = booster
        self._reported: Any = 0.0
        self._split_found: list[bool] = []

    def grow(
        self, gradients: NDArray[np.float32], hessians: NDArray[np.float32], out: NDArray[Any]
    ) -> None:
        self._split_found.append(not self._booster.update(fobj=lambda *_: (gradients, hessians)))

        def record(total: NDArray[np.float64], _: object) -> list[Any]:
            # Whatever `out` rounds away is still owed, so rounding does not build up.
            np.subtract(total, self._reported, out=out, casting="same_kind")
            self._reported += out
            return []

        # An evaluation callback is the one public way to read LightGBM's running scores.
        self._booster.eval_train(record)

    def finish(self, base_score: float, gammas: Sequence[float]) -> Ensemble:
        # The text dump is many times faster than the JSON one.
        dumps = tree_dumps(self._booster.model_to_string())
        grown = (read_tree(dump) for dump in dumps if dump["num_leaves"] != "1")
        trees = [next(grown) if found else self._empty_tree() for found in self._split_found]
        return Ensemble.join(base_score, gammas, trees)

    def _empty_tree(self) -> dict[str, Any]:
        zeros = ("threshold", "missing_left", "value", "is_categorical", "category_counts")
        return (
            {name: [0] for name in zeros}
            | {name: [LEAF] for name in ("feature", "left", "right")}
            | {"count": [len(self._reported)], "category_codes": []}
        )
