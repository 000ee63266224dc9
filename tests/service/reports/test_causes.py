"""Causes and drift of the inputs, against the log's own rows and the reasons that were served."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter
from scipy.special import logit
from scipy.stats import ks_2samp

from fagtb.model.terms import Opaque
from service.log.query.scope import resolve_scope
from service.platform import clock
from service.registry.store import get_model
from service.reports.causes import alert_causes
from service.reports.drift import input_gauges
from service.reports.schemas import CauseReport, DriftReport
from tests.support.decisions import report
from tests.support.log import send
from tests.support.models import lending_model, lending_records, register

PAIR = [{"sex": "female"}, {"sex": "male"}]


def serve(api, name, records, **query):
    """The records with their answers, and a time that comes after them."""
    answers = send(api, name, "predict", records, params=query)["predictions"]
    return pd.DataFrame(records).join(pd.DataFrame(answers)), clock.rfc3339(clock.now())


def with_lower_credit(records):
    return [r | {"credit_score": r["credit_score"] - 50 * (r["sex"] == "female")} for r in records]


def gap_of(table, values):
    means = values.groupby(table.sex).mean()
    return means.loc["male"] - means.loc["female"]


def checked(api, name, route, **query):
    shape = CauseReport if route == "/causes" else DriftReport
    return TypeAdapter(shape).validate_python(report(api, name, route, **query), extra="forbid")


def causes_of_an_alert(platform, name, began_at):
    start = int(np.datetime64(began_at.rstrip("Z"), "us").astype(int))
    with platform.database.read() as connection:
        scope = resolve_scope(connection, get_model(connection, name))
        window, baseline = replace(scope, since=start), replace(scope, until=start)
        return alert_causes(platform, connection, window, PAIR, baseline)


def by_input(entries, field):
    return {entry["input"]: entry[field] for entry in entries}


def test_a_gap_and_its_change_are_shared_as_the_served_reasons_are(api, platform):
    name = register(platform)
    before, cut = serve(api, name, lending_records(700), explain=True)
    after, _ = serve(api, name, with_lower_credit(lending_records(700, seed=2)), explain=True)
    earlier, later = (gap_of(t, pd.DataFrame([*t.contributions])) for t in (before, after))

    found = checked(api, name, "/causes", since=cut)
    assert (found["pair"], found["unit"], found["warnings"]) == (PAIR, "log-odds", [])
    assert found["gap"] == pytest.approx(gap_of(after, logit(after.score)))
    assert by_input(found["inputs"], "contribution") == pytest.approx(later.to_dict())
    assert [*by_input(found["inputs"], "clear")][:5] == [*later.abs().nlargest(5).index]

    found = checked(api, name, "/causes", since=cut, baseline_since="2020-01-01")
    assert by_input(found["inputs"], "change") == pytest.approx((later - earlier).to_dict())
    assert found["change"] == pytest.approx((later - earlier).sum())
    assert (found["inputs"][0]["input"], found["inputs"][0]["clear"]) == ("credit_score", True)
    assert "Beyond chance: credit_score widened the gap" in found["summary"]
    assert "overlap" in report(api, name, "/causes", baseline_until=cut)["warnings"][0]

    found = checked(api, name, "/drift", since=cut, baseline_until=cut)
    women, men = (by_input(group["inputs"], "verdict") for group in found["groups"])
    assert [name for name, verdict in women.items() if verdict == "shifted"] == ["credit_score"]
    assert "shifted" not in men.values()
    assert (found["inputs"][0]["input"], found["inputs"][0]["shifted_groups"]) == (
        "credit_score",
        PAIR[:1],
    )
    exact = ks_2samp(*(t.credit_score[t.sex == "female"] for t in (before, after))).statistic
    assert exact - 0.03 < found["groups"][0]["inputs"][0]["value"] <= exact + 1e-9

    changed, standing = (causes_of_an_alert(platform, name, at) for at in (cut, "2020-01-01"))
    assert (changed[0]["input"], "change" in changed[0]) == ("credit_score", True)
    assert (standing[0]["input"], "change" in standing[0]) == ("income", False)


def test_the_parts_sum_to_the_whole_over_versions_with_other_inputs(api, platform):
    name = register(platform, lending_model(), lending_model(trees=3, exclude=("income",)))
    records = lending_records(600)
    api.put(f"/models/{name}/deployment", json={"live": 1, "shadow": 2}).raise_for_status()
    first, cut = serve(api, name, [r for r in records if r["sex"] == "male"] + records[:100])
    api.put(f"/models/{name}/deployment", json={"live": 2, "shadow": 1}).raise_for_status()
    both = pd.concat([first, serve(api, name, records)[0]], ignore_index=True)

    found = checked(api, name, "/causes")
    parts = by_input(found["inputs"], "contribution")
    assert abs(found["gap"]) == pytest.approx(abs(gap_of(both, logit(both.score))))
    assert sum(parts.values()) == pytest.approx(found["gap"])
    assert {"(version)", "income"} < parts.keys()
    assert "versions 1, 2" in found["warnings"][0]

    shadow = report(api, name, "/causes", role="shadow", until=cut)
    again = serve(api, name, first[[*records[0]]].replace(np.nan, None).to_dict("records"))[0]
    assert abs(shadow["gap"]) == pytest.approx(abs(gap_of(again, logit(again.score))))
    refusal = report(api, name, "/causes", 409, role="shadow", since=cut)
    assert "version 1: it has inputs that the serving version lacks" in refusal["detail"]


def test_what_cannot_be_explained_says_why(site, open_bench):
    bench = open_bench(site, log_features=False)
    api, name = bench.api, register(bench.platform)
    assert "fewer than two groups" in checked(api, name, "/causes")["summary"]
    _, cut = serve(api, name, lending_records(100))
    assert "FAGTB_LOG_FEATURES" in report(api, name, "/causes", 409)["detail"]

    api = open_bench(site).api
    serve(api, name, lending_records(300))
    found = checked(api, name, "/causes")
    assert found["warnings"][0].startswith("25.0% of the rows of the window are left out")
    found = checked(api, name, "/causes", since=cut, baseline_until="2020-01-01")
    assert (found["gap"], "the baseline window needs 10 rows" in found["summary"]) == (None, True)
    found = checked(api, name, "/drift", since=cut, baseline_until=cut)
    assert {each["verdict"] for each in found["inputs"]} == {"undefined"}
    assert "100 rows of the baseline window" in found["warnings"][0]
    late = {"baseline_since": "2021-01-01", "baseline_until": "2020-01-01"}
    assert "later than baseline_until" in report(api, name, "/drift", 422, **late)["detail"]


@pytest.mark.parametrize("look_up_cost", [0, 1000])
def test_a_sample_keeps_a_rare_group_and_the_mix_of_all_rows(bench, monkeypatch, look_up_cost):
    monkeypatch.setattr("service.log.query.sample._LOOK_UP_COST", look_up_cost)
    monkeypatch.setattr("service.reports.causes._ROWS_PER_GROUP", 300)
    monkeypatch.setattr("service.reports.drift._ROWS_PER_GROUP", 300)
    api, name = bench.api, register(bench.platform)
    records = lending_records(4000)
    records = [r for n, r in enumerate(records) if r["sex"] == "male" or n < 400]
    before, cut = serve(api, name, records)
    serve(api, name, [r | {"income": None} if r["sex"] == "female" else r for r in records])

    found = checked(api, name, "/causes", until=cut)
    women, explained = (before.sex == "female").sum(), found["window"]["explained"]
    assert explained == [women, pytest.approx(300, abs=50)]
    assert found["interval"][0] < gap_of(before, logit(before.score)) < found["interval"][1]
    assert f"a sample of {sum(explained)} of the {len(records):,} rows" in found["warnings"][0]

    income = checked(api, name, "/drift", since=cut, baseline_until=cut)["inputs"][0]
    assert (income["input"], income["verdict"]) == ("income", "shifted")
    assert income["missing"] == {"before": 0, "after": pytest.approx(women / len(records), 0.15)}


def test_inputs_are_compared_with_the_training_rows_where_the_card_has_them(api, platform):
    trained = lending_model()
    card = {field: value for field, value in trained.card.items() if field != "input_reference"}
    name, older = register(platform), register(platform, replace(trained, card=card))
    records = with_lower_credit(lending_records(1000))
    records = [r | {"region": "abroad"} if n % 10 == 0 else r for n, r in enumerate(records)]
    serve(api, name, records)
    serve(api, older, records[:50])

    found = checked(api, name, "/drift")
    shifted = {each["input"]: each for each in found["inputs"] if each["verdict"] == "shifted"}
    assert (found["baseline"], [*shifted]) == ("training", ["credit_score", "region"])
    assert shifted["credit_score"]["shifted_groups"] == PAIR[:1]
    assert shifted["region"]["unseen"] == {"before": 0, "after": pytest.approx(0.1)}
    with platform.database.read() as connection:
        gauges = input_gauges(connection, resolve_scope(connection, get_model(connection, name)))
    assert ("credit_score", PAIR[0], found["groups"][0]["inputs"][0]["value"], True) in gauges

    found = checked(api, older, "/drift")
    assert (found["inputs"], "baseline_since" in found["warnings"][0]) == ([], True)


def test_a_version_without_reasons_names_the_inputs_that_shifted(api, platform):
    name = register(platform, replace(lending_model(), terms=Opaque()))
    _, cut = serve(api, name, lending_records(600))
    serve(api, name, with_lower_credit(lending_records(600, seed=2)))
    assert "version 1: this model has no reasons" in report(api, name, "/causes", 409)["detail"]
    (cause,) = causes_of_an_alert(platform, name, cut)
    assert cause["summary"].startswith("For female, credit_score was under")
