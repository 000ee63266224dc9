import pytest

from fagtb.parsing.cells import trained_spelling


@pytest.mark.parametrize(
    ("text", "spelling"), [("1,000.0", "1000"), ("7", "7"), ("007", "007"), ("north", "north")]
)
def test_only_a_number_is_spelt_as_training_read_it(text, spelling):
    assert trained_spelling(text, {"type": "integer", "decimal": "point"}) == spelling
