"""Small reports from counts, for tests."""

import pytest

from fagtb.metrics.counts import Cell
from fagtb.metrics.report import ReportOptions, report_from_cells


def cells_of(counts):
    """`{"a": (3, 10)}` is three positive decisions in ten rows of group a."""
    return [
        Cell((name,), decision, -1, rows)
        for name, (selected, total) in counts.items()
        for decision, rows in ((1, selected), (0, total - selected))
    ]


def report_of(counts, **options):
    return report_from_cells(cells_of(counts), ["group"], ReportOptions(**options))


def values(report, figure):
    return [group[figure]["value"] for group in report["groups"]]


def assert_same_figures(found, expected, path="report"):
    """Equal but for rounding."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), path
        for key, value in expected.items():
            assert_same_figures(found[key], value, f"{path} > {key}")
    elif isinstance(expected, list):
        for place, pair in enumerate(zip(found, expected, strict=True)):
            assert_same_figures(*pair, f"{path} > {place}")
    else:
        assert found == (pytest.approx(expected) if isinstance(expected, float) else expected), path
