"""Generated files. Set FAGTB_FUZZ_EXAMPLES for a longer run with fresh random choices."""

import gzip
import json
import os
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fagtb.errors import InputError
from fagtb.parsing.cells import parse_number, parse_time
from fagtb.values import clean_text
from tests.table_files import (
    column_text,
    contents,
    csv_text,
    parquet_bytes,
    workbook_bytes,
    xls_bytes,
)

fuzz = settings(
    max_examples=int(os.environ.get("FAGTB_FUZZ_EXAMPLES", 120)),
    derandomize="FAGTB_FUZZ_EXAMPLES" not in os.environ,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
PIECES = [
    *("0", "1", "12", "345", "000", "2024", "9" * 19, "e", "E", "e999", "-", "+", "−", ".", ","),
    *(" ", "\u00a0", "'", "$", "€", "EUR", "R$", "%", "(", ")", "/", ":", "T", "Z", "pm", "Jan"),
    *("NA", "true", "=", "é", "2024-01-31", "01/02/", "10:30", ":59", "+01:00"),
]
CELLS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
SYNTAX = [*PIECES[:8], *'",;\t\n\r {}[]:\\\0\ufeff', '"a":', '{"a":', "null", '"records":']
TEXTS = st.text('ab ,;\t"\n\r\\{}é😀', max_size=6)
SCALARS = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), CELLS, st.text(max_size=3)
)
FORCED = st.sampled_from([{}, {"x": "text"}, {"x": "number"}])
COLUMNS = {"x": [1.5, None, 3.0], "t": ["a", "b", "a"], "at": [datetime(2024, 1, 31)] * 3}
ROWS = [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]
FILES = [
    csv_text(ROWS, quoting=1).encode(),
    csv_text(ROWS).encode("utf-16"),
    gzip.compress(csv_text(ROWS).encode(), mtime=0),
    json.dumps({"records": [{"x": 1, "t": "é"}] * 9}).encode(),
    parquet_bytes(COLUMNS),
    workbook_bytes(data=ROWS),
    xls_bytes(data=ROWS),
]


def read_or_refuse(read, content, *arguments, **options):
    """The columns, or None if the file is refused. Once it is open, reading it cannot fail."""
    try:
        table = read(content, *arguments, **options)
    except InputError as error:
        str(error).encode()
        return None
    return contents(table)


@fuzz
@given(st.lists(st.sampled_from(SYNTAX), max_size=40).map("".join))
def test_any_text_is_read_or_refused(read, text):
    columns = read_or_refuse(read, text)
    assert columns is None or all(columns)


@fuzz
@given(st.sampled_from(FILES), st.lists(st.tuples(st.integers(0, 6000), st.binary(max_size=2))))
@pytest.mark.slow
def test_any_damaged_file_is_read_or_refused(read, content, edits):
    damaged = bytearray(content)
    for position, replacement in edits[:3]:
        start = position % len(damaged)
        damaged[start : start + 1] = replacement
    columns = read_or_refuse(read, bytes(damaged))
    assert columns is None or all(columns)


@fuzz
@given(st.lists(CELLS, min_size=1, max_size=3), st.sampled_from(",;"), FORCED)
@pytest.mark.slow
def test_a_column_reads_as_its_cells_do_alone(read, cells, delimiter, types):
    try:
        table = read(column_text(cells, delimiter), types=types, delimiter=delimiter, header_row=1)
    except InputError:
        return
    kind, order = table.columns[0].type, table.read_as["columns"]["x"].get("date_order")
    for cell, value in zip(cells, contents(table)["x"], strict=True):
        if value is not None and kind == "date":
            assert value == parse_time(cell, order)
        elif kind in ("integer", "number") and not cell.startswith("'"):
            alone = parse_number(cell, "x", table.read_as)
            assert alone == (None if value is None else float(value))


@fuzz
@given(
    st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=12),
    st.sampled_from(",;\t|"),
    st.sampled_from([0, 1]),
)
@pytest.mark.slow
def test_csv_splits_as_the_standard_library_joined_it(read, small_blocks, rows, delimiter, quoting):
    rows = [(number, *cells) for number, cells in enumerate(rows * 5)]
    content = csv_text([("n", "a", "b"), *rows], delimiter=delimiter, quoting=quoting)
    found = contents(read(content, small_blocks))
    expected = [(number, a.strip() or None, b.strip() or None) for number, a, b in rows]
    assert list(zip(*found.values(), strict=True)) == expected


@fuzz
@given(st.lists(st.fixed_dictionaries({"n": st.just(1), "x": SCALARS}), max_size=5), FORCED)
@pytest.mark.slow
def test_json_reads_the_same_in_blocks_as_whole(read, small_blocks, records, types):
    """In another order, other records open the blocks."""
    records = [record for record in records for _ in range(4)]
    forward = read_or_refuse(read, json.dumps(records), small_blocks, types=types)
    lines = "\n".join(map(json.dumps, [*records[1::2], *records[::2]]))
    mixed = read_or_refuse(read, lines, small_blocks, types=types)
    assert (forward is None) == (mixed is None)
    if forward:
        assert [*forward["x"][1::2], *forward["x"][::2]] == mixed["x"]
        for record, value in zip(records, forward["x"], strict=True):
            if isinstance(record["x"], str) and isinstance(value, str):
                assert value == clean_text(record["x"])
            elif type(record["x"]) is int and not types:
                assert int(value) == record["x"]


@fuzz
@given(
    st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]),
    st.sampled_from(["{}", "$ {}", "{} €"]),
)
@pytest.mark.slow
def test_amounts_in_any_locale(read, amounts, marks, dress):
    def spell(amount: Decimal):
        digits = dress.format(f"{abs(amount):,}".translate(str.maketrans(",.", marks)))
        return f"({digits})" if amount < 0 else digits

    assert contents(read(column_text(map(spell, amounts), ";")))["x"] == list(map(float, amounts))


@fuzz
@given(
    st.lists(st.datetimes(datetime(1000, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%Y-%m-%dT", "%d/%m/%Y ", "%d.%m.%Y ", "%d %b %Y ", "%A, %B %d, %Y at "]),
    st.sampled_from(["%H:%M:%S.%f", "%H:%M:%S.%fZ", "%I:%M:%S.%f %p"]),
)
@pytest.mark.slow
def test_times_in_any_spelling(read, times, day, clock):
    table = read(column_text(time.strftime(day + clock) for time in times), date_order="dmy")
    assert contents(table)["x"] == [time.replace(tzinfo=UTC) for time in times]
