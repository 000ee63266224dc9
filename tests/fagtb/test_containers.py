"""The same data gives the same fit and the same report, whatever holds it."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fagtb import (
    DemographicParityClassifier,
    FAGTBClassifier,
    FagtbWarning,
    InformationFilter,
    InputError,
    equal_opportunity_score,
    fairness_report,
    load_model,
    mean_difference,
    p_percent_score,
)
from fagtb.groups import encode_groups

ROWS = 240
TREES = {"n_estimators": 4, "learning_rate": 0.5, "n_jobs": 1, "random_state": 0}
INPUTS = ["amount", "count", "city", "owner", "opened"]
# One index for all the columns of a table, as after `DataFrame.sample`.
SHUFFLED = np.random.default_rng(0).permutation(ROWS)


def is_text(values):
    return any(isinstance(value, str) for value in values)


def chunked(values, encode=lambda part: part):
    kind = pa.array(values).type
    parts = (values[:7], [], values[7:100], values[100:])
    return pa.chunked_array([encode(pa.array(part, kind)) for part in parts])


def dictionary(values, nulls="mask"):
    """Only text, since a dictionary of numbers would declare them to be categories."""
    if not is_text(values):
        return chunked(values)
    return chunked(values, lambda part: part.dictionary_encode(null_encoding=nulls))


def masked(values):
    filler = next(value for value in values if value is not None)
    return np.ma.array([filler if v is None else v for v in values], mask=pd.isna(values))


def series(values, dtype=None):
    return pd.Series(values, index=SHUFFLED, dtype=dtype)


# Each way to hold a column, and the table that is made of such columns.
HOLDERS = {
    "tuples in a dict": (tuple, dict),
    "records": (
        list,
        lambda c: [dict(zip(c, row, strict=True)) for row in zip(*c.values(), strict=True)],
    ),
    "numpy objects": (lambda v: np.array(v, dtype=object), dict),
    "numpy masked": (masked, dict),
    "pandas default": (series, pd.DataFrame),
    "pandas objects": (lambda v: series(v, object), pd.DataFrame),
    "pandas nullable": (lambda v: series(pd.array(v)), pd.DataFrame),
    "pandas categorical": (lambda v: series(v, "category" if is_text(v) else None), pd.DataFrame),
    "pandas arrow": (lambda v: series(pd.arrays.ArrowExtensionArray(dictionary(v))), pd.DataFrame),
    "arrow from pandas": (series, lambda c: pa.Table.from_pandas(pd.DataFrame(c))),
    "polars": (pl.Series, pl.DataFrame),
    "polars categorical": (
        lambda v: pl.Series(v, dtype=pl.Categorical if is_text(v) else None),
        pl.DataFrame,
    ),
    "polars objects": (lambda v: pl.Series(v, dtype=pl.Object), pl.DataFrame),
    "arrow batch": (pa.array, pa.record_batch),
    "arrow chunked": (chunked, pa.table),
    "arrow dictionary": (dictionary, pa.table),
    "arrow, null in the dictionary": (lambda v: dictionary(v, "encode"), pa.table),
}


def make_data(seed):
    random = np.random.default_rng(seed)
    amount, noise = random.normal(size=(2, ROWS))
    count, city, race, days = random.integers([[9], [3], [2], [900]], size=(4, ROWS))
    owner, woman = random.random((2, ROWS)) < 0.5
    odds = amount + count / 4 - city + 2 * owner - days / 300 + woman
    labels = [["no", "yes"], [0, 1], [False, True]][seed % 3]

    def with_gaps(values):
        return [None if random.random() < 0.1 else value for value in np.array(values).tolist()]

    return {
        "amount": with_gaps(amount),
        "count": with_gaps(count),
        "city": with_gaps(np.array(["Bern", "Genève", "nan"])[city]),
        "owner": with_gaps(owner),
        "opened": with_gaps([dt.date(2020, 1, 1) + dt.timedelta(int(day)) for day in days]),
        "sex": with_gaps(np.where(woman, "f", "m")),
        "race": with_gaps(race),
        "first": amount.tolist(),
        "second": count.tolist(),
        "band": np.where(woman, "f", "m").tolist(),
        "label": [labels[int(value)] for value in odds + noise > 0],
        "decision": with_gaps([labels[int(value)] for value in odds > 0]),
        "outcome": with_gaps([labels[int(value)] for value in odds + noise > 0]),
        "score": with_gaps(odds),
        "weight": random.integers(1, 4, ROWS).tolist(),
    }


def results(seed, hold, gather):
    columns = {name: hold(values) for name, values in make_data(seed).items()}

    def table(*names):
        return gather({name: columns[name] for name in names})

    X, y, groups = table(*INPUTS), columns["label"], table("sex", "race")
    fitted = {"sensitive_features": groups, "sample_weight": columns["weight"]}
    trees = FAGTBClassifier(
        adversary="logistic", adversary_weight=1, adversary_warm_start=2, **TREES
    )
    trees.fit(X, y, **fitted)
    numbers, banded = table("first", "second"), table("first", "second", "band")
    linear = DemographicParityClassifier(0.01).fit(numbers, y, **fitted)
    by_column = DemographicParityClassifier(0.01, "band").fit(banded, y)
    positive = trees.pos_label_
    return {
        "features": [feature.to_json() for feature in trees.features_],
        "names": [list(model.feature_names_in_) for model in (trees, linear, by_column)],
        "scores": trees.predict_proba(X).tolist(),
        "decisions": [trees.predict(X).tolist(), linear.predict(numbers).tolist()],
        "coefficients": np.round([linear.coef_, by_column.coef_], 9).tolist(),
        "filtered": InformationFilter("second").fit_transform(numbers).round(9).tolist(),
        "scorers": [
            p_percent_score("city", positive)(trees, X),
            equal_opportunity_score("band", positive)(by_column, banded, y),
        ],
        "report": fairness_report(
            columns["decision"], y_true=columns["outcome"], scores=columns["score"], **fitted
        ),
    }


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:group .* has fewer", "error:the pandas indexes")
@pytest.mark.parametrize("seed", range(3))
def test_every_container_gives_the_same_fit_and_report(seed):
    data, plain = make_data(seed), results(seed, list, dict)
    assert [f["type"] == "number" for f in plain["features"]] == [True, True, False, False, True]
    assert plain["names"][0] == INPUTS
    assert len({score for _, score in plain["scores"]}) > 5
    assert plain["report"]["by"] == ["sex", "race"]
    unknown = zip(data["weight"], data["sex"], data["race"], strict=True)
    assert plain["report"]["unknown_group"] == sum(w for w, *group in unknown if None in group)
    for name, holder in HOLDERS.items():
        for part, found in results(seed, *holder).items():
            assert found == plain[part], f"{name}: {part}"


def test_a_null_in_an_arrow_dictionary_is_no_group():
    groups = pa.array(["f", "f", "m", "m", None]).dictionary_encode()
    report = fairness_report([1, 0, 1, 1, 0], sensitive_features=groups)
    assert (report["metrics"]["p_rule"]["value"], report["unknown_group"]) == (0.5, 1)


@pytest.mark.parametrize(
    ("groups", "names"),
    [
        (pl.Series("sex", ["f", "m"]), ("sex",)),
        (pd.Index(["f", "m"], name="sex"), ("sex",)),
        (np.array([("f", 1), ("m", 2)], [("sex", "U1"), ("race", int)]), ("sex", "race")),
        (pd.MultiIndex.from_tuples([("f", 1), ("m", 2)], names=["sex", "race"]), ("sex", "race")),
        ([["f", 1], ["m", 2]], ("group_0", "group_1")),
        (pa.array(["f", "m"]), ("group",)),
    ],
)
def test_groups_keep_their_names(groups, names):
    assert encode_groups(groups).columns == names


@pytest.mark.parametrize("hold", [list, pa.array, pl.Series, lambda values: {"id": values}])
def test_long_codes_beside_a_missing_value_stay_apart(hold):
    assert encode_groups(hold([2**60, 2**60 + 1, None])).codes.tolist() == [0, 1, -1]


def test_true_and_1_are_one_group():
    groups = encode_groups(["true", "1", "FALSE", 0, True, 1.0, 2], unknown_values=[2])
    assert groups.codes.tolist() == [0, 0, 1, 1, 0, 0, -1]
    assert encode_groups([False, True], unknown_values=[0]).codes.tolist() == [-1, 0]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"f", "m"}, "got set with 0 dimension"),
        (pl.LazyFrame({"sex": ["f", "m"]}), "got LazyFrame"),
        ({"sex": ["f", "m"], "race": ["a"]}, "differ in length: 1, 2"),
        ({"sex": "f"}, "put one record in a list"),
    ],
)
def test_what_is_no_column_is_refused_with_the_cause(groups, message):
    with pytest.raises(InputError, match=message):
        fairness_report([1, 0], sensitive_features=groups)


@pytest.mark.parametrize("as_dict", [False, True])
def test_a_report_pairs_by_position_and_warns_of_other_indexes(as_dict):
    groups = pd.Series(list("abab"), index=[0, 2, 1, 3])
    with pytest.warns(FagtbWarning, match="indexes of y_pred and sensitive_features.* differ"):
        report = fairness_report(
            pd.Series([1, 1, 0, 0]), sensitive_features={"g": groups} if as_dict else groups
        )
    assert report["metrics"]["p_rule"]["value"] == 1


@pytest.fixture
def numbered():
    """Columns labelled 1, 2 and 3, of which the first is the group."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers([2, 2, 9], size=(ROWS, 3)), columns=[1, 2, 3])
    return X, (X[1] + X[3] / 4 + random.normal(size=ROWS) > 1.5).astype(int)


ESTIMATORS = {
    "trees": lambda columns: FAGTBClassifier(None, sensitive_cols=columns, **TREES),
    "linear": lambda columns: DemographicParityClassifier(None, columns),
    "filter": lambda columns: InformationFilter(columns or [0]),
}


@pytest.mark.parametrize("kind", ["trees", "linear"])
@pytest.mark.parametrize("moved", ["y", "sensitive_features", "sample_weight"])
def test_a_fit_warns_of_other_indexes(numbered, kind, moved):
    X, y = numbered
    given = {"y": y, "sensitive_features": X[1], "sample_weight": X[2] + 1}
    given[moved] = given[moved].sample(frac=1, random_state=0)
    with pytest.warns(FagtbWarning, match=f"indexes of X and {moved} differ"):
        ESTIMATORS[kind](None).fit(X, **given)


def test_the_scorers_warn_of_other_indexes(numbered):
    X, y = numbered[0].rename(columns=str), numbered[1]
    with pytest.warns(FagtbWarning, match="indexes of X and y_true differ"):
        equal_opportunity_score("1")(ESTIMATORS["linear"](None).fit(X, y), X, y[::-1])
    with pytest.warns(FagtbWarning, match="indexes of predictions and selector differ"):
        mean_difference(X["3"], y[::-1])


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_number_that_is_a_label_and_a_position_names_the_column_taken(numbered, kind):
    with pytest.warns(FagtbWarning, match="taken is the one labelled 2, at position 1"):
        ESTIMATORS[kind]([1]).fit(*numbered)


def test_a_scorer_names_the_column_taken(numbered):
    model = ESTIMATORS["linear"](None).fit(*numbered)
    with pytest.warns(FagtbWarning, match="taken is the one labelled 1, at position 0"):
        score = p_percent_score(1)(model, numbered[0])
    rates = pd.Series(model.predict(numbered[0])).groupby(numbered[0][1]).mean()
    assert score == pytest.approx(rates.min() / rates.max())


@pytest.mark.filterwarnings("error::fagtb.FagtbWarning")
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_labels_that_moved_are_followed(numbered, kind, tmp_path):
    X, y = numbered
    model = ESTIMATORS[kind]([0]).fit(X, y)
    methods = [model.transform if kind == "filter" else model.predict_proba]
    if kind == "trees":
        model.save(tmp_path / "model")
        methods += [load_model(tmp_path / "model").score]
        methods += [FAGTBClassifier.load(tmp_path / "model").predict_proba]
    for method in methods:
        in_order = method(X)
        assert_array_equal(method(X.to_numpy()), in_order)
        with pytest.warns(FagtbWarning, match="taken by label"):
            assert_allclose(method(X[[3, 1, 2]]), in_order)


def test_pandas_own_numbering_is_taken_by_position(numbered):
    X, y = numbered[0].set_axis([2, 0, 1], axis=1), numbered[1]
    model = ESTIMATORS["trees"](None).fit(X, y)
    with pytest.warns(FagtbWarning, match="taken by position"):
        assert_array_equal(model.predict_proba(pd.DataFrame(X.to_numpy())), model.predict_proba(X))
