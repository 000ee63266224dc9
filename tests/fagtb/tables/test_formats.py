"""What is particular to JSON, Parquet and workbooks."""

import io
import json
import struct
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from fagtb.errors import InputError, LimitError
from fagtb.tables.options import TableLimits
from tests.table_files import (
    contents,
    parquet_bytes,
    workbook_bytes,
    xls_bytes,
    xlsx_with_rows,
    xlsx_with_shared_strings,
)

DAY = datetime(2024, 1, 31, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["007", "7"], ["007", "7"]),
        (["true", "NA"], ["true", "NA"]),
        ([1, 2.5, None, float("nan")], [1.0, 2.5, None, None]),
        ([1, "NA", "3"], [1, None, 3]),
        ([1.234, "1,5"], [1.234, 1.5]),
        ([1.0, "a", True, "b"], ["1", "a", "true", "b"]),
        ([2**53 + 1, 1], [2**53 + 1, 1]),
        ([0.5, 2**53 + 1], ["0.5", "9007199254740993"]),
        ([1, 10**30], ["1", str(10**30)]),
        (["2024-01-31", ""], [DAY, None]),
        (['}{"', "\\"], ['}{"', "\\"]),
    ],
)
@pytest.mark.parametrize("repeats", [1, 10])
def test_json_keeps_its_own_types(read, small_blocks, cells, values, repeats):
    records = [{"x": cell} for cell in cells for _ in range(repeats)]
    found = contents(read(json.dumps(records), small_blocks))["x"]
    assert [(value, type(value)) for value in found[::repeats]] == [(v, type(v)) for v in values]


def test_numbers_in_json_strings_stay_text_with_a_warning_unless_forced(read):
    content = '[{"x": "1.5"}]'
    assert "row 1, column 'x' has '1.5' as a string" in read(content).warnings[0]
    assert contents(read(content, types={"x": "number"})) == {"x": [1.5]}


def test_a_key_may_first_appear_late(read, small_blocks):
    table = read("{}\n" * 9 + '{"a": 1}\n' * 50 + '{"b": true}', small_blocks)
    assert contents(table) == {"a": [None] * 9 + [1] * 50 + [None], "b": [None] * 59 + [True]}


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ('{"x": {"y": 1}}]', "row 31, column 'x' holds the nested value"),
        ('{"x": [1]}]', "row 31, column 'x' holds the nested value"),
        ('{"x": "\\u0000"}]', "row 31, column 'x' has a NUL"),
        ('{"x": "\\ud800"}]', "row 31, column 'x' has a lone surrogate"),
        ('{"x": "\\udc00"}]', "row 31, column 'x' has a lone surrogate"),
        ('{"x": "a", "x": "b"}]', "row 31 .*'x' appears twice"),
        ('{"x": a}]', "row 31 is not valid JSON"),
        ('{"x": "a', "row 31 is cut short"),
        ('{"x": "a"}', "cut short after row 31"),
        ("7]", "row 31 is not a JSON object"),
        ('{"x": "a"}] [{"x": "b"}]', "row 32 is not a JSON object"),
    ],
)
def test_a_fault_in_json_is_placed(read, small_blocks, last, cause):
    with pytest.raises(InputError, match=cause):
        read("[" + '{"x": "a"},' * 30 + last, small_blocks)


def test_nested_values_do_no_harm_in_a_column_that_is_not_needed(read):
    columns = {"x": [1], "extra": [{"a": [1]}]}
    for content in (json.dumps({"x": 1, "extra": {"a": [1]}}), parquet_bytes(columns)):
        assert contents(read(content, only=["X"]))["x"] == [1]


@pytest.mark.parametrize(
    ("column", "kind", "values"),
    [
        (pa.array([" b", None, "a"]).dictionary_encode(), "text", ["b", None, "a"]),
        (pa.array([5, 6]).dictionary_encode(), "integer", [5, 6]),
        (pa.array(["007", ""], pa.large_string()), "text", ["007", None]),
        (pa.array(["a"], pa.string_view()), "text", ["a"]),
        (pa.array([b"a"]), "text", ["a"]),
        (pa.array([Decimal("1.234"), None]), "number", [1.234, None]),
        (pa.array([Decimal(2**53 + 1)]), "integer", [2**53 + 1]),
        (pa.array([0.1, float("nan")], pa.float32()), "number", [0.1, None]),
        (pa.array([-1], pa.int8()), "integer", [-1]),
        (pa.array([2**64 - 1], pa.uint64()), "text", [str(2**64 - 1)]),
        (pa.array([DAY.date()]), "date", [DAY]),
        (pa.array([DAY], pa.timestamp("ns", "Asia/Tokyo")), "date", [DAY]),
        (pa.array([timedelta(minutes=1)]), "number", [60.0]),
        (pa.array([time(9, 30)]), "text", ["09:30:00.000000"]),
        (pa.array([UUID(int=1).bytes], pa.uuid()), "text", [str(UUID(int=1))]),
        (pa.nulls(2), "text", [None, None]),
    ],
    ids=lambda value: str(value.type) if isinstance(value, pa.Array) else "",
)
def test_parquet_types(read, column, kind, values):
    table = read(parquet_bytes({"x": column}))
    assert (table.columns[0].type, contents(table)["x"]) == (kind, values)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([[1], [2]], "row 1, column 'x' holds nested values"),
        ([b"a", b"\xff"], "row 2, column 'x' holds binary data"),
        (["a", "\0"], "row 2, column 'x' holds binary data or a NUL"),
        (pa.array([0, 3_000_000], pa.date32()), "row 2, column 'x' has a date outside"),
    ],
)
def test_parquet_that_is_no_flat_table_is_refused(read, column, cause):
    with pytest.raises(InputError, match=cause):
        read(parquet_bytes({"x": column}, row_group_size=1))


def test_an_infinity_is_named(read):
    content = parquet_bytes({"x": [1.0, float("inf")]})
    assert "row 2, column 'x' has inf" in read(content).warnings[0]
    assert contents(read(content, missing=["inf"])) == {"x": [1.0, None]}


def test_an_unnamed_pandas_index_is_no_column(read):
    assert contents(read(pd.DataFrame({"x": [1, 2]}, index=[7, 3]).to_parquet())) == {"x": [1, 2]}


EITHER_WORKBOOK = pytest.mark.parametrize("save", [workbook_bytes, xls_bytes])


def test_int96_times_keep_their_year(read):
    days = [datetime(year, 12, 31, tzinfo=UTC) for year in (9999, 1600, 2024)]
    content = parquet_bytes({"x": days}, use_deprecated_int96_timestamps=True)
    assert contents(read(content)) == {"x": days}


@EITHER_WORKBOOK
def test_a_workbooks_own_numbers_and_dates_are_never_ambiguous(read, save):
    rows = [["n", "day", 2024], [1.234, date(2024, 1, 2), 1], ["2,5", datetime(2024, 1, 31, 9), 2]]
    assert contents(read(save(data=rows))) == {
        "n": [1.234, 2.5],
        "day": [DAY.replace(day=2), DAY.replace(hour=9)],
        "2024": [1, 2],
    }


@EITHER_WORKBOOK
def test_choosing_a_sheet(read, save):
    content = save(First=[["a", "b"], [1, 2]], Second=[["c"], [3]], Blank=[])
    assert "the sheet 'First' was read" in read(content).warnings[0]
    for choice in ("Second", "second", "2"):
        table = read(content, sheet=choice)
        assert (contents(table), table.read_as["sheet"]) == ({"c": [3]}, "Second")
    with pytest.raises(InputError, match="no sheet 'Third'; the sheets are 'First', 'Second'"):
        read(content, sheet="Third")
    with pytest.raises(InputError, match="'Blank' is empty"):
        read(content, sheet="Blank")


@EITHER_WORKBOOK
def test_a_workbooks_rows_are_numbered_as_on_screen(read, save):
    table = read(save(data=[[], [], ["x", "y"], [1, 1], [], [2, 2], ["many", 3]]))
    assert table.warnings[0].startswith("row 7, column 'x' has 'many'")


def test_one_far_cell_cannot_make_a_workbook_fill_the_memory(read):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    workbook.active["A1"], workbook.active["Z1000000"] = "x", 1
    workbook.save(content)
    with pytest.raises(LimitError, match="5,000,000 cells"):
        read(content.getvalue())
    with pytest.raises(LimitError, match="5,000,000 cells"):
        read(xls_bytes(data={(0, 0): "x", (65_535, 255): 1}))


def test_formulas_without_results_are_named_in_the_sheet_that_is_read(read):
    rows = [["a", "double"], [1, "=A2*2"], [2, "=A3*2"]]
    content = workbook_bytes(formulas=rows, plain=[["a", "b"], [1, 2]])
    [warning] = read(content, sheet="formulas").warnings
    assert warning.startswith("cell B2 has a formula with no saved result")
    assert "1 more" in warning
    assert read(content, sheet="plain").warnings == []


@pytest.mark.parametrize(
    ("cells", "values", "warning"),
    [
        (["><f>1</f><v>0</v>", "><f>2</f><v>4</v>"], [0, 4], ""),
        ([' t="str"><f>1</f><v></v>', "><f>2</f><v>4</v>"], [None, 4], ""),
        (["><f>1</f><v>2</v>", "><f>2</f>"], [2, None], "cell B3 has a formula"),
        (["><f>1</f><v>0</v>", "><f>2</f><v>0</v>"], [0, 0], "every formula's saved result is 0"),
    ],
)
def test_a_formula_gives_its_saved_result(read, cells, values, warning):
    rows = "".join(
        f'<row><c><v>1</v></c><c r="B{row}"{cell}</c></row>' for row, cell in enumerate(cells, 2)
    )
    table = read(xlsx_with_rows(f"<row/>{rows}"), header_row=0)
    assert contents(table)["column_2"] == values
    assert [text[: len(warning)] for text in table.warnings] == [warning] * bool(warning)


def test_nor_can_one_long_text_in_many_cells(read):
    strings, limits = ["x", "y" * 30_000], TableLimits(max_bytes=10**6)
    assert contents(read(xlsx_with_shared_strings(strings, [0, 1]), limits)) == {"x": strings[1:]}
    with pytest.raises(LimitError, match="once decompressed"):
        read(xlsx_with_shared_strings(strings, [0] + [1] * 100), limits)


def test_nor_can_a_false_count_of_strings(read):
    assert contents(read(xlsx_with_shared_strings(["x", "y"], [0, 1], count=10**14))) == {
        "x": ["y"]
    }


def test_an_xls_whose_sectors_form_a_loop_is_refused(read):
    content = bytearray(xls_bytes(data=[["a"], [1]]))
    directory, chains = (512 * (1 + struct.unpack_from("<i", content, at)[0]) for at in (48, 76))
    struct.pack_into("<i", content, chains, -2)  # sector 0 stands alone
    struct.pack_into("<ii", content, 60, 0, 1)  # and lists the short sectors,
    struct.pack_into("<i", content, 512, 0)  # the first of which leads to itself
    struct.pack_into("<ii", content, directory + 116, 1, 3584)  # where they are kept
    struct.pack_into("<ii", content, directory + 128 + 116, 0, 64)  # the workbook is short
    with pytest.raises(InputError, match="form a loop"):
        read(bytes(content))


def test_another_zip_archive_is_named(read):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("data.csv", "a\n1\n")
    with pytest.raises(InputError, match="zip archive but not an xlsx"):
        read(content.getvalue())


@pytest.mark.parametrize("distinct", [3, 300, 3000])
def test_parquet_text_is_the_same_however_much_of_it_is_in_the_dictionary(
    read, monkeypatch, distinct
):
    monkeypatch.setattr("fagtb.tables.formats.parquet._BLOCK_BYTES", 2**14)
    texts = [f"{n % distinct:x>99}" if n % 7 else None for n in range(3000)]
    content = parquet_bytes({"x": texts}, dictionary_pagesize_limit=2**16, write_batch_size=50)
    assert contents(read(content)) == {"x": texts}
