import json

import numpy as np
import pandas as pd

from fagtb.datasets import make_lending
from fagtb.groups import encode_groups
from fagtb.metrics.input_bins import MISSING, UNSEEN, cut_points, input_reference
from fagtb.model.encoder import Encoder
from fagtb.model.features import infer_features


def reference_of(table, groups=None, **options):
    features = infer_features(table)
    made = input_reference(features, Encoder(features).columns(table), groups, **options)
    return json.loads(json.dumps(made, allow_nan=False))


def test_the_counts_are_those_of_the_rows_overall_and_by_group():
    table = make_lending(3000, random_state=0)
    table.loc[:4, "sex"] = "other"
    reference = reference_of(table[["years_employed"]], encode_groups(table[["sex", "region"]]))
    edges = [-np.inf, *reference["bins"][0]["cuts"], np.inf]
    labels = [entry["group"] for entry in reference["groups"]]
    assert len(labels) == 2 + 4 + 8
    assert {"sex": "other"} not in labels
    for entry in [reference | {"group": {}}, *reference["groups"]]:
        own = table.years_employed[(table[[*entry["group"]]] == entry["group"]).all(axis=1)]
        assert entry["counts"] == [[*np.histogram(own.dropna(), edges)[0], 0, own.isna().sum()]]


def test_no_single_rows_value_is_kept():
    rng = np.random.default_rng(0)
    names = [*(f"person {n}" for n in range(200)), *["withheld"] * 300]
    table = pd.DataFrame({"income": rng.lognormal(10, 1, 500).round(), "employer": names})
    reference = reference_of(table)
    assert len(reference["bins"][0]["cuts"]) == 19
    assert not set(reference["bins"][0]["cuts"]) & set(table.income)
    assert reference["bins"][1]["categories"] == ["withheld"]
    assert (reference["counts"][1][UNSEEN], reference["counts"][1][MISSING]) == (200, 0)
    assert reference_of(table, trained_on=False)["counts"][1] == [300, 200, 0, 0]


def test_a_value_that_most_rows_share_has_a_bin_of_its_own():
    assert cut_points(np.array([0.0] * 998 + [1.0] * 2)) == [-0.5, 0.5]
    assert cut_points(np.full(50, np.nan)) == []
    assert np.isfinite(cut_points(np.array([-1.79e308, 1.79e308, np.inf] * 20))).all()
