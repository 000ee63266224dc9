"""A regression's card, against figures that are computed from its scores."""

import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import d2_tweedie_score, r2_score

from fagtb.datasets import make_pricing
from tests.fagtb.training.test_pipeline import scores_of
from tests.support.models import PRICING, train_on

pytestmark = pytest.mark.slow
TABLE, TEST = make_pricing(2000, random_state=0), make_pricing(3000, random_state=1)
QUICK = {"n_estimators": 25, "learning_rate": 0.2, "n_jobs": 1}


def test_a_card_says_who_pays_more_and_who_is_overcharged():
    fair = train_on(TABLE, PRICING | {"params": QUICK}, TEST)
    plain = train_on(TABLE, PRICING | {"params": QUICK | {"constraint": None}}, TEST)

    card, rows = fair.card, TEST.assign(old=scores_of(plain, TEST), new=scores_of(fair, TEST))
    means = rows.groupby("sex")[["old", "new", "premium"]].mean()
    figures = card["evaluation"]["goal_figures"] | card["evaluation"]["performance"]
    assert [figures[name]["value"] for name in ("mean_gap", "ks_distance", "r2")] == pytest.approx(
        [
            np.ptp(means.new) / rows.premium.std(ddof=0),
            ks_2samp(*(own.new for _, own in rows.groupby("sex"))).statistic,
            r2_score(rows.premium, rows.new),
        ]
    )
    women, men = card["changes"]["groups"]
    assert [women["before"], women["after"], men["before"], men["after"]] == pytest.approx(
        means[["old", "new"]].to_numpy().ravel()
    )
    dearer = rows.new - rows.old > card["changes"]["least_change"]
    assert women["lost"] == dearer[rows.sex == "female"].sum() > women["gained"]
    over, under = (means.new - means.premium).abs()
    errors = f"is {under:.1f} too low for male and {over:.0f} too high for female"
    assert any(errors in warning for warning in card["warnings"]), card["warnings"]
    assert not any("understated" in warning for warning in card["warnings"])


def test_a_ratio_of_claims_is_per_unit_of_exposure():
    roles = {"label": "claims", "exposure": "exposure", "exclude": ["premium", "claim_cost"]}
    params = QUICK | {"loss": "poisson", "min_ratio": 0.9}

    model = train_on(TABLE, PRICING | roles | {"params": params}, TEST, plain_baseline=False)

    scores, evaluation = scores_of(model, TEST), model.card["evaluation"]
    sums = TEST.assign(score=scores * TEST.exposure).groupby("sex")[["score", "claims", "exposure"]]
    rates = sums.sum().div(sums.sum().exposure, axis=0)
    ratio = evaluation["goal_figures"]["mean_score_ratio"]["value"]
    assert ratio == pytest.approx(rates.score.min() / rates.score.max())
    outcomes = [group["mean_outcome"]["value"] for group in evaluation["groups"]]
    assert outcomes == pytest.approx(rates.claims.tolist())
    explained = d2_tweedie_score(
        TEST.claims / TEST.exposure, scores, sample_weight=TEST.exposure, power=1
    )
    assert evaluation["performance"]["deviance_explained"]["value"] == pytest.approx(explained)


def test_a_plain_model_that_stopped_too_soon_does_not_make_fairness_look_free():
    params = {"n_estimators": 5, "max_mean_gap": 0.3, "n_jobs": 1}

    card = train_on(TABLE, PRICING | {"params": params}, TEST).card

    assert card["fairness_cost"]["difference"]["r2"] > 0
    assert any("the cost of fairness is understated" in text for text in card["warnings"])
