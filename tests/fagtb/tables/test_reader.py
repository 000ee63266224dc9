"""One table, saved in many ways, reads the same; what is no table is refused by name."""

import gzip
import json
import random
from datetime import UTC, datetime

import pandas as pd
import pytest
from pydantic import ValidationError

from fagtb.errors import InputError, LimitError
from fagtb.tables.options import ReadOptions, TableLimits
from fagtb.tables.reader import open_table
from tests.real_data import data_file
from tests.table_files import contents, csv_text, parquet_bytes, workbook_bytes, xls_bytes

ROWS = [
    ["name", "age", "score", "zip", "joined", "member"],
    ["Zoë, Jr", 39, 0.25, "01234", "2024-01-15", True],
    ["NA", None, -1234.5, "90210", None, False],
    ["None", 61, 3.0, "00501", "2023-12-31", None],
]
EXPECTED = {
    "name": ["Zoë, Jr", "NA", "None"],
    "age": [39, None, 61],
    "score": [0.25, -1234.5, 3.0],
    "zip": ["01234", "90210", "00501"],
    "joined": [datetime(2024, 1, 15, tzinfo=UTC), None, datetime(2023, 12, 31, tzinfo=UTC)],
    "member": [True, False, None],
}
CSV = csv_text(ROWS, lineterminator="\n")
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
FORMATS = ("csv", "json", "parquet", "xlsx", "xls")
TITLE = [["Members, by year"], []]
SAVED = {
    "csv": CSV,
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "ctrl-z": CSV + "\x1a",
    "tabs": csv_text(ROWS, delimiter="\t"),
    "pipes": csv_text(ROWS, delimiter="|"),
    "semicolons and decimal commas": csv_text(ROWS, delimiter=";").replace(".", ","),
    "sep line": "sep=;\n" + csv_text(ROWS, delimiter=";"),
    "all quoted": csv_text(ROWS, quoting=1),
    "spaces around quotes": csv_text(ROWS, quoting=1).replace('","', '" , "'),
    "title": csv_text(TITLE + ROWS),
    "padded title": "Members,,,,,\n" + CSV,
    "notes": "Exported,2024-05-01\nBy,finance\n\n" + CSV,
    "units": csv_text([ROWS[0], ["", "(years)", "$", "-", "", ""], *ROWS[1:]]),
    "empty rows": CSV.replace("\nNA", "\n\n  \n,,,,,\nNA") + ",,,,,\n\n",
    "separator after each row": CSV.replace("\n", ",\n"),
    "separator after each data row": CSV.replace("\n", ",\n").replace(",\n", "\n", 1),
    "margin": csv_text([["", *row] for row in ROWS]),
    "repeated header": csv_text([*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "totals": CSV + "Total,100,-1231.25,,,\n",
    "excel text": CSV.replace("01234", '="01234"'),
    "decomposed accent and no-break space": CSV.replace("ë, ", "e\u0308,\u00a0"),
    **{name: CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")},
    "json": json.dumps(RECORDS, indent=2),
    "json records": json.dumps({"model": "m", "records": RECORDS, "page": {"next": None}}),
    "json lines": "\r\n".join(map(json.dumps, RECORDS)),
    "json utf-16": json.dumps(RECORDS).encode("utf-16"),
    "parquet": parquet_bytes(EXPECTED),
    "xlsx": workbook_bytes(data=ROWS),
    "xlsx with a title": workbook_bytes(data=[[], *([None, *row] for row in TITLE + ROWS)]),
    "xlsx behind a cover": workbook_bytes(cover=[["Read me"]], data=ROWS),
    "xls": xls_bytes(data=ROWS),
    "xls with a title": xls_bytes(data=[[], *([None, *row] for row in TITLE + ROWS)]),
    "xls behind others": xls_bytes(["old"], old=ROWS[:2], cover=[["Read me"]], data=ROWS),
}


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("way", SAVED)
@pytest.mark.slow
def test_every_way_of_saving_gives_the_same_table(read, way, compress):
    content = SAVED[way].encode() if isinstance(SAVED[way], str) else SAVED[way]
    table = read(gzip.compress(content) if compress else content)
    assert contents(table) == EXPECTED
    types = [column.type for column in table.columns]
    assert types == ["text", "integer", "number", "text", "date", "boolean"]


def test_says_how_the_file_was_read(read):
    table = read(gzip.compress("Title\n\na;b\n1,5;31/01/2024\n".encode("utf-16")))
    assert json.loads(json.dumps(table.read_as)) == {
        "compression": "gzip",
        "format": "csv",
        "encoding": "utf-16",
        "delimiter": ";",
        "header_row": 3,
        "columns": {
            "a": {"type": "number", "decimal": ","},
            "b": {"type": "date", "date_order": "dmy"},
        },
    }


@pytest.mark.parametrize("name", ["adult.csv", "bank.csv", "default.csv", "boston.csv"])
@pytest.mark.slow
def test_real_files_read_as_pandas_reads_them(name):
    table = open_table(data_file(name))
    pd.testing.assert_frame_equal(table.to_pandas(), pd.read_csv(data_file(name)))
    assert table.warnings == []


def test_a_table_outlives_its_file_and_can_be_read_twice_at_once(read, small_blocks):
    table = read("n\n" + "".join(f"{n}\n" for n in range(1000)), small_blocks)
    read("other\n1\n")
    pairs = list(zip(table.batches(), table.batches(), strict=True))
    assert len(pairs) > 10
    assert all(first.equals(second) for first, second in pairs)
    assert contents(table) == {"n": list(range(1000))}


def test_repeated_and_blank_names_are_numbered(read):
    table = read("a,a,a_2,,Wrapped \n1,2,3,4,5\n".replace("Wrapped ", '"two\nlines "'))
    assert list(contents(table)) == ["a", "a_3", "a_2", "column_4", "two lines"]
    assert table.warnings == [
        "column 2 repeats the name 'a', so it is called 'a_3'",
        "column 4 has no name, so it is called 'column_4'",
    ]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (",a\n0,x\n1,y\n", {}, {"column_1": [0, 1], "a": ["x", "y"]}),
        ("Report, March\na,b,c\n1,2,3\n", {}, {"a": [1], "b": [2], "c": [3]}),
        ("Report, March\n\na,b\n1,2\n", {}, {"a": [1], "b": [2]}),
        ("Exported,2024-01-01\nBy,me\n\na,b\n1,2\n", {}, {"a": [1], "b": [2]}),
        ("a,b\n\nx,NA\ny,2\n", {}, {"a": ["x", "y"], "b": [None, 2]}),
        ("a,b\n\nx,y\nz,w\n", {}, {"a": ["x", "z"], "b": ["y", "w"]}),
        ('a,b\n1,"x;\ny;"\n2,"x;\ny;"\n', {}, {"a": [1, 2], "b": ["x;\ny;"] * 2}),
        ("1,2\n3,4\n", {"header_row": 0}, {"column_1": [1, 3], "column_2": [2, 4]}),
        ("a,b\nc,d\n1,2\n", {"header_row": 2}, {"c": [1], "d": [2]}),
        ("a b\n1 2\n", {"delimiter": "space"}, {"a": [1], "b": [2]}),
        ("name\nAnn\nLee, Jo\nBo\n", {}, {"name": ["Ann", "Lee, Jo", "Bo"]}),
        ("x\n1,5\n2,5\n", {"delimiter": ";"}, {"x": [1.5, 2.5]}),
        ('a,b\n5" disk,"Big" Jim\n', {}, {"a": ['5" disk'], "b": ['"Big" Jim']}),
        ("[id],PAR1\n1,2\n", {}, {"[id]": [1], "PAR1": [2]}),
        ("PAR1,b\n1,2\n", {}, {"PAR1": [1], "b": [2]}),
        ("a\nŁódź\n".encode("cp1250"), {"encoding": "cp1250"}, {"a": ["Łódź"]}),
        ("k,n\nTotal,1\nPart,2\nTotal,3\n", {}, {"k": ["Total", "Part", "Total"], "n": [1, 2, 3]}),
    ],
)
def test_unusual_layouts(read, content, options, expected):
    assert contents(read(content, **options)) == expected


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("1,2\n3,4\n", "set the option header_row to 0"),
        ("Title\na,b\n1,2\n", "row 2 was taken for the column names"),
        ("a\nZürich\n".encode("cp1252"), "Windows-1252, which gives 'a\\nZürich"),
        (SAVED["totals"], "row 5 says 'Total'"),
        (SAVED["units"], "row 2 holds only units"),
        (SAVED["repeated header"], "row 3 repeats the column names"),
    ],
)
def test_what_was_guessed_or_skipped_is_reported(read, content, warning):
    assert any(warning in text for text in read(content).warnings)


def test_a_windows_letter_late_in_the_file_decides_its_encoding(read, small_blocks):
    table = read(("city\n" + "Bern\n" * 2000 + "Zürich\n").encode("cp1252"), small_blocks)
    assert contents(table)["city"][-1] == "Zürich"


REFUSED = {
    "the file is empty": [b"", " \n\n", b"\xef\xbb\xbf", gzip.compress(b"")],
    "column names but no rows": ["a,b\n", "a,b\n,\n\n", parquet_bytes({"a": []})],
    "no rows": ["[]", '{"records": []}'],
    "no columns": ["[{}]"],
    "row 3 has 3 cells where the header has 2": ["a,b\n1,2\n1,2,3\n4,5\n"],
    "row 4 has 1 cell where the header has 2": ["a,b\n1,2\n\n3"],
    "row 2 has 1 cell where": ["a,b\n1\n2\n"],
    "row 2 has a quote that is not closed": ['a,b\n1,"x\n2,y\n', 'a,b\n1,"x\n2,"y"\n3,z\n'],
    "header_row or delimiter": ["x\n1,5\n2,5\n"],
    "binary data": [random.Random(0).randbytes(3000), bytes(100)],
    "xls workbook is damaged, or has a password": [
        SAVED["xls"][:1500],
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600),
    ],
    "HTML": ["<!DOCTYPE html>\n<html>"],
    "gzip file is cut short": [gzip.compress(CSV.encode())[:-9]],
    "Parquet file is cut short": [SAVED["parquet"][:-9]],
    "workbook is cut short": [SAVED["xlsx"][:-99]],
    "line 3 has a NUL": ["name,age\nAnn,1\nBo\0,2\n"],
    "line 2 is not valid utf-8": ["é\n".encode() + b"\xed\xa0\x80\n", "é\n".encode() + b"\xe9\n"],
    "line 2 is not valid utf-16": ["a\n\ud800x\n".encode("utf-16", "surrogatepass")],
}


@pytest.mark.parametrize(
    ("cause", "index"), [(cause, n) for cause in REFUSED for n in range(len(REFUSED[cause]))]
)
def test_what_is_no_table_is_refused_with_its_cause(read, cause, index):
    with pytest.raises(InputError, match=cause):
        read(REFUSED[cause][index])


def test_a_fault_deep_in_a_file_has_its_own_row_number(read, small_blocks):
    with pytest.raises(InputError, match="row 902 has 3 cells"):
        read("a,b\r\n" + '1,"x\r\ny"\r\n\r\n2,z\r\n' * 300 + "1,2,3\r\n", small_blocks)


@pytest.mark.parametrize(
    ("content", "limit", "message"),
    [
        (CSV, {"max_bytes": 50}, "larger than the limit of 50 bytes"),
        (gzip.compress(b"a\n" * 10**5), {"max_bytes": 5000}, "once decompressed"),
        (parquet_bytes({"a": ["x" * 999] * 999}), {"max_bytes": 10**5}, "once decompressed"),
        (SAVED["xlsx"], {"max_bytes": 6000}, "once decompressed"),
        *((SAVED[way], {"max_rows": 2}, "2 rows") for way in FORMATS),
        *((SAVED[way], {"max_cells": 17}, "17 cells") for way in FORMATS),
        *((SAVED[way], {"max_columns": 5}, "5 col") for way in FORMATS),
        (CSV, {"max_cell_length": 6}, "row 2, column 'name' is longer"),
        ("a\n" + "x" * 2000, {"max_row_bytes": 400}, "row 2 is longer"),
        (json.dumps({"a": "x" * 2000}), {"max_row_bytes": 400}, "row 1 does not end"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
@pytest.mark.usefixtures("small_blocks")
def test_limits(read, content, limit, message):
    with pytest.raises(LimitError, match=message):
        read(content, TableLimits(**limit))


def test_a_file_at_its_limits_is_read(read):
    limits = TableLimits(
        len(CSV.encode()), max_rows=3, max_columns=6, max_cell_length=10, max_cells=18
    )
    assert contents(read(CSV, limits)) == EXPECTED


@pytest.mark.parametrize(
    "option",
    [{"encoding": "hex"}, {"encoding": "idna"}, {"delimiter": '"'}, {"delimiter": ",,"}, {"x": 1}],
)
def test_bad_options_are_refused(option):
    with pytest.raises(ValidationError):
        ReadOptions(**option)
