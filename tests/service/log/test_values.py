"""Junk among group and segment values harms only itself, and an admin can put it right."""

import re
from contextlib import closing
from dataclasses import replace

import pytest
from sqlalchemy import event, insert

from fagtb.tables.options import ReadOptions
from service.log import values
from service.log.appending import Batch, append_batches
from service.log.cohorts import Cohort, intern_cohorts, read_cohorts
from service.log.fields import CohortReader, Placement
from service.log.ingest.entries import fingerprint
from service.log.ingest.outcomes import attach_outcomes
from service.log.retention import apply_retention
from service.log.rows import LogRow
from service.log.schemas import ValueMerge
from service.log.tables import cohort_values, cohorts, predictions
from service.platform.database import Database
from service.platform.migrations import migrate
from service.platform.settings import Settings
from service.registry.schemas import Definition
from service.registry.store import declare_model, get_model
from tests.support.log import (
    assert_counts_match_rows,
    declare,
    erase,
    log_here,
    logged,
    send,
    stored,
)
from tests.support.models import lending_model, lending_records, register

(APPLICANT,) = lending_records(1)
JUNK = [f"customer-{number}" for number in range(250)]


def limited(platform, **limits):
    return replace(platform, settings=platform.settings.model_copy(update=limits))


def listed(api, name, column="sex"):
    """A column's rows by value, and its overflow."""
    columns = api.get(f"/models/{name}/values").json()["columns"]
    found = next(entry for entry in columns if entry["column"] == column)
    return {entry["value"]: entry["rows"] for entry in found["values"]}, found["overflow_rows"]


def change(api, name, action, status=200, **body):
    response = api.post(f"/models/{name}/values/{action}", json={"column": "sex"} | body)
    assert response.status_code == status, response.text
    return response.json()


@pytest.fixture(params=["log", "predict"])
def route(request):
    return request.param


@pytest.fixture
def name(api, platform, route):
    return declare(api, segments=["region"]) if route == "log" else register(platform)


@pytest.fixture
def decide(api, name, route):
    """Send a record for each of these values of `sex`."""

    def decide(sexes, ids=None, status=200):
        base = {"decision": 1, "region": "North"} if route == "log" else APPLICANT
        named = [{"prediction_id": i} for i in ids] if ids else [{}] * len(sexes)
        records = [base | own | {"sex": sex} for sex, own in zip(sexes, named, strict=True)]
        return send(api, name, route, records, status)

    return decide


def test_overflow_is_unknown_and_a_value_that_recurs_gets_in(api, platform, name, decide):
    trained = len(listed(api, name)[0])
    (warning,) = decide([*JUNK, "Twice", "Twice"])["warnings"]
    lost = 251 + trained - 200
    assert f"'sex' was logged as unknown in {lost} of the records" in warning
    rows, overflow = listed(api, name)
    assert (len(rows), rows["Twice"], overflow) == (200, 2, lost)
    assert api.get("/fairness", params={"model": name}).json()["unknown_group"] == lost

    warned = [bool(decide(["Real"]).get("warnings")) for _ in range(11)]
    assert warned == [True] * 9 + [False] * 2
    assert listed(api, name) == (rows | {"Real": 2}, lost + 9)
    assert all(row["segments"]["region"] for row in logged(api, name))
    assert_counts_match_rows(platform, name)

    assert api.delete(f"/models/{name}/values/overflow").status_code == 204
    assert listed(api, name)[1] == 0


def test_a_refused_batch_leaves_no_values(api, platform, name, route, decide):
    decide(["F"], ["taken"])
    before = listed(api, name)
    clash = {"decision": 0} if route == "log" else APPLICANT | {"age": 99}
    records = [clash | {"prediction_id": i, "sex": i} for i in [*JUNK[:199], "taken"]]
    send(api, name, route, records, 409)
    assert listed(api, name) == before
    assert len(stored(platform, name, cohorts)) == 1


def test_a_value_that_cannot_be_read_is_unknown(api, name, decide):
    for odd in ({"a": 1}, ["F"], "x" * 300, "a\0", 1.5e300):
        (warning,) = decide(["F", odd, odd])["warnings"]
        assert re.match(r"'sex' could not be read in 2 of .*records\[1\]", warning)
    assert [row["groups"]["sex"] for row in logged(api, name)] == ["F", None, None] * 5


def test_a_files_unreadable_values_are_counted_by_row(api):
    name = declare(api, sensitive=[{"column": "age", "bins": [40]}])
    answer = send(api, name, "log", "decision,age\n1,30\n1,forty\n0,50\n1,forty\n")
    assert any(re.search("in 2 of the records.*data row 2", w) for w in answer["warnings"])
    assert [row["groups"]["age"] for row in logged(api, name)] == ["<40", None, ">=40", None]


def test_true_and_1_are_one_value_and_long_numbers_are_exact(api, name, decide):
    long = 123456789012345678901234567890
    decide([True, 1, "1", "TRUE", 1.0, False, 0, "0", long], list("abcdefghi"))
    assert send(api, name, "outcomes", [{"prediction_id": "a", "sex": 1}])["changed"] == 0
    assert send(api, name, "outcomes", "prediction_id,sex\nb,True\nf,0\n")["changed"] == 0
    decide([1], ["a"])
    rows = {value: count for value, count in listed(api, name)[0].items() if count}
    assert rows == {"true": 5, "false": 3, str(long): 1}
    assert len(logged(api, name, where="sex:1")) == 5


def test_correcting_the_rows_frees_their_room(api, platform):
    name, small = declare(api), limited(platform, max_groups=3)
    log_here(small, name, [{"prediction_id": i, "decision": 1, "sex": i} for i in "abcd"])
    assert listed(api, name) == ({"a": 1, "b": 1, "c": 1}, 1)

    def correct(**sexes):
        records = [{"prediction_id": i, "sex": sex} for i, sex in sexes.items()]
        return attach_outcomes(small, name, records, ReadOptions(), blanks_clear=False)

    assert "no room" in correct(d="F").warnings[0]
    answer = correct(a="F", b="F", d="M")
    assert (answer.changed, answer.warnings) == (3, [])
    assert listed(api, name) == ({"F": 2, "M": 1, "c": 1}, 2)
    assert_counts_match_rows(platform, name)


def test_without_room_for_a_combination_the_segments_go_before_the_groups(api, platform):
    name, small = declare(api, segments=["site"]), limited(platform, max_cohorts=2)

    def log(*pairs):
        records = [{"decision": 1, "sex": sex, "site": site} for sex, site in pairs]
        return log_here(small, name, records).warnings

    assert log("Fa", "Fb") == []
    assert len(log("Fa", "Fc", "Ma", "Xa")) == 2
    assert log("Md") != []
    found = [(row["groups"]["sex"], row["segments"]["site"]) for row in logged(api, name)]
    assert found[2:] == [("F", "a"), ("F", None), ("M", None), (None, None), ("M", None)]
    assert (listed(api, name), listed(api, name, "site")) == (
        ({"F": 4, "M": 2}, 1),
        ({"a": 2, "b": 1}, 4),
    )


def test_a_new_cohort_reads_none_of_the_stored_ones(sqlite_site):
    platform = sqlite_site.platform(max_cohorts=2_000)
    declare_model(platform.database, "m", Definition(sensitive=["a"], segments=["b"]), "test")
    log_here(platform, "m", [{"score": 1, "a": n % 50, "b": n // 50} for n in range(2_000)])
    fetched = []

    def count_rows(connection, *_):
        connection.row_factory = lambda _, row: fetched.append(row) or row

    event.listen(platform.database.engine, "checkout", count_rows)
    assert log_here(platform, "m", [{"score": 1, "a": 1, "b": 99}]).warnings
    assert 0 < len(fetched) < 20


def test_junk_adds_nothing_to_a_shared_commit_for_each_request(sqlite_site):
    platform = sqlite_site.platform(max_groups=2)
    declare_model(platform.database, "m", Definition(sensitive=["a"]), "test")
    with platform.database.read() as connection:
        reader = CohortReader(platform, get_model(connection, "m"))
    statements = []
    event.listen(platform.database.engine, "after_execute", lambda *call: statements.append(call))

    def commit(sent):
        """Each value in a request of its own. Gives the commit's statements, and who was warned."""
        batches = []
        for value in sent:
            placement = Placement(reader, [{"a": value}], str)
            placement.look_up()
            row = LogRow(reader.model.id, value, 0, 0, 0.5, 1, -1, *placement.ids, None, 0)
            batches.append(Batch([row], placement))
        statements.clear()
        platform.database.transact(lambda connection: append_batches(connection, batches))
        return len(statements), [bool(batch.placement.finish()) for batch in batches]

    assert commit("xyz")[1] == [False, False, True]
    assert commit(JUNK[1:31]) == (commit(JUNK[:1])[0], [True] * 30)
    assert values.list_values(platform.database, "m").columns[0].overflow_rows == 32
    assert_counts_match_rows(platform, "m")


def test_values_are_merged_and_dropped_with_their_counts(api, platform, name, route, decide):
    if route == "predict":
        register(platform, lending_model(), name=name)
        api.put(f"/models/{name}/deployment", json={"live": 1, "shadow": 2}).raise_for_status()
    decide(["F", "F", "Femal", "fem", "M", *JUNK], [str(n) for n in range(255)])
    send(api, name, "outcomes", [{"prediction_id": "2", "outcome": 1 if route == "log" else "no"}])
    outcomes = [row["outcome"] for row in logged(api, name)]

    merged = change(api, name, "merge", values=["FEMAL", "fem", "F", "never"], into="f")
    assert merged == {"values": 2, "rows": 2, "unknown_values": ["never"]}
    assert "'N'" in change(api, name, "drop", 422, all_except=["F", "N"])["detail"]
    assert change(api, name, "drop", all_except=["F", "M"])["rows"] > 190
    rows, overflow = listed(api, name)
    assert ({value: n for value, n in rows.items() if n}, overflow) == ({"F": 4, "M": 1}, 0)
    report = api.get("/fairness", params={"model": name}).json()
    assert (report["rows"], report["unknown_group"]) == (255, 250)
    assert [row["outcome"] for row in logged(api, name)] == outcomes

    # The server remembers the ids of cohorts that have gone.
    assert not decide(["Femal", JUNK[0]]).get("warnings")
    decide(["Femal"], ["2"])
    assert listed(api, name)[0]["Femal"] == 1
    assert_counts_match_rows(platform, name)
    events = [e for e in api.get("/events").json()["items"] if e["subject"] == name]
    assert events[1]["detail"] == {"column": "sex", "values": 2, "rows": 2}


def test_a_merge_reaches_every_day_in_pieces(api, platform, monkeypatch):
    monkeypatch.setattr(values, "_ROWS_PER_TRANSACTION", 4)
    name = declare(api)
    times = [f"19{year}-01-01T{hour}Z" for year in (69, 70, 99) for hour in ("00:00", "23:59")]
    send(api, name, "log", [{"score": 0.5, "timestamp": t, "sex": s} for t in times for s in "abc"])
    with platform.database.read() as connection:
        model = get_model(connection, name)
    merge = ValueMerge(column="Sex", values=["a", "b"], into="New")
    assert values.change_values(platform, model, merge, "test").rows == 12
    assert listed(api, name)[0] == {"New": 12, "c": 6}
    assert_counts_match_rows(platform, name)


def test_an_unclear_change_is_refused(api):
    name = declare(api, unknown_values=["Declined"])
    send(api, name, "log", [{"decision": 1, "sex": "F"}])
    change(api, name, "drop", 422)
    change(api, name, "drop", 422, values=["F"], all_except=["M"])
    change(api, name, "drop", 422, values=["F"], column="race")
    change(api, name, "drop", 422, values=["F"], into="M")
    change(api, name, "merge", 422, values=["F"], into="declined")
    assert listed(api, name)[0] == {"F": 1}


def test_unused_values_are_swept_but_a_training_files_stay(api, platform):
    name = register(platform)
    trained = listed(api, name)
    with platform.database.write() as connection:
        intern_cohorts(connection, get_model(connection, name).id, [Cohort({"sex": "Junk"}, {})])
    assert "Junk" in listed(api, name)[0]
    send(api, name, "predict", [APPLICANT | {"prediction_id": "a"}])
    erase(api, name, ["a"])
    apply_retention(platform)
    assert listed(api, name) == trained
    assert APPLICANT["sex"] in trained[0]


def test_an_older_log_that_told_true_from_1_has_one_value(site):
    old = [Cohort({"sex": value}, {}) for value in ("1", "True", "F")]
    with closing(Database(Settings(**site.settings))) as database:
        migrate(database, "0004")
        declare_model(database, "m", Definition(sensitive=["sex"]), "test")
        with database.write() as connection:
            rows = [{"model_id": 1, "key": c.digest(str.casefold), **c._asdict()} for c in old]
            connection.execute(insert(cohorts), rows)
            row = {"model_id": 1, "prediction_id": "a", "decided_at": 0, "version": 0, "score": 1}
            row |= {"decision": -1, "outcome": -1, "cohort_id": 3, "updated_at": 1}
            row["fingerprint"] = fingerprint(old[1], fold=str.casefold)
            connection.execute(insert(predictions), row)
    platform = site.platform()
    records = [{"prediction_id": i, "score": 1, "sex": True} for i in "ab"]
    assert log_here(platform, "m", records).repeated == 1
    with platform.database.read() as connection:
        assert [c.groups["sex"] for c in read_cohorts(connection, 1).values()] == ["1", "1", "F"]
    found = {row.value: row.cohorts for row in stored(platform, "m", cohort_values)}
    assert found == {"1": 2, "F": 1}
