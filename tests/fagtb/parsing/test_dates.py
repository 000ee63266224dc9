import pytest

from fagtb.parsing.dates import microseconds_since_midnight


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("", 0), ("09:30", 34_200), ("12:00:01 AM", 1), ("01:00+02:00", -3600)],
)
def test_a_time_of_day(text, seconds):
    assert microseconds_since_midnight(text) == seconds * 1_000_000


@pytest.mark.parametrize("text", ["noon", "24:00", "13:00 PM", "09:60"])
def test_other_text_is_no_time_of_day(text):
    assert microseconds_since_midnight(text) is None
