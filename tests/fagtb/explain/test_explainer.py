import json

import numpy as np
import pytest

from fagtb import InputError
from fagtb.explain.explainer import Explainer, principal_reasons
from fagtb.export.parity import matrix_to_columns
from tests.support.trees import random_model


def test_reasons_are_ranked_by_their_shortfall_from_the_reference():
    reasons = principal_reasons(
        ["income", "debt", "tenure"], np.array([-0.6, -0.1, 0.2]), np.array([-0.5, 0.4, 0.0])
    )
    assert [reason["feature"] for reason in reasons] == ["debt", "income"]
    assert reasons[0] == {
        "feature": "debt",
        "contribution": -0.1,
        "reference": 0.4,
        "shortfall": 0.5,
    }


def test_there_are_at_most_four_reasons():
    reasons = principal_reasons(list("abcdef"), -np.arange(1.0, 7), np.zeros(6))
    assert [reason["feature"] for reason in reasons] == list("fedc")


def test_a_stored_explainer_gives_reasons_for_adverse_rows_alone():
    ensemble, features, rows = random_model(0)
    stored = Explainer(ensemble, features, reference=np.array([9.0, -9.0, 5.0, -9.0])).to_bytes()
    columns = matrix_to_columns(rows[:2], features)
    adverse, favourable = Explainer.from_bytes(stored).explain(columns, np.array([True, False]))

    assert [reason["feature"] for reason in adverse["reasons"]] == ["a", "c"]
    assert favourable["reasons"] == []
    total = adverse["base_value"] + sum(adverse["contributions"].values())
    assert total == pytest.approx(ensemble.raw_scores(rows[:1])[0])
    assert json.loads(json.dumps(adverse, allow_nan=False)) == adverse


def test_an_unseen_category_is_explained_as_a_missing_one():
    ensemble, features, _ = random_model(0)
    texts = np.array(["", "new"], dtype=object)
    missing, unseen = Explainer(ensemble, features).contributions([np.ones(2), texts] * 2)
    assert missing.tolist() == unseen.tolist()


@pytest.mark.parametrize("kept", [0, 10, -30])
def test_damaged_bytes_are_refused(kept):
    ensemble, features, _ = random_model(0)
    with pytest.raises(InputError, match="damaged"):
        Explainer.from_bytes(Explainer(ensemble, features).to_bytes()[:kept])
