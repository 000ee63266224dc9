"""What a fit says of itself is borne out on fresh rows."""

import re

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_ratio
from scipy.special import expit

from fagtb import FAGTBClassifier, FagtbWarning, InputError
from fagtb.datasets import make_grouped


def fit(table, **settings):
    model = FAGTBClassifier(**{"sensitive_cols": "group", "random_state": 0, **settings})
    return model.fit(table.drop(columns="label"), table.label)


def p_rule(decisions, table):
    return demographic_parity_ratio(table.label, decisions, sensitive_features=table.group)


@pytest.mark.slow
def test_confidence_aims_further_inside_and_a_confirmed_goal_holds(tmp_path):
    table, fresh = make_grouped(5000, 0), make_grouped(40_000, 1)
    usual, sure = (
        fit(table, min_ratio=0.8, n_estimators=60, confidence=level) for level in (None, 0.95)
    )
    assert (usual.goal_status_, sure.goal_status_) == ("met", "confirmed")
    assert sure.history_["p_rule"][-1] > usual.history_["p_rule"][-1] + 0.02
    assert p_rule(sure.predict(fresh), fresh) > 0.8
    sure.save(tmp_path / "sure.fagtb")
    assert FAGTBClassifier.load(tmp_path / "sure.fagtb").goal_status_ == "confirmed"


@pytest.mark.slow
def test_too_few_rows_for_a_confidence_are_told_what_would_do():
    settings = {"confidence": 0.9, "n_estimators": 60}
    with pytest.warns(FagtbWarning, match="cannot be confirmed") as caught:
        assert fit(make_grouped(1500, 0), **settings).goal_status_ != "confirmed"
    advice = re.search(r"ask for min_ratio=([\d.]+),.* about ([\d,]+) rows", str(caught[0].message))
    ratio, rows = float(advice[1]), int(advice[2].replace(",", ""))
    assert 0.7 < ratio < 0.9
    assert rows < 20_000
    assert fit(make_grouped(1500, 0), min_ratio=ratio, **settings).goal_status_ == "confirmed"
    assert fit(make_grouped(rows, 0), **settings).goal_status_ == "confirmed"


def test_rows_that_were_fitted_confirm_nothing():
    table = make_grouped(99, 0, positive_rate=0.5).assign(group=np.arange(99) % 2)
    assert fit(table, min_ratio=0.1).goal_status_ == "met"


def test_scores_no_better_than_chance_are_trivial():
    table = make_grouped(1000, 0).assign(label=np.arange(1000) % 2)
    with pytest.warns(FagtbWarning, match="no better than chance"):
        assert fit(table, n_estimators=20).goal_status_ == "trivial"


def test_confidence_needs_a_goal():
    with pytest.raises(InputError, match="confidence"):
        fit(make_grouped(200, 0), constraint=None, confidence=0.9)


def large_favoured_group(rows, seed):
    """The other group has so few good cases that parity is cheapest when few are selected."""
    rng = np.random.default_rng(seed)
    favoured, skill = rng.random(rows) < 0.5, rng.normal(0, 1, rows)
    label = rng.random(rows) < expit(np.where(favoured, 0.2 + 0.6 * skill, 2 * skill - 4))
    proxy = favoured + rng.normal(0, 0.2, rows)
    return pd.DataFrame({"skill": skill, "proxy": proxy, "group": favoured, "label": label})


@pytest.mark.filterwarnings("error:the model selects far fewer")
@pytest.mark.slow
def test_levelling_down_is_warned_of_and_the_plain_rate_prevents_it():
    table, fresh = large_favoured_group(4000, 0), large_favoured_group(20_000, 1)
    plain = fit(table, constraint=None, n_estimators=60).predict(fresh).mean()
    with pytest.warns(FagtbWarning, match="selects far fewer") as caught:
        assert fit(table, n_estimators=60).predict(fresh).mean() < 0.6 * plain
    stated = float(re.search(r"about ([\d.]+)%", str(caught[-1].message))[1]) / 100
    assert stated == pytest.approx(plain, abs=0.03)
    held = fit(table, n_estimators=60, selection_rate="plain").predict(fresh)
    assert held.mean() == pytest.approx(plain, abs=0.02)
    assert p_rule(held, fresh) > 0.8


@pytest.mark.slow
def test_a_small_group_that_the_inputs_barely_reveal_is_still_lifted():
    def sample(rows, seed):
        rng = np.random.default_rng(seed)
        small = rng.random(rows) < 0.08
        income, skill, hint = rng.normal(0, 1, (3, rows)) + np.outer([-0.7, 0, 0.3], small)
        label = rng.random(rows) < expit(1.5 * income + 1.5 * skill - 0.5)
        columns = {"income": income, "skill": skill, "hint": hint}
        return pd.DataFrame(columns | {"group": small, "label": label})

    fresh = sample(60_000, 1)
    assert p_rule(fit(sample(12_000, 0), n_estimators=80).predict(fresh), fresh) > 0.87


@pytest.mark.slow
def test_an_adversary_beside_a_goal_keeps_groups_close_at_other_cut_offs():
    table, fresh = make_grouped(12_000, 0), make_grouped(60_000, 1)

    def among_the_top(weight):
        model = fit(table, min_ratio=0.9, adversary_weight=weight, n_estimators=100)
        scores = model.predict_proba(fresh)[:, 1]
        return p_rule(scores >= np.quantile(scores, 0.95), fresh)

    assert among_the_top(1) > among_the_top(0) + 0.07
