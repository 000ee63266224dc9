"""An audit: a report for each attribute, and for their intersections."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from fagtb.figures import Distributions, Report
from fagtb.metrics.options import ReportOptions

# With more attributes than this, only the intersection of all of them is shown.
_MOST_PAIRED = 4


@dataclass(frozen=True)
class Section:
    report: Report
    distributions: Distributions | None = None

    @property
    def title(self) -> str:
        return " × ".join(self.report["by"])


@dataclass(frozen=True)
class Audit:
    """`facts` say what was audited, such as the period. The last section has every attribute,
    unless one is known only as probabilities: that is in no intersection, and comes last.
    """

    subject: str
    options: ReportOptions
    sections: Sequence[Section]
    facts: Mapping[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()


def audit_sections(
    columns: Sequence[str],
    options: ReportOptions,
    report_for: Callable[[Sequence[str], ReportOptions], Report],
    distributions_for: Callable[[Sequence[str]], Distributions] | None = None,
) -> list[Section]:
    """`report_for(by, options)` gives the report, with the audit's figures, for some columns.

    A chosen reference names a group of all the columns; each section takes its part of that.
    """
    whole = report_for(columns, options)
    sizes = (1, 2) if len(columns) <= _MOST_PAIRED else (1,)
    parts = [by for size in sizes if size < len(columns) for by in combinations(columns, size)]
    chosen = whole["reference"] if whole["reference_chosen"] else None
    reports = [
        report_for(by, replace(options, reference=chosen and [chosen[column] for column in by]))
        for by in parts
    ]
    return [
        Section(
            report,
            distributions_for(report["by"])
            if distributions_for
            and report["scored"]
            and len(report["by"]) == 1
            and "probabilities" not in report
            else None,
        )
        for report in (*reports, whole)
    ]
