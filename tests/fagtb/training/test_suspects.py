import numpy as np
import pandas as pd
import pytest

from fagtb.training.suspects import inspect_column

RANDOM = np.random.default_rng(0)
OUTCOMES = RANDOM.integers(0, 2, 500)


@pytest.mark.parametrize(
    ("values", "look"),
    [
        (20240100 + RANDOM.integers(1, 29, 500), "dates written as numbers"),
        (RANDOM.permutation(500), "an id"),
        (RANDOM.permutation(500) + 0.5, None),
        (RANDOM.integers(18, 90, 500), None),
    ],
)
def test_whole_numbers_that_are_dates_or_ids_are_named_and_kept(values, look):
    found = inspect_column(pd.Series(values, name="x"), "number", OUTCOMES, chosen=False)
    if look is None:
        assert found is None
    else:
        assert look in str(found)
        assert not found.left_out
