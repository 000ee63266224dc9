import numpy as np
import pytest

from benchmarks.monitor_simulation import DROPPED, EQUAL, FAIR, P_RULE, onset_error
from fagtb.metrics.onset import find_onset
from fagtb.metrics.rule import Rule

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def onset(rule, *phases, rows_a_moment=1):
    """Each phase is 4,000 rows at the lower group's rate and the other's."""
    rng = np.random.default_rng(0)
    is_lower = rng.random(4000 * len(phases)) < 0.3
    values = rng.random(len(is_lower)) < np.where(is_lower, *np.repeat(phases, 4000, axis=0).T)
    members = np.array([is_lower, ~is_lower]) * 1.0
    return find_onset(rule, members, values * 1.0, np.arange(len(values)) // rows_a_moment)


@pytest.mark.parametrize("rule", [P_RULE, Rule("demographic_parity_difference", 0.1)])
@pytest.mark.parametrize(
    ("phases", "expected"),
    [
        ([(0.5, 0.5), (0.2, 0.5)], 4000),
        ([(0.3, 0.3), (0.3, 0.7)], 4000),
        ([(0.2, 0.5), (0.2, 0.5)], 0),
        # A fall in everyone's rate is not the start of a gap.
        ([(0.9, 0.9), (0.5, 0.5), (0.2, 0.5)], 8000),
    ],
)
def test_it_finds_where_the_gap_began(rule, phases, expected):
    assert onset(rule, *phases) == pytest.approx(expected, abs=200)


def test_rows_of_one_time_are_never_split():
    assert onset(P_RULE, (0.5, 0.5), (0.2, 0.5), rows_a_moment=1300) == 3900
    assert onset(P_RULE, (0.5, 0.5), (0.2, 0.5), rows_a_moment=8000) == 0


@pytest.mark.slow
def test_it_is_far_nearer_the_drop_than_the_alarm_is():
    rng = np.random.default_rng(0)
    errors, delays, _ = np.transpose(
        [onset_error(rng, EQUAL, FAIR, DROPPED, 10_000) for _ in range(21)]
    )
    assert np.median(np.abs(errors)) < np.median(delays) / 5
