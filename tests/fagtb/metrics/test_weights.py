import numpy as np
import pytest

from fagtb import FagtbWarning, InputError, fairness_report
from tests.reports import assert_same_figures

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::fagtb.FagtbWarning")


@pytest.fixture
def loans():
    rng = np.random.default_rng(0)
    groups = rng.choice(list("abc"), 6000, p=[0.5, 0.49, 0.01])
    decisions = rng.random(6000) < np.where(groups == "a", 0.5, 0.42)
    arguments = {
        "y_pred": decisions,
        "sensitive_features": groups,
        "y_true": np.where(rng.random(6000) < 0.3, rng.random(6000) < 0.5, np.nan),
        "scores": rng.random(6000),
        "audit": True,
    }
    return arguments, np.round(rng.lognormal(12.3, 0.7, 6000))


@pytest.mark.parametrize("scale", [1e-9, 0.37, 1000])
def test_the_scale_of_amounts_changes_nothing(loans, scale):
    arguments, amounts = loans
    report, scaled = (
        fairness_report(**arguments, sample_weight=weights, weights_are_counts=False)
        for weights in (amounts, amounts * scale)
    )
    assert_same_figures(scaled, report)
    assert report["rows"] == 6000


def test_equal_amounts_are_no_weights(loans):
    arguments, _ = loans
    report = fairness_report(**arguments, sample_weight=[0.3] * 6000, weights_are_counts=False)
    assert report["metrics"] == fairness_report(**arguments)["metrics"]


def test_amounts_never_narrow_an_interval(loans):
    arguments, amounts = loans
    weighted = fairness_report(**arguments, sample_weight=amounts, weights_are_counts=False)
    for group, plain in zip(
        weighted["groups"], fairness_report(**arguments)["groups"], strict=True
    ):
        for figure in ("selection_rate", "scoring_rate", "mean_score"):
            widths = [each[figure]["high"] - each[figure]["low"] for each in (group, plain)]
            assert widths[0] > widths[1]


def test_whole_weights_that_look_like_amounts_are_warned_of(loans):
    arguments, amounts = loans
    with pytest.warns(FagtbWarning, match="6,000 rows stand for 1,6.*weights_are_counts=False"):
        report = fairness_report(**arguments, sample_weight=amounts)
    assert report == fairness_report(**arguments, sample_weight=amounts, weights_are_counts=True)
    fairness_report([1, 0, 1, 0], sensitive_features=list("aabb"), sample_weight=[900] * 4)


def test_counts_must_be_whole():
    with pytest.raises(InputError, match=r"whole numbers to count rows; position 1 holds 0\.5"):
        fairness_report(
            [1, 0], sensitive_features=["a", "b"], sample_weight=[1, 0.5], weights_are_counts=True
        )


@pytest.mark.slow
@pytest.mark.parametrize("heavier", [1, 4])
def test_intervals_cover_the_truth_when_selected_rows_are_heavier(heavier):
    rng, runs, groups = np.random.default_rng(0), 250, np.arange(3000) % 2
    truth = 0.1 * heavier / (0.1 * heavier + 0.9)
    covered = np.zeros(3)
    for _ in range(runs):
        selected = rng.random(3000) < 0.1
        report = fairness_report(
            selected,
            sensitive_features=groups,
            scores=selected,
            sample_weight=rng.lognormal(12, 0.7, 3000) * np.where(selected, heavier, 1),
            weights_are_counts=False,
        )
        rate, mean = (report["groups"][0][name] for name in ("selection_rate", "mean_score"))
        figures = (rate, truth), (mean, truth), (report["metrics"]["p_rule"], 1)
        covered += [figure["low"] <= value <= figure["high"] for figure, value in figures]
    # Three standard errors below 95%.
    assert covered.min() / runs > 0.908
