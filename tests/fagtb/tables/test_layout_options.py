"""A file that is refused or looks misread gets one message, whose advice settles it."""

import json
import random
import re

import pytest
from pydantic import ValidationError

from fagtb.errors import InputError, unknown_column
from fagtb.tables.options import ReadOptions
from tests.table_files import contents, csv_text, parquet_bytes, workbook_bytes, xls_bytes

NAMES = ["name", "age", "pay"]
DATA = [["Ann", 39, 1.5], ["Bo", 41, 2.5], ["Cy", 23, 3.5], ["Di", 58, 4.5]]
COLUMNS = [list(column) for column in zip(*DATA, strict=True)]
SAVERS = {
    "csv": csv_text,
    "padded csv": lambda rows: csv_text([*row, *[""] * (3 - len(row))] for row in rows),
    "xlsx": lambda rows: workbook_bytes(data=rows),
    "xls": lambda rows: xls_bytes(data=rows),
}
LAYOUTS = {
    "two headers": ([["X1", "X2", "X3"], NAMES, *DATA], {"header_row": 2}),
    "two headers, no corner": ([["", "X1", "X2"], NAMES, *DATA], {"header_row": 2}),
    "comment, no names": ([["# made today"], *DATA], {"header_row": 0, "skip_rows": 1}),
    "totals": ([NAMES, *DATA, ["Total", 161, 12], ["Mean", 40, 3]], {"skip_footer": 2}),
    "short totals": ([NAMES, *DATA, ["Total: 4 people"], ["Paid: 12"], []], {"skip_footer": 2}),
    "source": ([NAMES, *DATA, [], ["Source: our own books"]], {"skip_footer": 1}),
    "worded totals": ([NAMES, *DATA, ["Total", "4 people", "12 in all"]], {"skip_footer": 1}),
}


def the_message(read, content, **options):
    try:
        [message] = read(content, **options).warnings
    except InputError as error:
        return str(error)
    return message


def advised(message):
    return {name: int(value) for name, value in re.findall(r"(\w+_\w+) to (\d+)", message)}


@pytest.mark.parametrize("way", SAVERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_following_the_advice_gives_the_table(read, layout, way):
    rows, options = LAYOUTS[layout]
    content = SAVERS[way](rows)
    assert advised(the_message(read, content)) == options
    table = read(content, **options)
    assert (list(contents(table).values()), table.warnings) == (COLUMNS, [])
    assert options.items() <= table.read_as.items()


@pytest.mark.parametrize("way", SAVERS)
def test_a_comment_above_rows_said_to_have_no_names_names_skip_rows(read, way):
    content = SAVERS[way]([["# made today"], *([age, pay, 1] for _, age, pay in DATA)])
    assert advised(the_message(read, content, header_row=0)) == {"skip_rows": 1}


def test_two_headers_get_one_warning_however_many_columns_have_gaps(read):
    rows = [[f"X{n // 2}" for n in range(24)], [f"c{n}" for n in range(24)], [1] * 24, ["NA"] * 24]
    assert advised(the_message(read, csv_text(rows))) == {"header_row": 2}


def test_an_error_that_a_layout_causes_has_its_advice(read):
    content = csv_text(LAYOUTS["worded totals"][0])
    assert advised(the_message(read, content, types={"age": "number"})) == {"skip_footer": 1}
    table = read(csv_text(LAYOUTS["two headers"][0]), only=["age"])
    assert advised(str(table.explained(InputError("no age")))) == {"header_row": 2}


@pytest.mark.parametrize(
    ("content", "delimiter"),
    [
        (csv_text([NAMES, *DATA], delimiter=" "), "space"),
        ("".join(f"{a:>6} {b:>5}   {c:<6}\n" for a, b, c in [NAMES, *DATA]), "space"),
        (csv_text([NAMES, *DATA], delimiter="~"), "~"),
    ],
)
def test_one_column_that_should_be_several_names_delimiter(read, content, delimiter):
    table = read(content)
    [warning] = table.warnings
    assert warning.strip("'").endswith(delimiter)
    assert "option delimiter" in warning
    assert "option delimiter" in str(unknown_column("age", table.schema.names))
    table = read(content, delimiter=delimiter)
    assert (contents(table), table.warnings) == (dict(zip(NAMES, COLUMNS, strict=True)), [])


def test_quoted_cells_between_spaces(read):
    content = '"name" "age"\n"Ann  Lee"   39\n"Bo" 41\n'
    assert "option delimiter" in the_message(read, content)
    assert contents(read(content, delimiter=" ")) == {"name": ["Ann  Lee", "Bo"], "age": [39, 41]}


def test_two_spaces_in_rows_that_are_not_aligned_enclose_an_empty_cell(read):
    table = read("a b c\n1  3\n 5 6\n", delimiter=" ")
    assert contents(table) == {"a": [1, None], "b": [None, 5], "c": [3, 6]}


@pytest.mark.parametrize("seed", range(12))
def test_skipping_lines_is_the_same_as_deleting_them(read, small_blocks, seed):
    pick = random.Random(seed)
    end, above, below = pick.choice(["\n", "\r\n", "\r"]), pick.randrange(60), pick.randrange(40)
    junk = ["", 'an "open, quote', "1,2", "x" * 130, "{", "é;é;é"]
    lines = [*pick.choices(junk, k=above), "n,m", *(f"{n},1" for n in range(50)), "bad,1"]
    lines += [*pick.choices(junk, k=below), "end"]
    content = end.join(lines) + end * pick.randrange(4)
    table = read(content, small_blocks, skip_rows=above, skip_footer=below + 1)
    assert contents(table) == {"n": [*map(str, range(50)), "bad"], "m": [1] * 51}
    assert [text.split(",")[0] for text in table.warnings] == [f"row {above + 52}"]


def test_json_lines_and_parquet_skip_too(read):
    lines = "".join(json.dumps({"n": n}) + "\n" for n in range(5))
    fenced = f"```json\n{lines}```\n"
    assert "skip_rows" in the_message(read, fenced)
    assert "skip_footer" in the_message(read, fenced, skip_rows=1)
    assert contents(read(fenced, skip_rows=1, skip_footer=1)) == {"n": [0, 1, 2, 3, 4]}
    content = parquet_bytes({"n": range(7)}, row_group_size=2)
    assert contents(read(content, skip_rows=3, skip_footer=2)) == {"n": [3, 4]}


@pytest.mark.parametrize("way", SAVERS)
def test_header_row_counts_from_the_top_and_1_is_the_first_row_left(read, way):
    content = SAVERS[way]([["a", "b", "c"], ["d", "e", "f"], NAMES, *DATA])
    for header_row in (None, 1, 3):
        table = read(content, skip_rows=2, header_row=header_row)
        assert (table.schema.names, table.rows, table.read_as["header_row"]) == (NAMES, 4, 3)
    with pytest.raises(ValidationError, match="skip_rows leaves out"):
        ReadOptions(skip_rows=2, header_row=2)
    for option in ("skip_rows", "skip_footer"):
        assert "apart from what the options skip_" in the_message(read, content, **{option: 7})


def test_an_option_that_the_format_has_no_use_for_is_named(read):
    assert "option sheet was ignored" in the_message(read, "a,b\n1,2\n", sheet="2")
    assert "option header_row was ignored" in the_message(read, '{"a": 1}', header_row=0)
