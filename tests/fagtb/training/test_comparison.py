import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_ratio
from scipy.special import expit
from sklearn.metrics import precision_score, roc_auc_score

from fagtb import InputError
from fagtb.datasets import make_lending
from fagtb.training.pipeline import Baseline, train_model
from fagtb.training.spec import TrainingSpec
from tests.fagtb.training.test_pipeline import JOB, PLAIN, SMALL, scores_of

pytestmark = pytest.mark.slow


def make_towns(rows, seed):
    """Group b has less `merit`, and lives in `town` east. `luck` counts, and `noise` does not."""
    random = np.random.default_rng(seed)
    is_b = random.random(rows) < 0.5
    merit, luck, noise = random.normal(size=(3, rows)) - [[1.2], [0], [0]] * is_b
    town = np.where(is_b ^ (random.random(rows) < 0.1), "east", "west")
    approved = np.where(random.random(rows) < expit(1 + 2 * merit + luck), "yes", "no")
    inputs = {"merit": merit, "luck": luck, "noise": noise, "town": town}
    return pd.DataFrame(inputs | {"sex": np.where(is_b, "b", "a"), "approved": approved})


TOWNS, NEW = make_towns(3000, 0), make_towns(4000, 1)


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def train(table=TOWNS, test=NEW, baseline=None, **job):
        table.to_parquet(folder / "table")
        test.to_parquet(folder / "test")
        spec = TrainingSpec(**JOB | job)
        return train_model(folder / "table", spec, test_path=folder / "test", baseline=baseline)

    return train


@pytest.fixture(scope="module")
def plain(train):
    return train(params=PLAIN)


@pytest.fixture(scope="module")
def fair(train):
    return train(params=SMALL, payoffs={"true_positive": 1, "false_positive": -5})


def test_the_figures_are_those_of_the_two_graphs_on_the_same_rows(plain, fair):
    rows = NEW.assign(good=NEW["approved"] == "yes", score=scores_of(fair, NEW))
    rows = rows.assign(before=scores_of(plain, NEW) >= 0.5, after=rows["score"] >= 0.5)
    evaluation, changes = fair.card["evaluation"], fair.card["changes"]
    assert (changes["baseline"], plain.card["changes"]) == ("plain", None)

    by_group = zip(rows.groupby("sex"), changes["groups"], evaluation["groups"], strict=True)
    for (name, own), change, figures in by_group:
        assert change["group"] == figures["group"] == {"sex": name}
        assert [change[key] for key in ("before", "after", "gained", "lost")] == pytest.approx(
            [
                *own[["before", "after"]].mean(),
                *((own.after > own.before).sum(), (own.after < own.before).sum()),
            ]
        )
        assert figures["performance"]["auc"]["value"] == pytest.approx(
            roc_auc_score(own.good, own.score)
        )
    [west] = [entry for entry in changes["segments"] if entry["where"] == "town is west"]
    own = rows[rows["town"] == "west"]
    assert [west["rows"], west["before"], west["after"]] == pytest.approx(
        [len(own), own.before.mean(), own.after.mean()]
    )
    payoffs = [np.mean(rows[when] * np.where(rows.good, 1, -5)) for when in ("before", "after")]
    assert fair.card["fairness_cost"]["paired"]["payoff"]["value"] == pytest.approx(
        np.diff(payoffs)[0]
    )

    assert len(evaluation["by_cut_off"]) == 12
    for entry in evaluation["by_cut_off"]:
        selected = rows.score >= entry["threshold"]
        ratio = demographic_parity_ratio(rows.good, selected, sensitive_features=rows.sex)
        assert [
            entry["selection_rate"],
            entry["p_rule"]["value"],
            entry["precision"]["value"],
        ] == pytest.approx([selected.mean(), ratio, precision_score(rows.good, selected)])


def test_a_mend_through_a_proxy_is_said_in_words(fair):
    changes, said = fair.card["changes"], "\n".join(fair.card["warnings"])
    assert changes["drivers"][0]["input"] == "town"
    assert sum(driver["share"] for driver in changes["drivers"]) == pytest.approx(1)
    assert changes["group_reliance"] > 0.7
    for words in ("AUC falls", "precision falls", "% for a", "rests on proxies", "is from 'town'"):
        assert words in said


def test_a_change_that_has_nothing_to_do_with_the_groups_is_no_proxy(train, plain):
    card = train(params=PLAIN, exclude=["luck"], baseline=Baseline(1, plain)).card
    assert (card["changes"]["baseline"], card["changes"]["drivers"][0]["input"]) == (1, "luck")
    assert card["changes"]["group_reliance"] < 0.25
    assert any(
        "against version 1" in text and "where luck is at" in text for text in card["warnings"]
    )
    assert not any("proxies" in text for text in card["warnings"])


def test_a_cheap_mend_raises_no_warning(train):
    tables = make_lending(4000, random_state=0), make_lending(4000, random_state=1)
    card = train(*tables, params=SMALL | {"min_ratio": 0.8}).card
    assert card["fairness_cost"]["difference"]["p_rule"] > 0.1
    assert card["warnings"] == []


def test_selecting_far_fewer_is_warned_of(train, plain):
    card = train(params=PLAIN | {"threshold": 0.8}, baseline=Baseline("plain", plain)).card
    assert card["warnings"][0].startswith("levelling down: the model selects far fewer")
    assert f"against {np.mean(scores_of(plain, NEW) >= 0.5):.1%}" in card["warnings"][0]


def test_a_goal_that_holds_only_at_its_cut_off_is_warned_of(train):
    card = train(params=SMALL | {"threshold": 0.05, "min_ratio": 0.7}, exclude=["town"]).card
    assert card["evaluation"]["goal_status"] in ("met", "confirmed")
    assert any("holds only near this cut-off" in text for text in card["warnings"])


def test_a_baseline_that_does_not_fit_the_rows_is_refused(train, plain):
    with pytest.raises(InputError, match="baseline: column 'luck'"):
        train(TOWNS.drop(columns="luck"), baseline=Baseline(1, plain))
    with pytest.raises(InputError, match="baseline: its positive label is 'yes'"):
        train(positive_label="no", baseline=Baseline(1, plain))
