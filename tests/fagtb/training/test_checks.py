import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from fagtb.datasets import make_lending
from fagtb.errors import InputError, LimitError
from fagtb.training import checks, stored_table
from fagtb.training.checks import check_training
from fagtb.training.spec import TrainingSpec, frontier_specs

TABLE = make_lending(300, random_state=0)[["sex", "age", "region", "income", "approved"]]
ROWS = np.arange(300)
JOB = {"label": "approved", "positive_label": "yes", "sensitive": ["sex"]}


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.setattr(stored_table, "_BLOCK_ROWS", 128)

    def check(table=TABLE, test=None, max_groups=100, **job):
        table.to_parquet(tmp_path / "table")
        if test is not None:
            test.to_parquet(tmp_path / "test")
        test_path = None if test is None else tmp_path / "test"
        spec = TrainingSpec(**JOB | job)
        return check_training(tmp_path / "table", spec, test_path=test_path, max_groups=max_groups)

    return check


def test_a_clean_job_has_no_warnings_and_a_fixed_seed(check):
    checked = check()
    assert checked.features == ["age", "region", "income"]
    assert (checked.positive_label, checked.negative_label, checked.warnings) == ("yes", "no", [])
    assert checked.spec.params == {"random_state": 0}


def test_names_take_the_tables_spelling_and_checking_again_changes_nothing(check):
    checked = check(
        TABLE.assign(weight=1.0),
        label="Approved ",
        positive_label="YES",
        sensitive=["SEX", {"column": "Age", "bins": [40]}],
        params={
            "sensitive_cols": ["age", "sex"],
            "pos_label": "Yes",
            "sample_weight": "Weight",
            "monotone_constraints": {"INCOME": 1},
            "class_weight": {"NO": 2},
            "random_state": 7,
        },
    )
    assert checked.spec.model_dump(exclude_defaults=True) == {
        **JOB,
        "sensitive": ["sex", {"column": "age", "bins": [40]}],
        "sample_weight": "weight",
        "params": {
            "monotone_constraints": {"income": 1},
            "class_weight": {"NO": 2},
            "random_state": 7,
        },
    }
    assert checked.features == ["region", "income"]
    assert check(TABLE.assign(weight=1.0), **checked.spec.model_dump()) == checked


@pytest.mark.parametrize(
    ("values", "asked", "labels"),
    [
        (["Yes", "no", "Yes", "YES", "No", "no"], "yes", ("Yes", "no")),
        (["007", "7"], 7, ("7", "007")),
        ([1, 0], "1", (1, 0)),
        ([1.0, 2.5], 1, (1.0, 2.5)),
        ([True, False], "False", (False, True)),
    ],
)
def test_labels_keep_their_commonest_spelling_and_their_type(check, values, asked, labels):
    checked = check(TABLE.assign(approved=np.resize(values, 300)), positive_label=asked)
    assert repr((checked.positive_label, checked.negative_label)) == repr(labels)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (
            {"label": "aproved"},
            "label column 'aproved' is not in the table; did you mean 'approved'",
        ),
        ({"sensitive": ["gender"]}, "sensitive column 'gender' is not in the table"),
        ({"exclude": ["zip"]}, "excluded column 'zip'"),
        ({"features": ["zip"]}, "feature 'zip'"),
        ({"categorical": ["zip"]}, "categorical column 'zip'"),
        ({"positive_label": "maybe"}, "positive_label 'maybe' is not in .* 'yes', 'no'"),
        ({"label": "region"}, "'region' must have exactly two values, but has '"),
        ({"sensitive": ["sex", "Sex"]}, "'sex' more than once"),
        ({"sensitive": ["approved"]}, "is the label, so it cannot also be a sensitive column"),
        (
            {"features": ["age", "sex"]},
            "'sex' is a sensitive column, so it cannot also be a feature",
        ),
        ({"features": ["age"], "exclude": ["age"]}, "cannot also be excluded"),
        ({"segments": ["sex"]}, "cannot also be a segment"),
        ({"features": []}, "no features are left"),
        ({"exclude": ["age", "region", "income"]}, "no features are left"),
        ({"unknown_values": ["MALE"]}, "only one group, 'sex=female'"),
        ({"sensitive": [{"column": "region", "bins": [1]}]}, "'region' is grouped by bins"),
        ({"sensitive": [{"column": "age", "bins": [60, 25]}]}, "rising"),
        ({"sample_weight": "region"}, "'region' must hold numbers"),
        ({"sample_weight": "age", "params": {"sample_weight": "income"}}, "names two columns"),
        ({"params": {"sample_weight": [1, 2]}}, "a job names its columns"),
        ({"params": {"min_ratio": 1.5}}, "params: min_ratio=1.5"),
        ({"params": {"lambda": 1}}, "fagtb has no parameter 'lambda'"),
        ({"params": {"max_gap": 0.1}}, "max_gap does not apply"),
        ({"params": {"sensitive_cols": ["age"]}}, "differs from sensitive"),
        ({"params": {"pos_label": "no"}}, "differs from positive_label"),
        ({"params": {"class_weight": {"1": 2}}}, "class_weight: '1' is not a label"),
        ({"params": {"monotone_constraints": {"region": 1}}}, "'region' holds text"),
        ({"params": {"monotone_constraints": {"age": 1}}, "categorical": "age"}, "no order"),
        ({"params": {"monotone_constraints": {"sex": 1}}}, "'sex' is not a feature"),
        ({"params": {"monotone_constraints": [1, 0]}}, "2 entries for 3 features"),
        ({"algorithm": "equal_opportunity_linear", "params": {"min_ratio": 0.9}}, "no parameter"),
        (
            {"algorithm": "demographic_parity_linear", "params": {"train_sensitive_cols": True}},
            "never inputs",
        ),
    ],
)
def test_a_bad_job_is_refused_with_its_cause(check, job, message):
    with pytest.raises(InputError, match=message):
        check(**job)


@pytest.mark.parametrize(
    ("columns", "job", "message"),
    [
        ({"approved": "yes"}, {}, "exactly two values, but has 'yes'$"),
        ({"approved": np.where(ROWS, "no", "yes")}, {}, "only one row with 'yes'"),
        (
            {"approved": TABLE["approved"].mask(ROWS > 203)},
            {},
            "missing in data row 205",
        ),
        ({"approved": pd.Timestamp(0)}, {}, "holds dates"),
        ({"sex": None}, {}, "no known group"),
        ({"age": 1, "region": "north", "income": np.nan}, {}, "every feature is constant"),
        ({"Prediction_ID": ROWS}, {}, "'Prediction_ID' cannot be a feature"),
        ({"outcome": ROWS % 2}, {"sensitive": "outcome"}, "a field of logged records"),
        ({"day": pd.Timestamp(0)}, {"features": ["day"]}, "'day' holds dates, which cannot be"),
        ({"w": np.where(ROWS == 9, -1, 1)}, {"sample_weight": "w"}, "data row 10 has -1"),
        ({"w": (TABLE["approved"] == "no") * 1}, {"sample_weight": "w"}, "every row of one label"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(check, columns, job, message):
    with pytest.raises(InputError, match=message):
        check(TABLE.assign(**columns), **job)


def test_limits_on_groups_and_rows(check):
    with pytest.raises(LimitError, match="more than the limit of 7 groups"):
        check(sensitive=["sex", "region"], max_groups=7)
    with pytest.raises(LimitError, match="more groups than its rows can support"):
        check(sensitive=["income"], max_groups=1000)
    with pytest.raises(InputError, match="9 rows; training needs 10"):
        check(TABLE[:9].assign(approved=np.resize(["yes", "no"], 9)))


@pytest.mark.parametrize(
    "job", [{"positive_label": ""}, {"positive_label": [1]}, {"sensitive": []}]
)
def test_the_spec_refuses_what_no_table_could_satisfy(job):
    with pytest.raises(ValidationError):
        TrainingSpec(**JOB | job)


@pytest.mark.parametrize(
    ("name", "values", "warning", "kept"),
    [
        ("applicant", [f"A-{row}" for row in ROWS], "looks like an id", False),
        ("customer_id", [f"C{row // 2}" for row in ROWS], "looks like an id", False),
        ("notes", None, "is empty", False),
        ("debt", np.where(ROWS < 5, "ask", ROWS % 50), "also holds 'ask'", True),
        ("row", ROWS + 1000, "looks like an id", True),
        ("loanId", ROWS * 7919 % 10007, "looks like an id", True),
        ("applied", pd.date_range("2024-01-01", periods=300), "holds dates", False),
        ("seen", [f"{1 + row % 9}/2/2024" for row in ROWS], "looks like dates", False),
        ("opened", 20240101 + ROWS % 28, "looks like dates", True),
        ("letter", TABLE["approved"].map({"yes": "offer", "no": "regret"}), "leak", True),
        ("paid_out", (TABLE["approved"] == "yes") + ROWS / 1000, "leak", True),
        ("rate", np.where(TABLE["approved"] == "yes", ROWS / 7, np.nan), "leak", True),
    ],
)
@pytest.mark.parametrize("sample_rows", [20_000, 200], ids=["whole", "sampled"])
@pytest.mark.slow
def test_suspect_columns_are_named(check, monkeypatch, sample_rows, name, values, warning, kept):
    monkeypatch.setattr(checks, "SAMPLE_ROWS", sample_rows)
    checked = check(TABLE.assign(**{name: values}))
    (found,) = checked.warnings
    assert repr(name) in found
    assert warning in found
    assert (name in checked.features) == kept


def test_an_id_that_the_job_names_is_kept(check):
    checked = check(TABLE.assign(code=[f"A-{row}" for row in ROWS]), features=["code", "age"])
    assert checked.features == ["code", "age"]
    assert "looks like an id" in checked.warnings[0]


def test_small_groups_unknown_groups_and_absent_segments_warn(check):
    sex = np.select([ROWS < 5, ROWS < 12], ["other", "declined"], TABLE["sex"])
    small, unknown, absent = check(
        TABLE.assign(sex=sex), unknown_values=["Declined"], segments=["Region", "channel"]
    ).warnings
    assert "sex=other" in small
    assert unknown.startswith("7 rows have no known group")
    assert "'channel'" in absent


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (TABLE.drop(columns="income"), "'income' is not in the table"),
        (TABLE.drop(columns="sex"), "'sex' is not in the table"),
        (TABLE.assign(age="old"), "'age' has type text, but number in the training table"),
        (TABLE.assign(region=ROWS), "'region' has type number, but text"),
        (TABLE.assign(approved="yes."), "'yes.' is not a label"),
        (TABLE[:0], "no rows"),
    ],
)
def test_a_test_dataset_must_match(check, test, message):
    with pytest.raises(InputError, match=f"^test dataset: .*{message}"):
        check(test=test)


def test_a_test_dataset_may_differ_in_harmless_ways(check):
    table = TABLE.assign(region=np.resize(["1", "2", "X"], 300))
    test = TABLE.assign(region=2, age=None).rename(columns=str.upper)
    assert check(table, test).warnings == []
    assert "is the training table" in check(table, table).warnings[0]


def test_a_frontier_has_each_goal_and_then_the_unconstrained_model():
    def frontier(goals=None, **job):
        return [spec.params for spec in frontier_specs(TrainingSpec(**JOB | job), goals)]

    params = {
        "constraint": "equalized_odds",
        "max_gap": 0.03,
        "adversary_weight": 2,
        "max_depth": 3,
    }
    *steered, plain = frontier([0.1, 0.05, 0.1], params=params)
    assert steered == [params | {"max_gap": 0.1}, params | {"max_gap": 0.05}]
    assert plain == {"constraint": None, "max_depth": 3}
    ratios = [each.get("min_ratio") for each in frontier(params={"min_ratio": 0.85})]
    assert ratios == [0.95, 0.9, 0.85, 0.8, 0.7, None]
    linear = frontier([0.5], algorithm="demographic_parity_linear")
    assert linear == [{"covariance_threshold": 0.5}, {"covariance_threshold": None}]
    with pytest.raises(InputError, match="min_ratio=2"):
        frontier([2])
    with pytest.raises(InputError, match="needs a constraint"):
        frontier(params={"constraint": None})
