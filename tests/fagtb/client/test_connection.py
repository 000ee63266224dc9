"""Retries, pages and errors. The transport stands for a network, or a proxy, that misbehaves."""

from email.utils import formatdate
from time import time

import httpx
import pandas as pd
import pytest

from fagtb import Client, FagtbWarning, InputError
from fagtb.client import ServiceError
from fagtb.datasets import make_lending
from tests.support.models import unique_name

EMPTY = {"items": [], "next_cursor": None}


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    asked = []
    monkeypatch.setattr("fagtb.client.connection.sleep", asked.append)
    return asked


class LosesAnswers(httpx.HTTPTransport):
    """The service carries out every POST, but only every third answer arrives."""

    posts = 0

    def handle_request(self, request):
        response = super().handle_request(request)
        self.posts += request.method == "POST"
        if request.method == "POST" and self.posts % 3:
            response.read()
            raise httpx.ReadError("connection reset")
        return response


def answering(*responses, **options):
    left = iter(responses)
    return Client(
        "http://localhost", transport=httpx.MockTransport(lambda _: next(left)), **options
    )


def test_a_lost_answer_logs_nothing_twice(url, live_model):
    name, client = unique_name(), Client(url, transport=LosesAnswers())
    answers = client.predict(live_model, make_lending(50, 0).drop(columns="approved"))
    assert set(client.predictions(live_model)["prediction_id"]) == set(answers["prediction_id"])

    client.declare(name, positive_label=1, negative_labels=[0], sensitive="sex")
    client.log(name, pd.DataFrame({"decision": [1, 1, 0], "sex": "female"}))
    assert client.fairness(name).rows == 3

    with pytest.raises(ServiceError, match="may have been carried out"):
        client.add_monitor(name)
    (monitor,) = client.monitors(name)
    client.delete_monitor(monitor.id)


def test_retry_after_is_obeyed(pauses):
    later = formatdate(time() + 40, usegmt=True)
    busy = [httpx.Response(503, headers={"Retry-After": wait}) for wait in ("7", later, "soon")]
    assert answering(*busy, httpx.Response(200, json=EMPTY)).models() == []
    assert pauses[0] == 7
    assert 7 < pauses[1] <= 40
    assert 1.5 <= pauses[2] <= 2


def test_retries_end(pauses):
    with pytest.raises(ServiceError, match="answered 502 Bad Gateway") as caught:
        answering(*[httpx.Response(502, text="<html>")] * 3, retries=2).models()
    assert (caught.value.status, len(pauses)) == (502, 2)
    with pytest.raises(ServiceError, match="429"):
        answering(httpx.Response(429, headers={"Retry-After": "3600"})).models()
    assert len(pauses) == 2


def test_another_program_at_the_address_is_named():
    with pytest.raises(ServiceError, match="not as fagtb does"):
        answering(httpx.Response(200, text="Sign in")).models()


def test_no_message_holds_a_secret():
    def refuse(request):
        raise httpx.ConnectError("refused")

    client = Client("http://ann:hunter2@localhost:1", "k3y", transport=httpx.MockTransport(refuse))
    with pytest.raises(ServiceError, match="cannot reach http://localhost:1 ") as caught:
        client.models()
    assert "hunter2" not in f"{caught.value}{client}"
    with pytest.raises(InputError, match=r"^key: it holds a character that no key has; copy it"):
        Client(key="k3y\u200b")
    with pytest.raises(InputError, match="url: expected an address"):
        Client("localhost:8000")
    with pytest.raises(InputError, match="path: expected a route"):
        client.request("GET", "http://localhost:2/models")


def test_errors_and_warnings_are_the_services(client, live_model):
    with pytest.raises(ServiceError, match="no-such-model") as caught:
        client.fairness("no-such-model")
    assert (caught.value.status, caught.value.kind) == (404, "not-found")
    assert caught.value.request_id
    with pytest.raises(ValueError, match="'height'"):
        client.fairness(live_model, by="height")
    with pytest.raises(InputError, match="not a name or an id"):
        client.predict("../keys", [{"age": 1}])
    with pytest.warns(FagtbWarning, match="ignored: 'größe'") as warned:
        client.request("GET", f"/models/{live_model}/versions/1/onnx", params={"größe": 1})
    assert [each.filename for each in warned] == [__file__]


def test_every_page_is_read(client, monkeypatch):
    names = {unique_name() for _ in range(5)}
    for name in names:
        client.declare(name, sensitive="sex")
    monkeypatch.setattr("fagtb.client.connection._PAGE_SIZE", 2)
    listed = client.models().to_frame()["name"]
    assert listed.is_unique
    assert names <= set(listed)
