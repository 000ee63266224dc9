import numpy as np
import pytest

from fagtb.metrics.drift import TRAINING
from fagtb.metrics.input_bins import InputBins
from fagtb.metrics.input_drift import InputCounts, input_drift
from fagtb.model.features import Feature

ROWS = 4000


def shift_of(before, after):
    if before.dtype == object:
        feature = Feature("x", "category", tuple(set(before)))
    else:
        feature = Feature("x", "number", range=(np.nanmin(before), np.nanmax(before)))
    bins = InputBins.fit(feature, before)
    places = bins.places(before, were_seen=True), bins.places(after)
    counts = np.array([[np.bincount(each, None, bins.size)] for each in places], float)
    return input_drift([InputCounts(bins, counts)], [], TRAINING)[0][0]


def categories(seed, kinds, chances=None):
    drawn = np.random.default_rng(seed).choice(kinds, ROWS, p=chances)
    return drawn.astype(str).astype(object)


@pytest.mark.parametrize(
    ("fault", "field", "words"),
    [(np.nan, "missing", "x was missing"), (-999, "unseen", "x was out of range")],
)
def test_a_broken_feed_is_a_shift_long_before_a_tenth_of_the_rows(fault, field, words):
    before, after = np.random.default_rng(0).normal(size=(2, ROWS))
    assert shift_of(before, after)["verdict"] == "stable"
    after[:200] = fault
    found = shift_of(before, after)
    assert (found["verdict"], found[field]) == ("shifted", {"before": 0, "after": 0.05})
    assert found["summary"].startswith(f"{words} in 0.0% of rows in training, and 5.0% since")


def test_new_categories_are_a_shift_unless_rare_ones_were_always_common():
    after = categories(1, 4)
    after[:200] = "new"
    assert shift_of(categories(0, 4), after)["verdict"] == "shifted"
    postcodes = shift_of(categories(0, 3000), categories(1, 3000))
    assert postcodes["unseen"]["after"] > 0.2
    assert postcodes["verdict"] == "stable"


def test_many_categories_that_each_move_a_little_add_up():
    found = shift_of(categories(0, 20), categories(1, 20, [0.075, 0.025] * 10))
    assert (found["verdict"], found["value"]) == ("shifted", pytest.approx(0.25, abs=0.03))


def test_a_flag_that_was_almost_never_set():
    before, after = np.arange(ROWS) < 3, np.arange(ROWS) < 1000
    assert shift_of(before.astype(float), after.astype(float))["verdict"] == "shifted"
