import json

import numpy as np
import pytest
from scipy.stats import ks_2samp

from fagtb.metrics.drift import GroupScores, score_drift


def side(**scores):
    """A name's first letter is its group."""
    return [
        GroupScores((name[0],), len(values), np.histogram(values, 20, (0, 1))[0])
        for name, values in scores.items()
    ]


def test_one_groups_scores_shift_while_the_mix_stays():
    rng = np.random.default_rng(0)
    before, after, lowered = rng.beta(3, 3, 4000), rng.beta(3, 3, 4000), rng.beta(2, 4, 4000)
    training = side(Fyoung=before[:1000], Fold=before[1000:], Mold=before)
    drift = score_drift(training, side(fold=lowered, Mold=after), ["sex"])
    women, men = (group["scores"] for group in json.loads(json.dumps(drift))["groups"])
    assert (women["verdict"], men["verdict"]) == ("shifted", "stable")
    assert women["value"] == pytest.approx(ks_2samp(before // 0.05, lowered // 0.05).statistic)
    assert women["population_stability_index"] > 0.25 > men["population_stability_index"]
    assert drift["group_mix"]["verdict"] == "stable"


@pytest.mark.parametrize(("rows", "verdict"), [(1000, "shifted"), (4, "inconclusive")])
def test_a_new_group(rows, verdict):
    scores = [0.5] * rows
    drift = score_drift(side(F=scores), side(F=scores * 3, X=scores), ["sex"])
    assert (drift["group_mix"]["value"], drift["group_mix"]["verdict"]) == (0.25, verdict)
    assert "X went from 0.0% in training to 25.0%" in drift["group_mix"]["summary"]
    assert drift["groups"][1]["scores"]["reason"] == "there are no scored rows in training"


def test_an_empty_log():
    drift = score_drift(side(F=[0.5]), side(), ["sex"])
    assert drift["group_mix"]["verdict"] == drift["scores"]["verdict"] == "undefined"
