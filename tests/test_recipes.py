"""The pages whose examples need a server, run against a real one, and what each must end with."""

import pandas as pd
import pytest

from fagtb.datasets import make_lending
from tests.test_docs import SERVED_PAGES, blocks

pytestmark = pytest.mark.filterwarnings("ignore::fagtb.FagtbWarning")


def client(job, answers, report, **_):
    assert job.deployed
    assert report["selected"] == answers["decision"].eq("yes").sum() > 0


def replace_a_model(client, old, new, both, **_):
    assert old.deployed
    assert not new.deployed
    assert both["p_rule_verdict"].to_dict() == {old.version: "breach", new.version: "within"}
    assert (both["labeled"] == 4000).all()
    assert client.deployment("loans")["live"] == new.version


def monitor_a_model(alert, months, drift, **_):
    assert "2025-01-28" < alert["began_at"] < "2025-02-04"
    assert months["p_rule_verdict"].tolist() == ["within", "breach"]
    assert drift["inputs"][0]["input"] == "credit_score"


def answer_an_alert(client, alert, causes, report, recent, new, resolved, **_):
    assert causes["input"][0] == "credit_score"
    assert causes["change_low"][0] > 0
    assert report["conditional"]["p_rule"]["verdict"] == "breach"
    assert set(report.to_frame("conditional.strata")["region"]) == {
        "north",
        "south",
        "east",
        "west",
    }
    assert recent.rows == report.rows
    assert client.deployment("mortgages")["live"] == new.version
    assert (resolved.id, resolved.acknowledged) == (alert.id, True)


def price_fairly(job, answers, before, alert, causes, **_):
    assert job.deployed
    assert answers["decision"].isna().all()
    groups = before.to_frame().set_index("sex")
    assert groups["mean_score"].min() / groups["mean_score"].max() > 0.9
    assert groups.loc["female", "mean_error"] > 0 > groups.loc["male", "mean_error"]
    assert alert["metric"] == "mean_score_ratio"
    assert causes["inputs"][0]["input"] == "penalty_points"


def unknown_groups(client, job, report, alert, **_):
    assert not {"p_female", "p_male"} & {each["name"] for each in job.card["input_schema"]}
    assert alert["breaches"][0]["lower"] == {"sex": "female"}
    # The same applicants, with the group that the recipe dropped.
    truth = make_lending(6000, 1)
    rates = (client.pull("overdrafts").predict(truth) == "yes") * 1.0
    rates = pd.Series(rates).groupby(truth["sex"]).mean()
    estimated = report.to_frame().set_index("sex")["selection_rate"]
    assert estimated[rates.index].to_numpy() == pytest.approx(rates.to_numpy(), abs=0.03)
    assert rates.min() / rates.max() > 0.8


@pytest.mark.parametrize("page", SERVED_PAGES, ids=lambda page: page.stem)
def test_the_page_does_what_it_says(page, shared_services, tmp_path, monkeypatch):
    monkeypatch.setenv("FAGTB_URL", shared_services("sqlite")[0].url)
    monkeypatch.delenv("FAGTB_KEY", raising=False)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), names)
    with names["client"]:
        globals()[page.stem.replace("-", "_")](**names)
