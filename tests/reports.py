"""Small reports from counts, for tests."""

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
