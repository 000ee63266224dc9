"""Each row keeps its own negative label."""

import pytest
from sqlalchemy import update

from service.log.tables import predictions
from tests.support.log import assert_counts_match_rows, declare, erase, logged, send, stored

RECORDS = [
    {"prediction_id": "a", "decision": "Decline", "outcome": "refer", "sex": "F"},
    {"prediction_id": "b", "decision": "refer", "outcome": "decline", "sex": "F"},
    {"prediction_id": "c", "decision": "approve", "sex": "F"},
]
LABELS = [("decline", "refer"), ("refer", "decline"), ("approve", None)]


def new_model(api):
    return declare(api, positive_label="approve", negative_labels=["refer", "decline"])


@pytest.fixture
def name(api):
    name = new_model(api)
    send(api, name, "log", RECORDS)
    return name


def labels(api, name, **query):
    return [(row["decision"], row["outcome"]) for row in logged(api, name, **query)]


def test_labels_are_read_back_filtered_and_exported_as_logged(api, platform, name):
    erase(api, name, ["b"], "groups")
    assert labels(api, name) == LABELS
    assert labels(api, name, decision="decline") == labels(api, name, outcome="refer") == LABELS[:1]
    for format in ("csv", "parquet"):
        export, copy = api.get(f"/models/{name}/predictions?format={format}"), new_model(api)
        send(api, copy, "log", export.content)
        assert labels(api, copy) == LABELS
    assert_counts_match_rows(platform, name)
    assert [row.decision for row in stored(platform, name)] == [0, 0, 1]


def test_an_outcome_may_change_from_one_negative_label_to_another(api, platform, name):
    records = [{"prediction_id": i, "outcome": "decline"} for i in "abc"]
    assert send(api, name, "outcomes", records)["changed"] == 2
    assert [outcome for _, outcome in labels(api, name)] == ["decline"] * 3
    assert send(api, name, "log", RECORDS)["repeated"] == 3
    send(api, name, "outcomes", [{"prediction_id": "a", "outcome": "refer"}])
    assert labels(api, name)[0] == LABELS[0]
    assert_counts_match_rows(platform, name)


def test_another_negative_label_is_other_content_unless_none_was_recorded(api, platform, name):
    others = [RECORDS[0] | {"decision": "refer"}, RECORDS[0] | {"outcome": "decline"}]
    for other in others:
        send(api, name, "log", [other], 409)
        send(api, new_model(api), "log", [RECORDS[0], other], 409)
    with platform.database.write() as connection:
        own = update(predictions).filter_by(model_id=stored(platform, name)[0].model_id)
        connection.execute(own.values(decision_label=None, outcome_label=None))
    assert send(api, name, "log", [*RECORDS, *others])["repeated"] == 5
    assert labels(api, name, decision="refer") == [("refer", "refer")] * 2
