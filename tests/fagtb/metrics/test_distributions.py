import json

import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from fagtb import InputError
from fagtb.groups import encode_groups
from fagtb.metrics.distributions import (
    ScoreCell,
    distributions_from_cells,
    distributions_from_rows,
)
from fagtb.metrics.rows import read_rows


def test_histograms_and_calibration_equal_numpys_and_scikit_learns():
    rng = np.random.default_rng(0)
    scores, groups = rng.random(3000), rng.choice(["a", "b", None], 3000)
    outcomes = (rng.random(3000) < scores).astype(int)
    result = distributions_from_rows(read_rows(None, outcomes, scores), encode_groups(groups))
    assert result["score_histogram"] == np.histogram(scores, 20, (0, 1))[0].tolist()
    second, own = result["groups"][1], groups == "b"
    assert second["score_histogram"] == np.histogram(scores[own], 20, (0, 1))[0].tolist()
    points = [(at["outcome_rate"]["value"], at["mean_score"]) for at in second["calibration"]]
    np.testing.assert_allclose(
        np.transpose(points), calibration_curve(outcomes[own], scores[own], n_bins=20)
    )

    cells = [
        ScoreCell(group and (group,), int(score * 20), outcome, 1, score)
        for group, score, outcome in zip(groups, scores, outcomes, strict=True)
    ]
    assert distributions_from_cells(cells, ["group"]) == result


@pytest.mark.parametrize("scores", [[300, 850], [-1.7e308, 1.7e308], [7, 7], [None, None]])
def test_any_scores_are_binned(scores):
    result = distributions_from_rows(read_rows(None, scores=scores), encode_groups(["a", "b"]))
    assert json.loads(json.dumps(result, allow_nan=False))["rows"] == 2 - scores.count(None)
    assert np.all(np.diff(result["edges"]) > 0)
    assert result["calibration"] == []


def test_scores_beyond_the_edges_are_counted_apart():
    cells = [ScoreCell(("a",), place, 1, 1, place / 20) for place in (-1, 19, 20)]
    result = distributions_from_cells(cells, ["g"])
    assert (result["rows"], result["outside_edges"], result["score_histogram"][-1]) == (3, 2, 1)
    with pytest.raises(InputError, match="from -1 to 20"):
        distributions_from_cells([ScoreCell(("a",), 21, 1, 1, 2.0)], ["g"])
