"""Each recipe, run against a real server, and what must hold beyond its own last line."""

from pathlib import Path

import pandas as pd
import pytest

from fagtb.datasets import make_lending
from tests.test_docs import RECIPES, blocks, run_shell

pytestmark = pytest.mark.filterwarnings("ignore::fagtb.FagtbWarning")


def audit_a_file(**_):
    approved = pd.read_csv("loans.csv").pivot_table("approved", "sex", aggfunc=_share_approved)
    page = Path("audit.html").read_text()
    assert all(f"{rate:.1%}" in page for rate in approved["approved"])
    assert "north" in page


def _share_approved(decisions):
    return decisions.eq("yes").mean()


def train_and_serve(job, answers, report, **_):
    assert job.deployed
    assert report["selected"] == answers["decision"].eq("yes").sum() > 0
    assert report["labeled"] == 1000
    offline = pd.read_csv("decisions.csv")
    rates = offline.groupby("sex")["decision"].agg(_share_approved)
    assert rates.min() / rates.max() > 0.8
    assert offline["reason_1"].notna().eq(offline["decision"] == "no").all()


def replace_a_model(old, new, both, **_):
    assert old.deployed
    assert not new.deployed
    assert both["p_rule_verdict"].to_dict() == {old.version: "breach", new.version: "within"}
    assert (both["labeled"] == 4000).all()
    assert "female" in Path("alternatives.html").read_text()


def monitor_a_model(alert, **_):
    assert "2025-01-28" < alert["began_at"] < "2025-02-04"


def answer_an_alert(client, causes, report, recent, new, resolved, **_):
    first = causes.to_frame().iloc[0]
    assert first["input"] == "credit_score"
    assert first["change_low"] > 0
    assert report["conditional"]["p_rule"]["verdict"] == "breach"
    regions = report.to_frame("conditional.strata")["region"]
    assert set(regions) == {"north", "south", "east", "west"}
    assert recent.rows == report.rows
    assert client.deployment("mortgages")["live"] == new.version
    assert resolved.acknowledged


def price_fairly(job, answers, before, alert, **_):
    assert job.deployed
    assert answers["decision"].isna().all()
    groups = before.to_frame().set_index("sex")
    assert groups["mean_score"].min() / groups["mean_score"].max() > 0.9
    assert groups.loc["female", "mean_error"] > 0 > groups.loc["male", "mean_error"]
    assert alert["metric"] == "mean_score_ratio"


def unknown_groups(client, job, report, **_):
    assert not {"p_female", "p_male"} & {each["name"] for each in job.card["input_schema"]}
    # The same applicants, with the group that the recipe dropped.
    truth = make_lending(6000, 1)
    decisions = pd.Series(client.pull("overdrafts").predict(truth))
    rates = decisions.groupby(truth["sex"]).agg(_share_approved)
    estimated = report.to_frame().set_index("sex")["selection_rate"]
    assert estimated[rates.index].to_numpy() == pytest.approx(rates.to_numpy(), abs=0.03)
    assert rates.min() / rates.max() > 0.8


@pytest.mark.parametrize("page", RECIPES, ids=lambda page: page.stem)
def test_the_recipe_does_what_it_says(page, shared_services, tmp_path, monkeypatch):
    monkeypatch.setenv("FAGTB_URL", shared_services("sqlite")[0].url)
    monkeypatch.delenv("FAGTB_KEY", raising=False)
    monkeypatch.chdir(tmp_path)
    names = {}
    try:
        exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), names)
        run_shell("\n".join(blocks(page, "bash")))
        globals()[page.stem.replace("-", "_")](**names)
    finally:
        if "client" in names:
            names["client"].close()
