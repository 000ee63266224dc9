"""Monitors: what they count, when they fire, and how they are managed."""

import numpy as np
import pytest

from service.log.counts import CountChanges
from service.log.query.feed import settled_marks
from service.log.rows import LogRow, append_rows
from service.monitors.evaluation import take_step
from service.platform.clock import DAY
from service.registry.store import get_model
from tests.support.decisions import counted, drawn, model_with
from tests.support.log import declare, send, stored
from tests.support.models import lending_model, lending_records, register

FAIR, UNFAIR = {"a": 0.5, "b": 0.5}, {"a": 0.2, "b": 0.6}


def only(records, *fields):
    return [{key: record[key] for key in ("prediction_id", *fields)} for record in records]


def with_outcomes(records):
    return [record | {"outcome": 1} for record in records]


def test_a_monitor_goes_from_no_data_to_ok_to_firing_to_resolved(bench):
    name = declare(bench.api)
    monitor = bench.watch(name, name="parity")
    assert (monitor["by"], monitor["threshold"], monitor["start"]) == (["sex"], 0.8, "log")
    states = [bench.look(monitor)["state"]]
    for seed, (rows, rates) in enumerate(
        [(1000, FAIR), (1500, UNFAIR), (500, UNFAIR), (4000, FAIR)]
    ):
        send(bench.api, name, "log", drawn(rows, seed, **rates))
        states.append(bench.look(monitor)["state"])
    assert states == ["no_data", "ok", "firing", "firing", "resolved"]
    assert bench.look(monitor)["rows"] == 7000
    (alert,) = bench.alerts(model=name)
    assert (alert["state"], alert["monitor"], alert["monitor_name"]) == (
        "resolved",
        monitor["id"],
        "parity",
    )
    assert alert["breaches"] == [{"lower": {"sex": "a"}, "higher": {"sex": "b"}}]
    assert 1000 < alert["rows"] <= 2500
    assert bench.api.get(f"/alerts/{alert['id']}").json() == alert
    assert bench.alerts(state="firing") == []


def test_a_new_monitor_reads_the_existing_log_unless_told_not_to(bench):
    name = model_with(bench.api, drawn(1500, **UNFAIR))
    whole, later = bench.watch(name), bench.watch(name, start="now")
    assert (bench.look(whole)["state"], bench.look(later)["state"]) == ("firing", "no_data")
    send(bench.api, name, "log", drawn(300, 1, **FAIR))
    assert (bench.look(whole)["rows"], bench.look(later)["rows"]) == (1800, 300)


def test_a_file_sorted_by_group_and_decision_is_judged_fairly_across_pieces(bench):
    fair = bench.watch(model_with(bench.api, counted(a=(1500, 3000), b=(1500, 3000))))
    unfair = bench.watch(model_with(bench.api, counted(a=(750, 3000), b=(1500, 3000))))
    assert (bench.look(fair)["state"], bench.look(unfair)["state"]) == ("ok", "firing")
    assert [alert["monitor"] for alert in bench.alerts()] == [unfair["id"]]
    assert bench.look(fair)["rows"] == 6000


def test_a_backlog_is_read_a_piece_at_a_time_in_the_order_of_the_decisions(bench):
    recent = [record | {"timestamp": "2024-06-01"} for record in drawn(3500, 1, **FAIR)]
    old = [record | {"timestamp": "2024-01-01"} for record in drawn(1000, 2, **UNFAIR)]
    name = model_with(bench.api, recent + old)
    monitor = bench.watch(name)
    with bench.platform.database.read() as connection:
        model_id = get_model(connection, name).id
    marks = settled_marks(bench.platform.database, [model_id])[model_id]
    assert take_step(bench.platform, monitor["id"], marks)
    first = bench.api.get(f"/monitors/{monitor['id']}").json()
    assert (first["rows"], first["state"], first["caught_up"]) == (1000, "firing", False)
    last = bench.look(monitor)
    assert (last["rows"], last["state"], last["caught_up"]) == (4500, "resolved", True)


def test_half_of_a_file_is_not_judged(bench, monkeypatch):
    monitor = bench.watch(model_with(bench.api, drawn(200, **FAIR)))
    with monkeypatch.context() as during:
        during.setattr("service.log.query.feed.has_bulk_write", lambda *_: True)
        assert bench.look(monitor)["rows"] == 0
    assert bench.look(monitor)["rows"] == 200


def test_late_groups_and_outcomes_count_once_when_they_arrive(bench):
    api, records = bench.api, with_outcomes(drawn(2500, **UNFAIR))
    name = model_with(api, only(records, "decision"))
    monitors = bench.watch(name), bench.watch(name, metric="equal_opportunity")

    def rows():
        return [bench.look(monitor)["rows"] for monitor in monitors]

    assert rows() == [0, 0]
    send(api, name, "outcomes", only(records[:1500], "sex"))
    assert rows() == [1500, 0]
    send(api, name, "outcomes", only(records, "outcome"))
    assert rows() == [1500, 1500]
    send(api, name, "outcomes", only(records, "sex", "outcome"))
    assert rows() == [2500, 2500]
    for change in ({"outcome": None, "sex": None}, {"outcome": 0, "sex": "b"}, {"outcome": 1}):
        send(api, name, "outcomes", [record | change for record in only(records)])
        assert rows() == [2500, 2500]
    assert [alert["state"] for alert in bench.alerts()] == ["firing", "firing"]


def test_any_mix_of_writes_and_looks_counts_each_row_once(bench, monkeypatch):
    seen = []

    def observe(test, groups, decisions, *, scores, **rest):
        seen.extend(scores.tolist())
        return []

    monkeypatch.setattr("fagtb.metrics.sequential.SequentialTest.observe", observe)
    monkeypatch.setattr("service.monitors.waiting._BLOCK_BITS", 64)
    monkeypatch.setattr("service.monitors.evaluation._PAIRED_ROWS_PER_PIECE", 0)
    monkeypatch.setattr("service.monitors.evaluation.BLOCK_ROWS", 1)
    random, name, other = np.random.default_rng(0), declare(bench.api), declare(bench.api)
    monitor, records = bench.watch(name), []
    for _ in range(25):
        for _ in range(random.integers(1, 40)):
            number, sex = len(records), random.choice(["a", "b", ""])
            day = f"2024-01-0{random.integers(1, 4)}"
            records.append({"prediction_id": number, "score": number, "sex": sex, "timestamp": day})
        send(bench.api, name, "log", [r | {"decision": 1} for r in records if "sent" not in r])
        records = [record | {"sent": True} for record in records]
        send(bench.api, other, "log", counted(a=(1, int(random.integers(1, 30)))))
        some = random.choice(len(records), 30).tolist()
        late = [{"prediction_id": n, "sex": random.choice(["a", "b", ""])} for n in some]
        send(bench.api, name, "outcomes", late)
        with monkeypatch.context() as one_piece:
            one_piece.setattr("service.monitors.runner._LONGEST_RUN_SECONDS", -1)
            bench.look(monitor)
    send(bench.api, name, "outcomes", [record | {"sex": "c"} for record in only(records)])
    bench.look(monitor)
    bench.look(monitor)
    assert sorted(seen) == list(range(len(records)))


@pytest.mark.parametrize("earlier_rows", [0, 6000])
def test_selective_outcomes_hold_an_error_rate_monitor_until_the_rest_arrive(
    site, open_bench, earlier_rows
):
    """With a long even history, only the latest batch is selective and not the whole log."""
    bench = open_bench(site)
    api, name = bench.api, declare(bench.api)
    monitor = bench.watch(name, metric="fnr_difference")
    if earlier_rows:
        send(api, name, "log", with_outcomes(drawn(earlier_rows, **FAIR)))
    records = with_outcomes(drawn(2000, 1, **FAIR))
    send(api, name, "log", only(records, "sex", "decision"))
    assert bench.look(monitor)["rows"] == earlier_rows
    # Taken as they come, these would say that group a is never wrongly refused.
    first = [record for record in records if record["sex"] == "b" or record["decision"]]
    send(api, name, "outcomes", only(first, "outcome"))
    held = bench.look(monitor)
    assert (held["state"], held["rows"]) == ("no_data", earlier_rows)
    assert "selective" in held["summary"]
    send(api, name, "outcomes", only(records, "outcome"))
    found = bench.look(monitor)
    assert (found["state"], found["rows"], bench.alerts()) == ("ok", earlier_rows + 2000, [])


def test_a_sudden_shift_in_decisions_is_not_mistaken_for_selective_outcomes(bench):
    def half_labeled(records):
        return with_outcomes(records[::2]) + records[1::2]

    name = model_with(bench.api, half_labeled(drawn(5000, a=0.7, b=0.7)))
    monitor = bench.watch(name, metric="equal_opportunity")
    assert bench.look(monitor)["state"] == "ok"
    send(bench.api, name, "log", half_labeled(drawn(900, 1, a=0.05, b=0.7)))
    assert bench.look(monitor)["state"] == "firing"


def test_a_selective_group_is_left_out_and_does_not_hide_the_others(sqlite_site, open_bench):
    bench, records = open_bench(sqlite_site), drawn(1500, c=0.5, **UNFAIR)
    hidden = [record for record in records if record["sex"] == "c" and not record["decision"]]
    labeled = with_outcomes(record for record in records if record not in hidden)
    monitor = bench.watch(model_with(bench.api, labeled + hidden), metric="equal_opportunity")
    found = bench.look(monitor)
    assert found["breaches"] == [{"lower": {"sex": "a"}, "higher": {"sex": "b"}}]
    assert "leaves out 1 of the groups" in found["summary"]


@pytest.mark.parametrize("earlier_rows", [0, 4000])
def test_a_shadow_is_not_judged_on_outcomes_that_the_live_model_selected(
    site, open_bench, earlier_rows
):
    bench, random = open_bench(site), np.random.default_rng(0)
    name = register(bench.platform, lending_model(), lending_model(trees=3))
    send(bench.api, name, "predict", lending_records(20))
    templates = [
        LogRow(*(getattr(row, field) for field in LogRow._fields))
        for row in stored(bench.platform, name)
    ]

    def log(rows, day, is_selected):
        """The two models decide independently, so the shadow's own coverage looks even."""
        logged = [
            templates[n % 20]._replace(
                prediction_id=f"{day}-{n}",
                decided_at=day * DAY,
                decision=live,
                outcome=-1 if is_selected and not live else 1,
                shadow_version=2,
                shadow_score=0.5,
                shadow_decision=shadow,
            )
            for n, (live, shadow) in enumerate(random.integers(2, size=(rows, 2)).tolist())
        ]
        with bench.platform.database.write() as connection:
            append_rows(connection, logged)
            CountChanges().add(logged).save(connection)

    monitor = bench.watch(name, role="shadow", metric="fnr_difference")
    if earlier_rows:
        log(earlier_rows, 19_000, is_selected=False)
        assert bench.look(monitor)["state"] == "ok"
    log(1000, 19_001, is_selected=True)
    found = bench.look(monitor)
    assert (found["state"], found["rows"]) == ("no_data", earlier_rows)
    assert "selective" in found["summary"]
    assert (found["overall"]["value"] is None) == (not earlier_rows)


def test_where_narrows_a_monitor(bench):
    north = [record | {"region": "north"} for record in drawn(1000, 1, **UNFAIR)]
    south = [record | {"region": "south"} for record in drawn(500, 2, **FAIR)]
    name = model_with(bench.api, north + south, segments=["region"])
    found = [bench.look(bench.watch(name, where=[f"Region:{r}"])) for r in ("north", "south")]
    assert [(each["state"], each["rows"]) for each in found] == [("firing", 1000), ("ok", 500)]


def test_version_and_role_narrow_a_monitor(bench):
    name = register(bench.platform, lending_model(), lending_model(trees=3))
    for deployment, rows in (({"live": 1}, 200), ({"live": 2, "shadow": 1}, 300)):
        bench.api.put(f"/models/{name}/deployment", json=deployment).raise_for_status()
        send(bench.api, name, "predict", lending_records(rows))
    rules = [{}, {"version": 1}, {"role": "shadow"}, {"role": "shadow", "version": 2}]
    assert [bench.look(bench.watch(name, **rule))["rows"] for rule in rules] == [500, 200, 300, 0]


def test_scores_on_their_own_scale_need_their_range(bench):
    records = [{"sex": r["sex"], "score": 400 + 400 * r["decision"]} for r in drawn(900, **UNFAIR)]
    name = declare(bench.api, positive_label=None, negative_labels=[])
    rule = {"metric": "mean_score_difference"}
    assert "only has scores" in bench.watch(name, 422)["detail"]
    early = bench.watch(name, **rule)
    send(bench.api, name, "log", records)
    assert "score_range" in bench.watch(name, 422, **rule)["detail"]
    stopped = bench.look(early)
    assert (stopped["state"], "outside score_range" in stopped["summary"]) == ("no_data", True)
    bench.change(early, score_range=[300, 850], threshold=40)
    assert bench.look(early)["state"] == "firing"


def test_a_monitor_without_new_rows_goes_stale(bench):
    monitor = bench.watch(model_with(bench.api, drawn(200, **FAIR)), stale_after_hours=1)
    assert bench.look(monitor)["state"] == "ok"
    assert bench.change(monitor, stale_after_hours=1e-12)["state"] == "no_data"


def test_changing_the_rule_starts_afresh_and_deleting_keeps_the_alerts(bench):
    name = model_with(bench.api, drawn(1000, **UNFAIR))
    monitor = bench.watch(name)
    assert bench.look(monitor)["state"] == "firing"
    assert bench.change(monitor, name="renamed", threshold=0.8)["state"] == "firing"
    assert bench.change(monitor, threshold=0.1)["rows"] == 0
    assert (bench.look(monitor)["state"], bench.look(monitor)["rows"]) == ("ok", 1000)
    bench.change(monitor, threshold=0.9)
    assert bench.change(monitor, metric="demographic_parity_difference")["threshold"] == 0.1
    assert bench.look(monitor)["state"] == "firing"
    assert bench.change(monitor, restart=True)["state"] == "no_data"
    assert bench.look(monitor)["state"] == "firing"

    assert bench.api.delete(f"/monitors/{monitor['id']}").status_code == 204
    assert bench.api.get(f"/monitors/{monitor['id']}").status_code == 404
    endings = [alert["resolution"] for alert in bench.alerts(monitor=monitor["id"])]
    assert endings == ["The monitor was deleted.", *["The monitor was changed or restarted."] * 2]
    found = {
        s: [a["ending"] for a in bench.alerts(state=s)] for s in ("firing", "resolved", "closed")
    }
    assert found == {"firing": [], "resolved": ["changed"] * 2, "closed": ["deleted"]}
    assert bench.alerts()[0]["state"] == "closed"
    bench.watch(name)
    bench.api.delete(f"/models/{name}").raise_for_status()
    assert bench.alerts() == bench.api.get("/monitors").json()["items"] == []


def test_bad_monitors_are_refused_and_lists_are_paged(sqlite_site, open_bench):
    bench = open_bench(sqlite_site, max_monitors=3)
    name = declare(bench.api)
    for rule, cause in [
        ({"treshold": 0.8}, "treshold"),
        ({"threshold": 80}, "threshold"),
        ({"metric": "accuracy"}, "metric"),
        ({"by": ["sx"]}, "did you mean 'sex'"),
        ({"where": ["region:north"]}, "region"),
        ({"version": 1}, "no version 1"),
        ({"score_range": [1, 0]}, "score_range"),
        ({"webhook": "http://127.0.0.1/hook"}, "FAGTB_WEBHOOK_ALLOWLIST"),
    ]:
        assert cause in bench.watch(name, 422, **rule)["detail"]
    bench.watch("no-such-model", 404)
    created = [bench.watch(name) for _ in range(3)]
    assert "FAGTB_MAX_MONITORS" in bench.watch(name, 413)["detail"]
    bench.change(created[0], 422, threshold=2)
    bench.change(created[0], 422, model="another")
    first = bench.api.get("/monitors", params={"model": name, "limit": 2}).json()
    rest = bench.api.get("/monitors", params={"cursor": first["next_cursor"]}).json()
    assert first["items"] + rest["items"] == created
    assert bench.api.get("/alerts", params={"modle": name}).status_code == 422
