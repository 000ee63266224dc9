"""Monitors with several workers and writers at once."""

import threading
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import event

from service.log.rows import LogRow, append_rows
from service.monitors import evaluation, webhooks
from service.monitors.runner import evaluate_monitors
from tests.support.decisions import drawn, model_with
from tests.support.log import declare, send, stored
from tests.support.processes import wait_for


def test_the_worker_raises_an_alert_by_itself(api):
    name = model_with(api, drawn(1000, a=0.2, b=0.6))
    api.post("/monitors", json={"model": name}).raise_for_status()
    (alert,) = wait_for(lambda: api.get("/alerts", params={"model": name}).json()["items"])
    assert (alert["state"], alert["overall"]["verdict"]) == ("firing", "breach")


def test_workers_that_take_the_same_step_store_and_send_one_alert(
    site, open_bench, receiver, monkeypatch
):
    settings = {"webhook_allowlist": receiver.url, "webhook_timeout_seconds": 120}
    bench = open_bench(site, **settings)
    monitor = bench.watch(model_with(bench.api, drawn(1000, a=0.2, b=0.6)), webhook=receiver.url)
    workers = [site.platform(**settings) for _ in range(3)]
    barrier = threading.Barrier(len(workers), timeout=120)

    def in_step(owner, name):
        """No worker goes on from this reading until all have made it."""
        read = getattr(owner, name)

        def read_together(*given):
            found = read(*given)
            barrier.wait()
            monkeypatch.setattr(owner, name, read)
            return found

        monkeypatch.setattr(owner, name, read_together)

    in_step(evaluation._Step, "run")
    in_step(webhooks, "_due")
    with ThreadPoolExecutor(len(workers)) as pool:
        list(pool.map(evaluate_monitors, workers))
        list(pool.map(webhooks.send_due_webhooks, workers))
    (alert,) = bench.alerts()
    assert [(each["status"], each["attempts"]) for each in alert["deliveries"]] == [
        ("delivered", 1)
    ]
    assert len(receiver.requests) == 1
    assert bench.api.get(f"/monitors/{monitor['id']}").json()["rows"] == 1000


def test_rows_that_commit_after_higher_numbers_are_not_missed(
    postgres_site, open_bench, monkeypatch
):
    monkeypatch.setattr("service.log.query.feed._PATIENCE_SECONDS", 0.1)
    bench = open_bench(postgres_site)
    name = model_with(bench.api, drawn(200, a=0.5, b=0.5))
    monitor = bench.watch(name)
    assert bench.look(monitor)["rows"] == 200
    copies = [
        LogRow(*(getattr(row, field) for field in LogRow._fields))._replace(prediction_id=str(n))
        for n, row in enumerate(stored(bench.platform, name))
    ]
    with bench.platform.database.write() as slow:
        append_rows(slow, copies)
        send(bench.api, name, "log", drawn(300, 1, a=0.5, b=0.5))
        assert bench.look(monitor)["rows"] == 200
    assert bench.look(monitor)["rows"] == 700


def test_one_failing_monitor_does_not_stop_the_others(sqlite_site, open_bench, monkeypatch):
    bench = open_bench(sqlite_site)
    name = model_with(bench.api, drawn(200, a=0.5, b=0.5))
    broken, sound = bench.watch(name), bench.watch(name)

    def take_step(platform, monitor_id, *rest):
        assert monitor_id != broken["id"]
        return evaluation.take_step(platform, monitor_id, *rest)

    monkeypatch.setattr("service.monitors.runner.take_step", take_step)
    assert (bench.look(sound)["rows"], bench.look(broken)["checked_at"]) == (200, None)


def test_another_models_traffic_costs_the_same_for_any_number_of_monitors(bench):
    busy, statements, costs = declare(bench.api), [], []
    engine = bench.platform.database.engine
    event.listen(engine, "before_cursor_execute", lambda *given: statements.append(given[2]))
    labeled = [r | {"outcome": 1} if r["decision"] else r for r in drawn(200, a=0.5, b=0.5)]
    for models in (1, 4):
        for _ in range(models):
            name = model_with(bench.api, labeled)
            running, waiting = bench.watch(name), bench.watch(name, metric="fnr_difference")
        before = bench.look(waiting)
        assert before["waiting_since"]
        send(bench.api, busy, "log", drawn(1500, models, a=0.5, b=0.5))
        statements.clear()
        evaluate_monitors(bench.platform)
        costs.append(len(statements))
    assert 0 < costs[0] == costs[1] < 12
    assert bench.look(waiting)["checked_at"] > before["checked_at"]
    send(bench.api, name, "log", drawn(100, 1, a=0.5, b=0.5))
    assert bench.look(running)["rows"] == 300
