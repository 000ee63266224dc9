import json
import pickle

import numpy as np
import pytest

from fagtb import InputError
from fagtb.explain.explainer import Explainer
from fagtb.model.archive import SavedModel, pack_terms, unpack_terms
from fagtb.model.task import Classification
from tests.support.trees import random_model


def packed(reference):
    ensemble, features, _ = random_model(0)
    task = Classification("no", "yes", 0.5)
    return pack_terms(SavedModel(features, task, ensemble, np.array(reference), None, None))


def test_a_stored_explainer_gives_reasons_for_adverse_rows_alone():
    ensemble, features, rows = random_model(0)
    terms, reference = unpack_terms(packed([9.0, -9.0, 5.0, -9.0]))
    explainer = Explainer(terms, [feature.name for feature in features], reference)
    adverse, favourable = explainer.explain(rows[:2], np.array([True, False]), rows[:2].T)

    assert [reason["feature"] for reason in adverse["reasons"]] == ["a", "c"]
    assert favourable["reasons"] == []
    total = adverse["base_value"] + sum(adverse["contributions"].values())
    assert total == pytest.approx(ensemble.raw_scores(rows[:1])[0])
    assert json.loads(json.dumps(adverse, allow_nan=False)) == adverse


def test_a_pickled_explainer_holds_the_reference_and_not_its_rows():
    ensemble, features, rows = random_model(0)
    rows = np.vstack([rows[:20], [[123456.789, 0, 0, 0]]])
    explainer = Explainer(ensemble, [feature.name for feature in features], rows)
    pickled = pickle.dumps(explainer)
    assert np.float64(123456.789).tobytes() not in pickled
    means = explainer.contributions(rows).mean(axis=0)
    assert pickle.loads(pickled).reference.tolist() == means.tolist()


@pytest.mark.parametrize("kept", [0, 10, -30])
def test_damaged_bytes_are_refused(kept):
    with pytest.raises(InputError, match="damaged"):
        unpack_terms(packed([0.0] * 4)[:kept])
