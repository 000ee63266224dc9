"""Requests that are written in pieces. The sizes are shrunk, so that small files are large."""

from dataclasses import replace

import pytest

from fagtb.errors import InputError
from fagtb.tables.options import ReadOptions
from service.log.bulk_writes import has_bulk_write
from service.log.ingest import decisions, outcomes, repeats
from service.log.ingest.entries import Prepared
from service.log.tables import cohorts, imports
from service.platform.exceptions import Conflict, Unavailable
from service.web.bodies import Upload
from tests.support.log import assert_counts_match_rows, declare, erase, log_here, send, stored

ROWS = [f"p{at},{at % 2},{at / 100},{'FM'[at % 3 % 2]}" for at in range(100)]
HEADER = "prediction_id,decision,score,sex"


@pytest.fixture
def small(platform, monkeypatch):
    monkeypatch.setattr(decisions, "_ROWS_PER_TRANSACTION", 30)
    monkeypatch.setattr(outcomes, "_ROWS_PER_TRANSACTION", 30)
    monkeypatch.setattr(repeats, "_ROWS_PER_BUCKET", 40)
    limits = {"max_batch_records": 10, "max_groups": 3}
    return replace(platform, settings=platform.settings.model_copy(update=limits))


@pytest.fixture
def file(tmp_path):
    def write(header, rows):
        (tmp_path / "log.csv").write_text("\n".join([header, *rows]))
        return tmp_path / "log.csv"

    return write


def test_repeats_within_a_file_and_of_the_log_count_once(api, small, file):
    name = declare(api)
    log_here(small, name, file(HEADER, ROWS[40:45]))
    erase(api, name, ["p41"])
    answer = log_here(small, name, file(HEADER, [*ROWS, ROWS[0], ROWS[99]]))
    assert (answer.logged, answer.repeated, answer.erased) == (95, 6, 1)
    assert len(stored(small, name)) == 99
    assert_counts_match_rows(small, name)


@pytest.mark.parametrize(
    ("last", "refusal", "cause"),
    [
        ("q,2,0.5,F", InputError, "data row 101, 'decision'"),
        ("p3,0,0.03,F", Conflict, "data row 101: .*'p3'.* in data row 4"),
        ("old,1,0.5,F", Conflict, "data row 101: .*'old'"),
    ],
)
def test_a_fault_in_the_last_row_stores_nothing(api, small, file, last, refusal, cause):
    name = declare(api)
    send(api, name, "log", [{"prediction_id": "old", "decision": 0}])
    with pytest.raises(refusal, match=cause):
        log_here(small, name, file(HEADER, [*ROWS, last]))
    assert len(stored(small, name)) == len(stored(small, name, cohorts)) == 1
    assert stored(small, name, imports) == []


@pytest.mark.parametrize("key", [None, "key"])
def test_a_retry_completes_an_interrupted_import_without_doubles(
    api, small, file, monkeypatch, key
):
    name, path = declare(api), file("ignored,decision,score,sex", ROWS)
    save, pieces = Prepared.save, iter(range(2))

    def fail_third(prepared, connection):
        save(prepared, connection)
        if next(pieces, None) is None:
            raise Unavailable("the database went away")

    with monkeypatch.context() as patch:
        patch.setattr(Prepared, "save", fail_third)
        with pytest.raises(Unavailable):
            log_here(small, name, path, key)
    partial = stored(small, name)
    assert len(partial) == 60
    with small.database.read() as connection:
        assert has_bulk_write(connection, partial[0].model_id)

    answer = log_here(small, name, path, key)
    assert (answer.logged, answer.repeated) == (40, 60)
    rows = stored(small, name)
    assert [row.score for row in rows] == [at / 100 for at in range(100)]
    assert len({row.decided_at for row in rows}) == 1
    assert stored(small, name, imports) == []
    # Once it is complete, only a key tells a retry from new records that look the same.
    log_here(small, name, path, key)
    assert len(stored(small, name)) == (100 if key else 200)
    assert_counts_match_rows(small, name)


def test_a_long_list_of_records_is_written_in_pieces_too(api, small):
    name = declare(api)
    with pytest.raises(InputError, match=r"records\[70\]"):
        log_here(small, name, [{"decision": 1}] * 70 + [{"decision": 2}])
    assert log_here(small, name, [{"decision": 1}] * 70).logged == len(stored(small, name)) == 70


def test_a_large_file_of_outcomes_is_checked_whole_and_then_applied(api, small, file):
    name = declare(api)
    log_here(small, name, file(HEADER, ROWS))
    before, rows = stored(small, name), [f"p{at},1,X" for at in range(120)]

    def attach(*more):
        upload = Upload(file("prediction_id,outcome,sex", [*rows, *more]), None)
        return outcomes.attach_outcomes(small, name, upload, ReadOptions(), blanks_clear=False)

    for fault in ("p0,2,F", "p0,1," + "x" * 300):
        with pytest.raises(InputError):
            attach(fault)
        assert stored(small, name) == before
    answer = attach("p0,0,X")
    assert (answer.updated, answer.unknown, len(answer.unknown_ids)) == (101, 20, 10)
    assert [row.outcome for row in stored(small, name)] == [0] + [1] * 99
    assert stored(small, name, imports) == []
    assert_counts_match_rows(small, name)
