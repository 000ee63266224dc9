from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from fagtb.export.graph import ensemble_to_onnx
from fagtb.model.features import Feature
from fagtb.training.parity import ParityError, check_parity, split_edges
from tests.support.trees import ensemble_of, leaf, split

FEATURES = (Feature("x", "number"), Feature("kind", "category", ("common", "rare")))
# No row is missing, at the threshold or of the rare kind: the check must make those itself.
ROWS = np.array([[0.0, 0], [1.0, 0]])


def model(threshold=0.1, missing_left=False, members=(1,), unseen_left=False, base_score=0.0):
    trees = [
        split(0, threshold, leaf(-1.0), leaf(1.0), missing_left),
        split(1, list(members), leaf(0.5), leaf(-0.25), unseen_left),
    ]
    return ensemble_of(trees, base_score)


def check(exported, threshold=0.5):
    native = model()
    graph = ensemble_to_onnx(exported, FEATURES).SerializeToString()
    return check_parity(
        graph,
        FEATURES,
        lambda matrix: expit(native.raw_scores(matrix)),
        ROWS,
        threshold=threshold,
        edges=split_edges(native),
    )


def test_a_faithful_graph_passes():
    assert check(model())["largest_difference"] < 1e-15


@pytest.mark.parametrize(
    "faulty",
    [
        model(threshold=np.nextafter(0.1, 0)),
        model(threshold=np.nextafter(0.1, 1)),
        model(missing_left=True),
        model(members=()),
        model(unseen_left=True),
        model(base_score=1e-7),
        replace(model(), float32_inputs=True),
    ],
)
def test_each_kind_of_fault_is_caught(faulty):
    with pytest.raises(ParityError, match="does not match"):
        check(faulty)


def test_a_flipped_decision_fails_however_small_the_difference():
    nearly = model(base_score=1e-10)
    assert check(nearly)["largest_difference"] < 1e-9
    with pytest.raises(ParityError, match=r"and [1-9]\d* decisions flip"):
        check(nearly, threshold=expit(0.75 + 5e-11))
