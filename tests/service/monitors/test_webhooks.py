"""Deliveries go to a receiver that the test starts; refusals involve no connection at all."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from functools import partial
from pathlib import Path

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from fagtb.errors import InputError
from service.monitors.addresses import check_webhook
from service.monitors.runner import evaluate_monitors, run_monitoring
from service.monitors.schemas import CAUSES_PENDING, AlertEvent
from service.monitors.signatures import new_secret
from service.monitors.webhooks import RETRY_DELAYS, send_due_webhooks
from service.platform import clock
from service.platform.settings import Settings
from tests.support.decisions import drawn, model_with
from tests.support.log import send
from tests.support.processes import wait_for

ALLOWED = "https://hooks.example.test/team, pager.example.test  relay.example.test:8080,[::1]:9"


@pytest.fixture
def no_network(monkeypatch):
    def refuse(*given, **named):
        pytest.fail("a connection or a look-up was attempted")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


def firing_monitor(open_bench, site, receiver, timeout=120):
    bench = open_bench(site, webhook_allowlist=receiver.url, webhook_timeout_seconds=timeout)
    name = model_with(bench.api, drawn(1000, a=0.2, b=0.6))
    return bench, bench.watch(name, webhook=f"{receiver.url}/fairness")


def deliveries(bench):
    return [delivery for alert in bench.alerts() for delivery in alert["deliveries"]]


@pytest.mark.usefixtures("no_network")
def test_only_listed_addresses_are_allowed():
    settings = Settings(webhook_allowlist=ALLOWED)
    for url in [
        "https://hooks.example.test/team",
        "HTTPS://Hooks.Example.test:443/team/a?token=x",
        "http://pager.example.test/anything",
        "https://pager.example.test",
        "http://relay.example.test:8080/",
        "http://[::1]:9/x",
    ]:
        check_webhook(url, settings)
        with pytest.raises(InputError, match="until the operator sets"):
            check_webhook(url, Settings())
    for url in [
        "http://hooks.example.test/team",
        "https://hooks.example.test/",
        "https://hooks.example.test/team-two",
        "https://hooks.example.test:8443/team",
        "https://hooks.example.test/team/../admin",
        "https://hooks.example.test/team/%2E%2e/admin",
        "https://hooks.example.test/team/..;/admin",
        "https://hooks.example.test/team/..\\admin",
        "https://pager.example.test.other.test/",
        "https://otherpager.example.test/",
        "https://pager.example.test@other.test/",
        "https://pager.example.test:443@other.test/",
        "https://user@pager.example.test/",
        "https://other.test\\@pager.example.test/",
        "https://other.test#@pager.example.test/",
        "https://other.test?pager.example.test",
        "https://pager.example.test\n",
        "https://pаger.example.test/",
        "https://pager.example.test:0/",
        "http://relay.example.test/",
        "ftp://pager.example.test/",
        "pager.example.test",
        "",
    ]:
        with pytest.raises(InputError, match="webhook"):
            check_webhook(url, settings)


def test_firing_and_resolving_are_signed_and_sent_in_order(site, open_bench, receiver, pass_time):
    bench, monitor = firing_monitor(open_bench, site, receiver)
    pass_time(1)
    send(bench.api, monitor["model"], "log", drawn(4000, 1, a=0.5, b=0.5))
    receiver.statuses = [500]
    assert bench.look(monitor)["webhook_secret"] is None
    assert [each["status"] for each in deliveries(bench)] == ["pending", "pending"]
    pass_time(RETRY_DELAYS[0])
    bench.look(monitor)

    verify = Webhook(monitor["webhook_secret"]).verify
    events = [verify(request.body, dict(request.headers)) for request in receiver.requests]
    assert [event["type"] for event in events] == ["alert.firing", "alert.firing", "alert.resolved"]
    first, second = (delivery["id"] for delivery in deliveries(bench))
    assert [each.headers["webhook-id"] for each in receiver.requests] == [first, first, second]
    # It ended in the step that raised it, before its causes were sought.
    stored = bench.alerts()[0] | {"causes_reason": CAUSES_PENDING}
    assert AlertEvent(**events[2]["data"]) == AlertEvent(**stored)
    with pytest.raises(WebhookVerificationError):
        Webhook(new_secret()).verify(receiver.requests[0].body, dict(receiver.requests[0].headers))
    assert "/fairness" not in bench.api.get("/events").raise_for_status().text


def test_the_manuals_check_accepts_only_what_was_sent(sqlite_site, open_bench, receiver):
    bench, monitor = firing_monitor(open_bench, sqlite_site, receiver)
    bench.look(monitor)
    manual, names = (Path(__file__).parents[3] / "docs" / "monitoring.md").read_text(), {}
    exec(manual.split("```python")[1].split("```")[0], names)
    check = partial(names["is_authentic"], monitor["webhook_secret"], receiver.requests[0].headers)
    assert check(receiver.requests[0].body)
    assert not check(receiver.requests[0].body + b" ")


def test_retries_back_off_and_end_and_never_follow_a_redirect(
    sqlite_site, open_bench, receiver, pass_time
):
    bench, monitor = firing_monitor(open_bench, sqlite_site, receiver)
    receiver.statuses = [307] * 20
    bench.look(monitor)
    for attempts, delay in enumerate(RETRY_DELAYS, 1):
        pass_time(delay - 0.5)
        bench.look(monitor)
        assert len(receiver.requests) == attempts
        pass_time(0.5)
        bench.look(monitor)
    (delivery,) = deliveries(bench)
    assert (delivery["status"], delivery["last_error"]) == ("failed", "the receiver answered 307")
    assert [request.path for request in receiver.requests] == ["/hooks/fairness"] * 10


def test_proxy_variables_are_ignored(sqlite_site, open_bench, receiver, monkeypatch):
    # The receiver stands in for the proxy too: a proxy would be sent the whole URL as the path.
    monkeypatch.setenv("http_proxy", receiver.url.removesuffix("/hooks"))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    bench, monitor = firing_monitor(open_bench, sqlite_site, receiver)
    bench.look(monitor)
    assert [request.path for request in receiver.requests] == ["/hooks/fairness"]


def test_a_silent_receiver_times_out(sqlite_site, open_bench, receiver, pass_time):
    bench, monitor = firing_monitor(open_bench, sqlite_site, receiver, timeout=0.3)
    receiver.statuses = [None]
    assert bench.look(monitor)["state"] == "firing"
    (delivery,) = deliveries(bench)
    assert (delivery["status"], delivery["last_error"]) == (
        "pending",
        "no answer within 0.3 seconds",
    )


def test_the_allow_list_is_checked_again_at_sending(
    sqlite_site, open_bench, receiver, no_network, pass_time
):
    bench, monitor = firing_monitor(open_bench, sqlite_site, receiver)
    bench.change(monitor, 422, webhook=f"{receiver.url}-other")
    run_monitoring(sqlite_site.platform())
    assert "FAGTB_WEBHOOK_ALLOWLIST" in deliveries(bench)[0]["last_error"]
    assert receiver.requests == []


def test_a_new_address_has_a_new_secret_and_takes_over_the_retries(
    sqlite_site, open_bench, receiver, pass_time
):
    bench, monitor = firing_monitor(open_bench, sqlite_site, receiver)
    receiver.statuses = [404, 204, 500]
    bench.look(monitor)
    secret = bench.change(monitor, webhook=f"{receiver.url}/right")["webhook_secret"]
    assert secret != monitor["webhook_secret"]
    pass_time(RETRY_DELAYS[0])
    bench.look(monitor)
    request = receiver.requests[1]
    assert request.path == "/hooks/right"
    assert Webhook(secret).verify(request.body, dict(request.headers))["type"] == "alert.firing"
    bench.change(monitor, threshold=0.1)
    bench.look(monitor)
    bench.change(monitor, webhook=None)
    assert [delivery["status"] for delivery in deliveries(bench)] == ["delivered", "failed"]


def test_410_stops_a_webhook_until_it_is_set_again(site, open_bench, receiver, pass_time):
    bench, monitor = firing_monitor(open_bench, site, receiver)
    receiver.statuses = [410]
    assert "410" in bench.look(monitor)["warnings"][0]
    bench.change(monitor, restart=True)
    pass_time(86_400)
    bench.look(monitor)
    assert [(d["status"], "410" in d["last_error"]) for d in deliveries(bench)] == [
        ("failed", True)
    ] * 3
    assert len(receiver.requests) == 1
    assert bench.change(monitor, webhook=monitor["webhook"])["warnings"] == []
    bench.change(monitor, threshold=0.1)
    bench.look(monitor)
    assert len(receiver.requests) == 2


def test_a_receiver_that_asks_for_a_pause_gets_it(sqlite_site, open_bench, receiver, pass_time):
    bench, monitor = firing_monitor(open_bench, sqlite_site, receiver)
    bench.look(monitor)
    for status, asked, seconds in [
        (429, "90", 90),
        (503, lambda: formatdate(clock.now() // clock.SECOND + 600, usegmt=True), 600),
        (429, None, 30),
        (502, "soon", 30),
        (429, "9" * 400, 86_400),
    ]:
        receiver.requests.clear()
        receiver.statuses = [status]
        receiver.headers = {"Retry-After": asked() if callable(asked) else asked} if asked else {}
        bench.look(bench.watch(monitor["model"], webhook=monitor["webhook"]))
        # Another monitor's alert for the same address waits too.
        other = bench.watch(monitor["model"], webhook=monitor["webhook"])
        pass_time(seconds - 2)
        bench.look(other)
        assert len(receiver.requests) == 1
        pass_time(2)
        bench.look(other)
        assert len(receiver.requests) == 3


def test_a_receiver_may_take_longer_than_a_connection_may(sqlite_site, open_bench, receiver):
    bench = open_bench(sqlite_site, webhook_allowlist=receiver.url)
    name = model_with(bench.api, drawn(1000, a=0.2, b=0.6))
    bench.watch(name, webhook=f"{receiver.url}/slow")
    evaluate_monitors(bench.platform)
    threading.Timer(6, receiver.release.set).start()
    send_due_webhooks(bench.platform)
    assert [(d["status"], d["attempts"]) for d in deliveries(bench)] == [("delivered", 1)]


def test_a_slow_receiver_holds_up_no_other(sqlite_site, open_bench, receiver):
    bench = open_bench(sqlite_site, webhook_allowlist=receiver.url, webhook_timeout_seconds=600)
    name = model_with(bench.api, drawn(300, a=0.05, b=0.95))
    for _ in range(35):
        bench.watch(name, webhook=f"{receiver.url}/slow")
    evaluate_monitors(bench.platform)
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send_due_webhooks, bench.platform)
        try:
            wait_for(lambda: receiver.requests)
            bench.watch(name, webhook=f"{receiver.url}/quick")
            evaluate_monitors(bench.platform)
            wait_for(lambda: deliveries(bench)[0]["status"] == "delivered")
        finally:
            receiver.release.set()
        sending.result()
    assert [(d["status"], d["attempts"]) for d in deliveries(bench)] == [("delivered", 1)] * 36
