"""An audit as one self-contained HTML page, or as CSV."""

import csv
import io
from datetime import UTC, datetime
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from fagtb.audit import charts, layout
from fagtb.audit.sections import Audit
from fagtb.figures import Fields
from fagtb.metrics.counts import group_name
from fagtb.metrics.rates import MIN_COVERAGE_RATIO
from fagtb.metrics.wording import formatter
from fagtb.tables.formulas import safe_cell
from fagtb.version import __version__

_COUNTS = ("rows", "selected", "labeled", "scored", "excluded", "shortfall", "p_value")
_ESTIMATES = (
    *("selection_rate", "impact_ratio", "scoring_rate", "scoring_impact_ratio"),
    *("tpr", "fpr", "fnr", "precision", "accuracy", "mean_score"),
)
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
    text = io.StringIO()
    writer = csv.DictWriter(text, header)
    writer.writeheader()
    for section in audit.sections:
        report = section.report
        shared = {"by": safe_cell(section.title), "median_score": report.get("median_score")}
        writer.writerows(shared | _csv_row(group) for group in report["groups"])
        listed = {group_name(group["group"]) for group in report["groups"]}
        aside = report["set_aside"]["groups"] if "set_aside" in report else []
        if unlisted := sum(group_name(label) not in listed for label in aside):
            rows = report["rows"] - sum(group["rows"] for group in report["groups"])
            notes = f"rows of {unlisted} small groups that are not listed"
            writer.writerow(shared | {"rows": rows - report["unknown_group"], "notes": notes})
        unknown = {"rows": report["unknown_group"], "notes": "rows of unknown group"}
        writer.writerow(shared | unknown)
    return text.getvalue()


def _csv_row(group: Fields) -> dict[str, object]:
    estimates = {name: group.get(name, {}) for name in _ESTIMATES}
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
    )
    return environment.get_template("audit.html")
