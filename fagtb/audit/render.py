"""An audit as one self-contained HTML page, or as CSV."""

import csv
import io
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from fagtb.audit import charts, layout
from fagtb.audit.sections import Audit
from fagtb.figures import Fields, Report
from fagtb.metrics.conditional import MIN_SHARED
from fagtb.metrics.counts import group_name
from fagtb.metrics.linear_weights import MIN_INFORMATION
from fagtb.metrics.rates import MIN_COVERAGE_RATIO
from fagtb.metrics.wording import formatter
from fagtb.tables.formulas import safe_cell
from fagtb.version import __version__

_COUNTS = ("rows", "selected", "labeled", "scored", "excluded", "shortfall", "p_value")
_ESTIMATES = (
    *("selection_rate", "impact_ratio", "scoring_rate", "scoring_impact_ratio"),
    *("tpr", "fpr", "fnr", "precision", "accuracy", "mean_score"),
)
_CONDITIONAL = "conditional_impact_ratio"
# These have columns only in an audit that has them.
_EXTRA = ("mean_outcome", "mean_error", "weighted_selection_rate", _CONDITIONAL)
_DENOMINATORS = {f"{rate}_rows": rate for rate in ("tpr", "fpr", "fnr", "precision", "accuracy")}
_SUFFIXES = {"value": "", "low": "_low", "high": "_high"}


def audit_html(audit: Audit) -> str:
    """A page with no script and no outside resource."""
    return _template().render(audit=audit, today=datetime.now(UTC).date())


def audit_csv(audit: Audit) -> str:
    """A row for each group of each section, then one for the section's rows of unknown group."""
    columns = [f"{name}{suffix}" for name in _ESTIMATES for suffix in _SUFFIXES.values()]
    header = ["by", "group", *_COUNTS[:2], *columns, *_COUNTS[2:], "median_score", "notes"]
    header += ["decided", *_DENOMINATORS]
    by_section = [_groups(section.report) for section in audit.sections]
    extra = [name for name in _EXTRA if any(name in each[0] for each in by_section if each)]
    header += [f"{name}{suffix}" for name in extra for suffix in _SUFFIXES.values()]
    text = io.StringIO()
    writer = csv.DictWriter(text, header)
    writer.writeheader()
    for section, groups in zip(audit.sections, by_section, strict=True):
        report = section.report
        shared = {"by": safe_cell(section.title), "median_score": report.get("median_score")}
        writer.writerows(shared | _csv_row(group) for group in groups)
        listed = {group_name(group["group"]) for group in report["groups"]}
        aside = report["set_aside"]["groups"] if "set_aside" in report else []
        if unlisted := sum(group_name(label) not in listed for label in aside):
            rows = report["rows"] - sum(group["rows"] for group in report["groups"])
            notes = f"rows of {unlisted} small groups that are not listed"
            writer.writerow(shared | {"rows": rows - report["unknown_group"], "notes": notes})
        unknown = {"rows": report["unknown_group"], "notes": "rows of unknown group"}
        writer.writerow(shared | unknown)
        writer.writerows(shared | {"notes": note} for note in _notes(report))
    return text.getvalue()


def _groups(report: Report) -> Sequence[Fields]:
    if "conditional" not in report:
        return report["groups"]
    ratios = {tuple(each["group"].values()): each for each in report["conditional"]["groups"]}
    return [
        {**group, _CONDITIONAL: ratios.get(tuple(group["group"].values()), group)["impact_ratio"]}
        for group in report["groups"]
    ]


def _notes(report: Report) -> list[str]:
    notes = [each.summary for each in layout.findings(report) if layout.GIVEN in each.metric]
    if "conditional" in report and report["conditional"]["single_group"]["count"]:
        notes.append(layout.describe_single_group(report["conditional"]))
    return notes + layout.assumptions(report)


def _csv_row(group: Fields) -> dict[str, object]:
    estimates = {name: group[name] for name in (*_ESTIMATES, *_EXTRA) if name in group}
    reasons = dict.fromkeys(each["reason"] for each in estimates.values() if "reason" in each)
    return {
        "group": safe_cell(" / ".join(group["group"].values())),
        **{name: group.get(name) for name in _COUNTS},
        **{
            name + suffix: estimate.get(part)
            for name, estimate in estimates.items()
            for part, suffix in _SUFFIXES.items()
        },
        "notes": "; ".join(reasons),
        "decided": group["decided"],
        **{column: group["denominators"][rate] for column, rate in _DENOMINATORS.items()},
    }


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("fagtb.audit"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        charts=charts,
        layout=layout,
        score=formatter("mean_score"),
        version=__version__,
        min_coverage_ratio=MIN_COVERAGE_RATIO,
        min_information=MIN_INFORMATION,
        min_shared=MIN_SHARED,
    )
    return environment.get_template("audit.html")
