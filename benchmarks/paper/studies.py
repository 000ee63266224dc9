"""The fits behind Table I and Figures 2 to 5."""

import numpy as np
from sklearn.inspection import permutation_importance

from benchmarks.paper.cache import Record
from benchmarks.paper.methods.boosting import algorithm_2, fit_network, scorer
from benchmarks.paper.rows import Rows, Scorer, count, load_split, split_rows
from benchmarks.paper.tuning import Dial, Goal, tune
from fagtb.datasets import make_car_insurance

CAR_ROWS = 20_000
# A p-rule of 0.95 is wanted of one fit, whose rates these rows measure to about 0.02.
CAR_GOAL = Goal("demographic_parity", tolerance=0.03)
CAR_WEIGHTS = (0, 1, 3, 10, 30, 100)
SWEEP_WEIGHTS = (0, 0.3, 1, 2, 3, 5, 8, 14, 20, 30)
SCORE_EDGES = np.linspace(0, 1, 26)
LAST_ROUNDS = 30


def car_insurance(dial: Dial) -> Record:
    # Generated rows are free, so there are enough test rows to leave little noise.
    table = make_car_insurance(5 * CAR_ROWS, random_state=0, latent=True)
    inputs = table[["age", "color"]]
    training, test = split_rows(inputs, table["claim"].to_numpy(), table["gender"], 0, CAR_ROWS)

    def fit(rows: Rows, weight: float) -> Scorer:
        return fit_network(rows, CAR_GOAL.constraint, weight, 0)

    def examine(weight: float) -> Record:
        model = algorithm_2(training, CAR_GOAL.constraint, weight, seed=0)
        drops = permutation_importance(
            model, test.table, test.labels, random_state=0, max_samples=0.1
        )
        return {
            "weight": weight,
            "history": model.history_,
            "counts": count(test, scorer(model)(test)).tolist(),
            "importance": dict(zip(inputs, drops.importances_mean.tolist(), strict=True)),
        }

    return {
        "correlations": table.corr().to_dict(),
        "models": [examine(weight) for weight in CAR_WEIGHTS],
        "tuned": examine(tune(fit, dial, CAR_GOAL, training).strength),
    }


def adult_sweep(weight: float, seed: int) -> Record:
    training, test = load_split("adult", seed)
    model = algorithm_2(training, "demographic_parity", weight, seed)
    scores = scorer(model)(test)
    return {
        "counts": count(test, scores).tolist(),
        "histograms": [
            np.histogram(scores[test.groups == group], SCORE_EDGES)[0].tolist() for group in (0, 1)
        ],
        "swing": np.ptp([p_rule or 0 for p_rule in model.history_["p_rule"][-LAST_ROUNDS:]]),
    }
