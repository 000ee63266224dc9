from datetime import UTC, datetime

import pytest

from fagtb.errors import InputError
from fagtb.parsing.cells import parse_number, parse_time
from fagtb.values import Matcher


def trained(**column):
    return {"columns": {"x": column}, "missing": ["refused"]}


@pytest.mark.parametrize(
    ("text", "trained_with", "number"),
    [
        (" 1.5 ", None, 1.5),
        ("1,5", None, 1.5),
        ("1.234", None, 1.234),
        ("($1,234.50)", None, -1234.5),
        ("N/A", None, None),
        ("Refused", trained(), None),
        ("1.234", trained(type="number", decimal=","), 1234),
        ("1.5", trained(type="number", decimal=","), 1.5),
        ("1,234", trained(type="integer"), 1234),
        ("02/01/1970", trained(type="date", date_order="dmy"), 86400),
    ],
)
def test_numbers(text, trained_with, number):
    assert parse_number(text, "x", trained_with) == number


@pytest.mark.parametrize(
    "text", ["many", "inf", "1e999", "1_000", "--1", "1,234", "true", "\ud800"]
)
def test_what_is_no_clear_number_names_its_column(text):
    with pytest.raises(InputError, match="'x'"):
        parse_number(text, "x", None)


@pytest.mark.parametrize(
    "text", ["2024-02-13T10:00:00+01:00", "2024-02-13 09:00", "13/02/2024 9:00", "2/13/24 9:00 am"]
)
def test_times(text):
    assert parse_time(text) == datetime(2024, 2, 13, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    "text", ["", "soon", "2024-02-30", "2024-01-01 24:00", "01/02/2024", "0001-01-01T00:00+01:00"]
)
def test_what_is_no_clear_time_is_refused(text):
    with pytest.raises(InputError):
        parse_time(text)


def test_a_category_sent_as_the_training_file_spelt_it_is_still_known(read):
    spelt = "Zu\u0308rich\u00a0Nord"
    [category] = read(f"x\n{spelt}\n").to_arrow()["x"].to_pylist()
    assert Matcher([(category, category)]).find(spelt) == "Zürich Nord"
