import pytest

from fagtb.datasets import make_lending
from fagtb.model.archive import read_model
from tests.service.cli.test_train_and_predict import ROLES, SMALL, run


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
