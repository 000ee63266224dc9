"""Each service is played by a receiver that the test starts on loopback."""

import io
import json
import logging
import socket
import socketserver
import subprocess
import threading
from email import message_from_bytes, policy

import pytest

from fagtb.errors import InputError
from service.monitors.channels import check_channels, notify
from service.monitors.webhooks import RETRY_DELAYS
from service.platform.settings import Settings
from tests.service.monitors.test_webhooks import deliveries
from tests.support.decisions import drawn, model_with

SECRET = "Sesame0123456789"
MARKUP = "<!channel> [x](y) *z* <b>"


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    look_up = socket.getaddrinfo

    def guarded(host, *given, **named):
        assert host == "127.0.0.1"
        return look_up(host, *given, **named)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setattr(socket, "getfqdn", lambda *_: "localhost")
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def process_log(caplog):
    """What reaches the root logger, as the service's log does. `caplog` hears more than that."""
    caplog.set_level(logging.DEBUG)
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)


@pytest.fixture
def mailbox():
    messages = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    text = b"".join(iter(self.rfile.readline, b".\r\n"))
                    messages.append(message_from_bytes(text, policy=policy.default))
                self.wfile.write(b"250 ok\r\n")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server.server_address[1], messages
        server.shutdown()


def json_url(receiver):
    return f"{receiver.url.replace('http', 'json', 1)}/{SECRET}"


def firing(open_bench, site, channels, group="a", **settings):
    named = " ".join(f"{name}={url}" for name, url in channels.items())
    bench = open_bench(site, channels=named, **{"webhook_timeout_seconds": 120} | settings)
    name = model_with(bench.api, drawn(500, **{group: 0.1, "b": 0.7}))
    return bench, bench.watch(name, channels=list(channels), name=MARKUP)


def test_slack_teams_pagerduty_and_mail_hear_of_both_ends_as_text(
    sqlite_site, open_bench, open_receiver, mailbox, monkeypatch, tmp_path
):
    pem = str(tmp_path / "loopback.pem")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    names = "subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), names, "-keyout", pem, "-out", pem], check=True, capture_output=True
    )
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", pem)
    slack, pager, teams = open_receiver(), open_receiver(), open_receiver(pem)
    slack.statuses, slack.answer, pager.statuses = [200] * 2, b"ok", [202] * 2
    teams.statuses = [202] * 2
    monkeypatch.setattr("apprise.plugins.slack.NotifySlack.webhook_url", slack.url)
    monkeypatch.setattr("apprise.plugins.pagerduty.PAGERDUTY_API_LOOKUP", {"us": pager.url})
    channels = {
        "chat": f"slack://T1/B2/{SECRET}",
        "teams": f"workflows://127.0.0.1:{teams.port}/flow/{SECRET}",
        "pager": f"pagerduty://key@{SECRET}",
        "mail": f"mailto://127.0.0.1:{mailbox[0]}?from=fagtb@example.test&to=risk@example.test",
    }
    bench, monitor = firing(open_bench, sqlite_site, channels, MARKUP, public_url="https://f.test")
    bench.look(monitor)
    bench.change(monitor, threshold=0.01)
    bench.look(monitor)
    (alert,) = bench.alerts()
    assert [(d["channel"], d["status"]) for d in alert["deliveries"]] == [
        (name, "delivered") for name in channels
    ] * 2

    assert all(b"<!channel>" not in sent.body for sent in slack.requests)
    assert b"&lt;!channel&gt;" in slack.requests[0].body
    assert all(b"[x](y)" not in sent.body for sent in teams.requests)
    assert [b"Closed" in sent.body for sent in teams.requests] == [False, True]
    pages = [json.loads(sent.body) for sent in pager.requests]
    assert [(page["event_action"], page["dedup_key"]) for page in pages] == [
        ("trigger", alert["id"]),
        ("resolve", alert["id"]),
    ]
    first, second = mailbox[1]
    assert first["subject"] == f"Fairness breach: {monitor['model']}"
    assert first.get_content_type() == "text/plain"
    assert first.get_content().splitlines() == [MARKUP, alert["summary"], alert["link"]]
    assert alert["resolution"] in second.get_content()

    pager.statuses = [202]
    long = alert | {"state": "firing", "summary": "x" * 2000}
    assert notify("pager", long, bench.platform.settings) is None
    assert len(json.loads(pager.requests[-1].body)["payload"]["summary"]) <= 1024


def test_a_failure_is_shown_and_retried_and_the_address_never_is(
    site, open_bench, open_receiver, pass_time, process_log
):
    failing, sound = open_receiver(), open_receiver()
    failing.statuses = [500]
    channels = {"risk": json_url(failing), "desk": json_url(sound)}
    bench, monitor = firing(open_bench, site, channels)
    bench.look(monitor)
    assert [(d["channel"], d["status"], d["last_error"]) for d in deliveries(bench)] == [
        ("risk", "pending", "the channel answered 500"),
        ("desk", "delivered", None),
    ]
    assert bench.api.get("/channels").json() == {"channels": ["risk", "desk"], "webhooks": False}
    replies = [bench.api.get(path).text for path in ("/alerts", "/monitors", "/events", "/metrics")]
    pass_time(RETRY_DELAYS[0])
    bench.look(monitor)
    assert [d["status"] for d in deliveries(bench)] == ["delivered"] * 2
    assert [sent.path for sent in failing.requests] == [f"/hooks/{SECRET}"] * 2
    for text in (*replies, process_log.getvalue()):
        assert SECRET not in text
        assert f":{failing.port}" not in text


def test_a_silent_channel_times_out_and_outlives_the_webhook(
    sqlite_site, open_bench, receiver, pass_time
):
    settings = {"webhook_timeout_seconds": 0.3, "webhook_allowlist": receiver.url}
    bench, monitor = firing(open_bench, sqlite_site, {"risk": json_url(receiver)}, **settings)
    receiver.statuses = [None]
    bench.look(monitor)
    bench.change(monitor, webhook=None)
    (delivery,) = deliveries(bench)
    assert (delivery["status"], bool(delivery["last_error"])) == ("pending", True)
    assert "expected one of 'risk'" in bench.change(monitor, 422, channels=["rsik"])["detail"]
    assert SECRET not in bench.watch(monitor["model"], 422, channels=[json_url(receiver)])["detail"]
    assert bench.change(monitor, channels=[])["state"] == "firing"
    assert deliveries(bench)[0]["status"] == "failed"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("channels", "cause"),
    [
        (f"json://127.0.0.1/{SECRET}?a=b://c", "entry 1"),
        (f"a=json://127.0.0.1/{SECRET} a=json://127.0.0.1/{SECRET}", "entry 2"),
        (f"risk=no-such-service://{SECRET}", "the URL of 'risk'"),
    ],
)
def test_a_bad_setting_is_named_but_not_quoted(channels, cause, process_log):
    with pytest.raises(InputError, match=cause) as refusal:
        check_channels(Settings(channels=channels))
    assert SECRET not in f"{refusal.value} {process_log.getvalue()}"
