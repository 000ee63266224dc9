import numpy as np
import pandas as pd
import pytest

from fagtb import InputError, load_model
from fagtb.datasets import make_lending, make_pricing
from fagtb.model.archive import read_model
from tests.service.cli.test_train_and_predict import ROLES, SMALL, run
from tests.support.models import with_probabilities


@pytest.mark.slow
def test_like_repeats_merging_and_skipping_and_a_trivial_model_is_not_written(tmp_path):
    table = make_lending(1000, random_state=0)
    table.loc[:9, "approved"], table.loc[10:19, "sex"] = None, "x, y"
    table.to_csv(file := tmp_path / "loans.csv", index=False)
    flags = ["--merge", 'sex:female="x, y"', "--skip-unlabeled", "--no-baseline"]
    first = run("train", file, *ROLES, *SMALL, *flags, "-o", tmp_path / "first")
    card = read_model(tmp_path / "first").card
    assert (len(card["evaluation"]["groups"]), card["unlabeled_rows"]) == (2, 10)
    assert f"Goal status: {card['evaluation']['goal_status']}" in first.stdout

    again = [
        "train",
        file,
        "--like",
        tmp_path / "first",
        "--no-baseline",
        "-o",
        tmp_path / "second",
    ]
    trivial = [*again, "--constraint", "none", "--param", "threshold=0.999"]
    assert "is trivial" in run(*trivial, "--unless-missed", status=1).stderr
    assert not (tmp_path / "second").exists()
    run(*trivial, "--fail-on-breach", status=1)
    run(*again)
    assert read_model(tmp_path / "second").card == card
    compared = run(
        *again, "--compare-with", tmp_path / "first", "--payoff", "true_positive=2"
    ).stdout
    assert all(text in compared for text in ("against first", "Payoff", "0.0% of decisions differ"))
    assert "--label" in run("train", file, "-o", tmp_path / "third", status=2).stderr


@pytest.mark.slow
def test_a_price_is_trained_and_predicted_for_groups_known_as_probabilities(tmp_path):
    table = with_probabilities(make_pricing(1500, random_state=0))
    table = table.drop(columns=["sex", "exposure", "claims", "claim_cost"])
    table.to_csv(file := tmp_path / "policies.csv", index=False)
    model, scored = tmp_path / "model.fagtb", tmp_path / "scored.csv"
    groups = ["--probability", "female=p_female", "--probability", "male=p_male"]
    flags = ["--label", "premium", "--lower-is-better", *groups, "--area", "region", *SMALL]

    trained = run("train", file, *flags, "-o", model).stdout
    predicted = run("predict", model, file, "-o", scored).stdout

    for text in (trained, predicted):
        assert "linear estimates within 4 areas" in " ".join(text.split())
        assert "Mean error" in text
        assert not any(word in text.lower() for word in ("select", "decision", "cut-off"))
    loaded = load_model(model)
    inputs = {feature["name"] for feature in loaded.card["input_schema"]}
    assert inputs == set(table) - {"premium", "p_female", "p_male"}
    assert np.allclose(pd.read_csv(scored)["score"], loaded.score(table))
    table.assign(p_male=1).to_csv(file, index=False)
    with pytest.raises(InputError, match="must sum to 1"):
        run("train", file, *flags, "-o", model)
