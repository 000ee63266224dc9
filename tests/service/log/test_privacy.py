"""Erasures, the retention period, and the setting not to log features."""

from dataclasses import replace
from pathlib import Path

import pytest

from service.log import retention
from service.log.retention import apply_retention
from service.log.tables import cohorts, counts
from service.platform import clock
from service.platform.database import metadata
from service.registry.schemas import Definition
from service.registry.store import declare_model, define_model, get_model
from tests.support.log import (
    assert_counts_match_rows,
    declare,
    erase,
    log_here,
    logged,
    send,
    stored,
)
from tests.support.models import lending_records, register

RECORDS = [
    {"prediction_id": "a", "decision": 1, "outcome": 1, "sex": "Rare", "site": "North"},
    {"prediction_id": "b", "decision": 0, "outcome": 1, "sex": "F", "site": "North"},
]


@pytest.fixture
def name(api):
    name = declare(api, segments=["site"])
    send(api, name, "log", RECORDS)
    return name


def group_values(platform, name):
    return {value for row in stored(platform, name, cohorts) for value in row.groups.values()}


def test_an_erased_record_stays_erased(api, platform, name):
    answer = {"erased": 1, "unknown_ids": ["c"]}
    for scope in ("all", "all", "groups"):
        assert erase(api, name, ["a", "c", "a"], scope).items() >= answer.items()
    retry = send(api, name, "log", RECORDS)
    assert (retry["logged"], retry["repeated"], retry["erased"]) == (0, 1, 1)
    assert send(api, name, "outcomes", RECORDS)["unknown_ids"] == ["a"]
    assert "erased" in api.get(f"/models/{name}/predictions/a").json()["detail"]
    assert [row["prediction_id"] for row in logged(api, name)] == ["b"]
    assert group_values(platform, name) == {"F"}
    assert_counts_match_rows(platform, name)
    assert send(api, name, "log", [{"prediction_id": "c", "decision": 1}])["logged"] == 1


def test_erased_groups_stay_erased_while_the_decision_still_counts(api, platform, name):
    fingerprint = stored(platform, name)[0].fingerprint
    erase(api, name, ["a"], "groups")
    assert send(api, name, "log", RECORDS)["repeated"] == 2
    (warning,) = send(api, name, "outcomes", [RECORDS[0] | {"outcome": 0}])["warnings"][1:]
    assert "erased" in warning
    row = logged(api, name)[0]
    assert (row["groups"], row["segments"], row["outcome"]) == ({"sex": None}, {"site": "North"}, 0)
    report = api.get("/fairness", params={"model": name}).json()
    assert (report["rows"], report["unknown_group"]) == (2, 1)
    assert stored(platform, name)[0].fingerprint != fingerprint
    assert group_values(platform, name) == {"F"}
    assert_counts_match_rows(platform, name)
    erase(api, name, ["a"])
    assert "was erased" in api.get(f"/models/{name}/predictions/a").json()["detail"]


def test_an_erasure_is_an_event_that_holds_no_erased_data(api, name):
    erase(api, name, ["a"])
    event = next(e for e in api.get("/events").json()["items"] if e["subject"] == name)
    assert (event["action"], event["actor"]) == ("log.erased", "anonymous")
    assert event["detail"] == {"scope": "all", "rows": 1}


def test_a_bad_erasure_is_refused(api, name):
    for body in ({"prediction_ids": ["a"]}, {"prediction_ids": ["a", "\0"], "scope": "all"}):
        assert api.post(f"/models/{name}/erasures", json=body).status_code == 422
    assert len(logged(api, name)) == 2


def test_a_retry_of_predict_brings_nothing_back(api, platform):
    name = register(platform)
    records = [
        r | {"prediction_id": i, "sex": i} for r, i in zip(lending_records(2), "ab", strict=True)
    ]
    answers = send(api, name, "predict", records)["predictions"]
    erase(api, name, ["a"], "groups")
    erase(api, name, ["b"])
    assert send(api, name, "predict", records[:1])["predictions"] == answers[:1]
    assert send(api, name, "predict", records[1:], 409)["type"].endswith("prediction-erased")
    assert [row["groups"] for row in logged(api, name)] == [{"sex": None}]
    assert group_values(platform, name) == set()
    # The server had the ids of those cohorts in memory.
    send(api, name, "predict", [records[1] | {"prediction_id": "c"}])
    assert_counts_match_rows(platform, name)


def test_a_sensitive_value_is_erased_from_the_features_too(api, platform):
    name, (record,) = register(platform), lending_records(1)
    send(api, name, "predict", [record | {"prediction_id": "a"}])
    (before,) = logged(api, name)
    with platform.database.write() as connection:
        later = get_model(connection, name).definition.model_copy(update={"sensitive": ["age"]})
        define_model(connection, name, "trained", later)
    erase(api, name, ["a"], "groups")
    assert logged(api, name)[0]["features"] == before["features"] | {"age": None}
    assert stored(platform, name)[0].fingerprint == -1


def test_no_copy_stays_in_sqlites_files_and_features_need_not_be_logged(sqlite_site):
    server, platform = sqlite_site.serve(log_features=False), sqlite_site.platform()
    api, name = server.client, register(platform)
    secrets = {"prediction_id": "secret-id", "sex": "secret-group", "region": "secret-segment"}
    records = [record | {"age": 31.41592} for record in lending_records(300)]
    records[100] |= secrets

    def on_disk(text):
        files = Path(platform.database.url.database).parent.glob("*.sqlite*")
        return any(text.encode() in file.read_bytes() for file in files)

    # Closing a file drops this process's locks on it, so its connections must be closed first.
    platform.database.close()
    answer = send(api, name, "predict", records)["predictions"][100]
    assert send(api, name, "predict", [records[100]])["predictions"] == [answer]
    assert {row["features"] for row in logged(api, name)} == {None}
    assert all(map(on_disk, secrets.values()))
    assert not on_disk("31.41592")
    assert erase(api, name, ["secret-id"])["warnings"] == []
    assert not any(map(on_disk, secrets.values()))

    with platform.database.read() as reader:
        get_model(reader, name)
        (warning,) = erase(api, name, [logged(api, name)[0]["prediction_id"]])["warnings"]
    assert "write-ahead log" in warning


def test_retention_removes_old_rows_with_their_counts_and_groups(site, monkeypatch):
    monkeypatch.setattr(retention, "_ROWS_PER_TRANSACTION", 2)
    platform = site.platform(retention_days=30)
    definition = Definition(positive_label=1, negative_labels=[0], sensitive=["sex"])
    declare_model(platform.database, "m", definition, "test")
    records = [
        {
            "decision": 1,
            "sex": str(days),
            "timestamp": clock.rfc3339(clock.now() - int(days * clock.DAY)),
        }
        for days in (400, 90, 31, 30.01, 30.01, 29.9, 0)
    ]
    assert "5 of the records were past" in log_here(platform, "m", records).warnings[0]
    forever = platform.settings.model_copy(update={"retention_days": None})
    apply_retention(replace(platform, settings=forever))
    assert len(stored(platform, "m")) == 7
    apply_retention(platform)
    assert group_values(platform, "m") == {"29.9", "0"}
    assert len(stored(platform, "m")) == len(stored(platform, "m", counts)) == 2
    assert_counts_match_rows(platform, "m")


def test_a_setting_keeps_predict_keys_from_confirming_a_guessed_group(sqlite_site, open_bench):
    admin = "an-operators-own-long-secret"
    api = open_bench(sqlite_site, admin_key=admin, predict_keys_change_groups=False).api
    api.headers["Authorization"] = f"Bearer {admin}"
    name = declare(api, segments=["site"])
    key = api.post("/keys", json={"name": "desk", "scopes": ["predict"]}).json()["key"]
    desk = {"headers": {"Authorization": f"Bearer {key}"}}
    send(api, name, "log", RECORDS, **desk)
    right, wrong = (
        (
            send(api, name, "outcomes", [{"prediction_id": "b", "SEX": guess}], 403, **desk),
            send(api, name, "outcomes", f"prediction_id,sex\nb,{guess}\n", 403, **desk),
            send(api, name, "log", [RECORDS[1] | {"sex": guess}], **desk),
        )
        for guess in "FM"
    )
    assert right == wrong
    assert "keep their stored groups" in wrong[2]["warnings"][0]
    later = {"prediction_id": "b", "outcome": 0, "site": "South"}
    assert send(api, name, "outcomes", [later], **desk)["changed"] == 1
    assert send(api, name, "outcomes", [later | {"sex": "M"}])["changed"] == 1


def test_erasing_a_groups_only_person_leaves_its_value_in_no_table(bench):
    api, name = bench.api, declare(bench.api, segments=["site"])
    send(
        api,
        name,
        "log",
        RECORDS + [{"decision": n % 2, "sex": "FM"[n % 3 % 2]} for n in range(300)],
    )
    monitor = bench.watch(name)
    bench.look(monitor)

    def tables_with(text):
        with bench.platform.database.read() as connection:
            tables = metadata.tables.items()
            return {
                n for n, table in tables if text in str(connection.execute(table.select()).all())
            }

    assert {"cohorts", "cohort_values"} <= tables_with("Rare")
    erase(api, name, ["a"], "groups")
    assert tables_with("Rare") == tables_with("rare") == set()
    assert bench.look(monitor)["rows"] >= 301
