"""Which type a column gets, and how ambiguous numbers and dates are settled."""

from datetime import UTC, datetime
from math import inf

import pytest

from fagtb.errors import InputError
from fagtb.parsing.cells import parse_number
from tests.table_files import column_text, contents, parquet_bytes


def utc(*fields):
    return datetime(*fields, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", " -2 ", "+3", "NA", "null", "?", ""], "integer", [1, -2, 3, *[None] * 4]),
        (["1.5", "1e3", ".5", "-2E-2", "NaN"], "number", [1.5, 1000, 0.5, -0.02, None]),
        (["1.234", "2.345"], "number", [1.234, 2.345]),
        (["1,234", "1,234,567"], "integer", [1234, 1234567]),
        (["1,234", "0,5"], "number", [1.234, 0.5]),
        (["1.234,5", "1.234"], "number", [1234.5, 1234]),
        (["1\u202f234,5", "1'000", "1 000"], "number", [1234.5, 1000, 1000]),
        (["12,34,567.5"], "number", [1234567.5]),
        (["$1,200.50", "($3)", "-$4", "5-", "−6"], "number", [1200.5, -3, -4, -5, -6]),
        (["€0,500", "1,250 €"], "number", [0.5, 1.25]),
        (["12.3%", "7 %"], "number", [0.123, 0.07]),
        (["9007199254740993", "", str(2**63 - 1)], "integer", [2**53 + 1, None, 2**63 - 1]),
        (["007", "7", "NA"], "text", ["007", "7", None]),
        (["yes", "No", "None"], "text", ["yes", "No", "None"]),
        (["TRUE", "false", "NA"], "boolean", [True, False, None]),
        (["a", "#N/A", "\\N", "-"], "text", ["a", None, None, "-"]),
        (["INF", "Infinity"], "text", ["INF", "Infinity"]),
        (["31 Jan 2068", "31 Jan 24"], "date", [utc(2068, 1, 31), utc(2024, 1, 31)]),
        (["1.2.10", "1.3.11"], "text", ["1.2.10", "1.3.11"]),
        (["18-24", "25-34", "65+"], "text", ["18-24", "25-34", "65+"]),
        (["01/02/2024", "31/01/24", "NA"], "date", [utc(2024, 2, 1), utc(2024, 1, 31), None]),
        (["1/2/2024 1:05 PM", "1/31/2024"], "date", [utc(2024, 1, 2, 13, 5), utc(2024, 1, 31)]),
        (["01.02.2024"], "date", [utc(2024, 2, 1)]),
        (["01/01/2024"], "date", [utc(2024, 1, 1)]),
        (["1 Feb 2024", "Feb 1st, 2024", "01-FEB-24", "2024/2/1"], "date", [utc(2024, 2, 1)] * 4),
        (
            ["2024-02-01T01:00:00+02:00", "2024-01-31 23:00", "Wed, 31 Jan 2024 23:00:00 GMT"],
            "date",
            [utc(2024, 1, 31, 23)] * 3,
        ),
        (["2024-02-01T00:00:00.123456789Z"], "date", [utc(2024, 2, 1, 0, 0, 0, 123456)]),
    ],
)
def test_columns_that_need_no_warning(read, cells, kind, values):
    table = read(column_text(cells))
    assert (table.columns[0].type, contents(table)["x"], table.warnings) == (kind, values, [])


@pytest.mark.parametrize(
    ("cells", "row"),
    [
        (["1", "2", "three"], 4),
        (["1.5", "2.5", "3,5"], 4),
        (["$1", "€2"], 3),
        (["5%", "7"], 3),
        (["true", "false", "inf"], 4),
        (["1", "1e999"], 3),
        (["1", str(2**63)], 3),
        (["0.5", "9007199254740993"], 3),
        (["true", "false", "maybe"], 4),
        (["2024-01-31", "2024-02-30"], 3),
        (["31/01/2024", "01/31/2024"], 3),
        (["EU", "NA"], 3),
    ],
)
def test_a_doubtful_value_is_kept_as_text_and_named(read, cells, row):
    table = read(column_text(cells))
    assert contents(table)["x"] == cells
    [warning] = table.warnings
    assert warning.startswith(f"row {row}, column 'x' has {cells[row - 2]!r}")


@pytest.mark.parametrize(
    ("last", "kind", "first"), [("0.5", "number", 1.0), ("01", "text", "1"), ("x", "text", "1")]
)
def test_the_last_row_can_decide_a_type(read, small_blocks, last, kind, first):
    table = read(column_text(["1"] * 500 + [last]), small_blocks)
    assert (table.columns[0].type, contents(table)["x"][0]) == (kind, first)
    assert any("row 502" in warning for warning in table.warnings) == (last == "x")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "inf", "-Inf", "NA"], [1, inf, -inf, None]),
        (["$1,200.50", "Infinity", "−∞"], [1200.5, inf, -inf]),
        (["5%", "+INF", "inf", "inf"], [0.05, inf, inf, inf]),
    ],
)
def test_an_infinity_among_numbers_is_a_number_with_a_warning(read, cells, values):
    table = read(column_text(cells))
    assert (table.columns[0].type, contents(table)["x"]) == ("number", values)
    [warning] = table.warnings
    assert warning.startswith(f"row 3, column 'x' has {cells[1]!r}")
    assert contents(read(column_text(cells), missing=[cells[1]]))["x"][1] is None


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["7/30/85", "7/10/68"], {}),
        (["30/7/85", "10/7/68"], {"date_order": "dmy"}),
        (["85/7/30", "68/7/10"], {"date_order": "ymd"}),
        (["30-Jul-85", "10-Jul-68"], {}),
    ],
)
def test_a_short_year_in_the_future_names_latest_year(read, cells, options):
    table = read(column_text(cells), **options)
    [warning] = table.warnings
    assert warning.startswith(f"row 3, column 'x' has {cells[1]!r}")
    assert "latest_year" in warning
    assert contents(table)["x"] == [utc(1985, 7, 30), utc(2068, 7, 10)]
    for latest, years in {2010: (1985, 1968), 1968: (1885, 1968), 2085: (2085, 2068)}.items():
        table = read(column_text(cells), latest_year=latest, **options)
        assert (tuple(day.year for day in contents(table)["x"]), table.warnings) == (years, [])


def test_latest_year_carries_over_to_prediction_files_and_records(read):
    training = read(column_text(["7/30/85"]), latest_year=2010).read_as
    later = read(column_text(["7/10/68"]), types={"x": "number"}, trained_with=training)
    seconds = utc(1968, 7, 10).timestamp()
    assert (contents(later)["x"], later.warnings) == ([seconds], [])
    assert parse_number("7/10/68", "x", training) == seconds


def test_free_text_still_has_its_missing_values_counted(read):
    words = [f"{a}{b}" for a in "bcdfghjklmpqrstvwxz" for b in "bcdfghjklmpqrstvwxz"]
    rows = "".join(f"{word},1\n" for word in words * 1500)
    table = read(f"x,n\n{rows}NULL,NULL\n")
    assert table.columns[0].missing == table.to_arrow()["x"].null_count == 1


@pytest.mark.parametrize(
    ("cell", "delimiter", "option", "readings"),
    [
        ("1,234", ",", "decimal", {"point": 1234, "comma": 1.234}),
        ("1.234", ";", "decimal", {".": 1.234, ",": 1234}),
        ("01/02/2024", ",", "date_order", {"dmy": utc(2024, 2, 1), "mdy": utc(2024, 1, 2)}),
        ("01/02/03", ",", "date_order", {"ymd": utc(2001, 2, 3)}),
    ],
)
def test_an_ambiguous_value_is_settled_by_an_option_or_by_training(
    read, cell, delimiter, option, readings
):
    content = column_text(["", cell], delimiter)
    with pytest.raises(InputError, match=f"row 3, column 'x' has '{cell}'.*option {option}"):
        read(content)
    assert contents(read(content, text_columns=["X"]))["x"] == [None, cell]
    assert contents(read(content, only=["note"]))["x"] == [None, cell]
    for choice, value in readings.items():
        training = read(content, **{option: choice})
        assert contents(training)["x"] == [None, value]
        if choice != "ymd":
            assert contents(read(content, trained_with=training.read_as))["x"] == [None, value]


@pytest.mark.parametrize(
    ("content", "value", "warned"),
    [
        ('x,y\n"1,234",0.5\n', 1234, False),
        ("x;y\n1,234;0,5\n", 1.234, False),
        ("x;y\n1.234;0,5\n", 1234, False),
        ("x;y\n1,234;0.5\n", 1234, True),
        ('x,y\n"1,234",a\n950,b\n', 1234, True),
        ("x;y\n12.500;a\n950;b\n", 12500, True),
        ("x,y\n01/02/2024,12/31/2024\n", utc(2024, 1, 2), False),
    ],
)
def test_the_rest_of_the_file_settles_an_ambiguous_value(read, content, value, warned):
    table = read(content)
    assert (contents(table)["x"][0], bool(table.warnings)) == (value, warned)


def test_the_file_itself_outweighs_training(read):
    training = read("x;y\n1,5;31/01/2024\n").read_as
    table = read("x,y\n1.234,01/02/2024\n2.5,01/31/2024\n", trained_with=training)
    assert contents(table) == {"x": [1.234, 2.5], "y": [utc(2024, 1, 2), utc(2024, 1, 31)]}


def test_a_word_that_marks_missing_numbers_marks_missing_text_unless_it_may_be_a_category(read):
    table = read("n,t\n1,a\nNULL,NULL\nNA,NA\n")
    assert contents(table) == {"n": [1, None, None], "t": ["a", None, "NA"]}


def test_the_option_missing_holds_in_every_column_and_carries_over(read):
    table = read("n,t\n1,a\n-999,Refused\nrefused,b\n", missing=["-999", "refused"])
    assert contents(table) == {"n": [1, None, None], "t": ["a", None, "b"]}
    later = read(parquet_bytes({"n": [-999, 2], "t": ["refused", "a"]}), trained_with=table.read_as)
    assert contents(later) == {"n": [None, 2], "t": [None, "a"]}


def test_prediction_reads_values_as_training_did(read):
    training = read(
        "code,flag,word,zip,day,amount\n1,True,x,01,2024-01-31,5\n1000,False,true,10,2024-01-31,6\n"
    )
    types = {"code": "text", "flag": "text", "word": "text", "day": "number", "amount": "number"}
    table = read(
        " CODE,Flag,word,zip,day,amount\n"
        '"1,000",TRUE,TRUE,10,1970-01-02,"1,234"\nNA,0,NA,11,,007\n',
        types=types | {"absent": "text"},
        trained_with=training.read_as,
    )
    assert contents(table) == {
        "code": ["1000", None],
        "flag": ["true", "false"],
        "word": ["TRUE", "NA"],
        "zip": ["10", "11"],
        "day": [86400.0, None],
        "amount": [1234.0, 7.0],
    }


def test_forced_text_keeps_each_spelling(read):
    cells = ["1.50", "1e3", "1,234", "True", "01/02/2024"]
    assert contents(read(column_text(cells), types={"x": "text"}))["x"] == cells


@pytest.mark.parametrize("cell", ["many", "true", "2024-01-31", "1e999", "inf"])
def test_a_forced_number_refuses_anything_else(read, cell):
    with pytest.raises(InputError, match=f"row 3, column 'x' has '{cell}', but the column needs"):
        read(column_text(["1", cell]), types={"x": "number"})


def test_long_integers_reach_pandas_whole(read):
    assert read(column_text([2**53 + 1, ""])).to_pandas()["x"][0] == 2**53 + 1


def test_a_misspelt_text_column_is_refused(read):
    with pytest.raises(InputError, match="did you mean 'note'"):
        read(column_text([1]), text_columns=["notes"])
