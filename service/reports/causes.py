"""Which inputs carry the gap between two groups, and which of them changed it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

from sqlalchemy import Connection

from fagtb.errors import InputError, show, show_all
from fagtb.figures import Fields, GroupLabel, Report
from fagtb.metrics.causes import Cause, Gap, SharedGap, is_clear, share_gap
from fagtb.metrics.counts import group_name
from fagtb.metrics.small_groups import FEW_ROWS
from service.log.query.scope import Scope
from service.platform.context import Platform
from service.platform.exceptions import Conflict, DamagedFile
from service.reports.contributions import LEAST_ROWS, Contributions, PairExplainer
from service.reports.counting import whole_report
from service.reports.drift import shifted_inputs
from service.reports.queries import BaselineQuery, scopes_of
from service.reports.samples import describe_sample
from service.reports.schemas import AlertCause, CauseReport, Unit

# Where groups met different versions, the versions' base values are a part of the gap.
VERSION_PART = "(version)"
_ROWS_PER_GROUP, _ROWS_FOR_AN_ALERT = 5000, 1500
_MOST_NAMED = 3
_WINDOWS = ("the window", "the baseline window")
_ADVICE = "/fairness/drift with baseline_since and baseline_until shows which inputs have shifted"


def cause_report(platform: Platform, query: BaselineQuery) -> CauseReport:
    with platform.database.read() as connection:
        scope, baseline = scopes_of(connection, query)
        if scope.model.kind == "external":
            raise InputError(
                f"{show(scope.model.name)} is served elsewhere, and only the model itself can "
                f"share a score among its inputs; if it logs its features, {_ADVICE}"
            )
        whole = whole_report(connection, scope)
        pair, why = _worst_pair(whole)
        report: CauseReport = {
            "model": scope.model.name,
            "by": whole["by"],
            "warnings": list(scope.warnings),
            "pair": pair,
            "gap": None,
            "inputs": [],
            "summary": f"There is no gap to explain: {why}.",
        }
        if "probabilities" in whole:
            report["probabilities"] = whole["probabilities"]
        if not pair:
            return report
        explainer = PairExplainer(platform, connection, pair, _ROWS_PER_GROUP)
        windows = [explainer.explain(each) for each in (scope, baseline) if each]

    for window, name in zip(windows, _WINDOWS, strict=False):
        if window.left_out and not window.runs:
            reason = next(iter(window.left_out))
            raise Conflict(
                f"the rows of {name} cannot be explained: {reason}", kind="no-explanation"
            )
    report["warnings"] += _cautions(windows)
    report["window"] = windows[0].rows
    if baseline:
        report["baseline_window"] = windows[1].rows
    names, gaps = _gaps(windows)
    if len(gaps) < len(windows) or not explainer.unit:
        report["summary"] = (
            f"Nothing could be explained: {_WINDOWS[len(gaps)]} needs {LEAST_ROWS} rows from each "
            f"of {show_all(map(group_name, pair))}"
            + (", and probabilities that tell them apart." if scope.by_probabilities else ".")
        )
        return report
    shared = share_gap(names, *gaps)
    summary = _summary(shared, pair, explainer.unit)
    return {**report, **shared, "unit": explainer.unit, "summary": summary}


def alert_causes(
    platform: Platform,
    connection: Connection,
    scope: Scope,
    pair: Sequence[GroupLabel],
    baseline: Scope | None,
) -> list[AlertCause]:
    """The inputs that clearly widened the gap or, if none did, those that clearly carry it.

    Where no version can explain its scores, those that clearly shifted for either group.
    """
    explainer, windows = PairExplainer(platform, connection, pair, _ROWS_FOR_AN_ALERT), []
    if scope.model.kind == "trained":
        with suppress(DamagedFile):
            windows = [explainer.explain(each) for each in (scope, baseline) if each]
    names, gaps = _gaps(windows)
    if not (gaps and explainer.unit):
        return shifted_inputs(connection, scope, baseline, pair)[:_MOST_NAMED]
    widened = _named(share_gap(names, *gaps), explainer.unit) if gaps[1:] else []
    return widened or _named(share_gap(names, gaps[0]), explainer.unit)


def _worst_pair(report: Report) -> tuple[list[GroupLabel] | None, str | None]:
    """The lowest selection rate and the highest or, without decisions, mean score; or why not."""
    rate = "selection_rate" if report["decided"] else "mean_score"
    listed: Sequence[Fields] = report["groups"]
    groups = [g for g in listed if g[rate]["value"] is not None and not g["excluded"]]
    if len(groups) < 2:
        reasons = (group[rate]["reason"] for group in listed if group[rate]["value"] is None)
        return None, next(reasons, "fewer than two groups have rows")
    # A stray value with a few rows is nearly always at one end, and explains nothing.
    large = [group for group in groups if group["rows"] >= FEW_ROWS]
    ranked = sorted(
        large if len(large) > 1 else sorted(groups, key=lambda group: group["rows"])[-2:],
        key=lambda group: (group[rate]["value"], group["mean_score"]["value"] or 0),
    )
    return [ranked[0]["group"], ranked[-1]["group"]], None


def _gaps(windows: Sequence[Contributions]) -> tuple[list[str], list[Gap]]:
    """The parts' names, and each window's gap, up to the first window that has none."""
    keys: list[str | None] = [*dict.fromkeys(name for each in windows for name in each.names)]
    if any(len(each.rows["versions"]) > 1 for each in windows):
        keys.append(None)
    gaps = filter(None, takewhile(bool, (each.gap(keys) for each in windows)))
    return [VERSION_PART if key is None else key for key in keys], list(gaps)


def _cautions(windows: Sequence[Contributions]) -> Iterator[str]:
    for window, name in zip(windows, _WINDOWS, strict=False):
        if window.rows["sampled"]:
            yield describe_sample(window.drawn, window.rows["rows"], name)
        for reason, rows in window.left_out.items():
            yield f"{rows / window.drawn:.1%} of the rows of {name} are left out: {reason}"
    versions = sorted({version for window in windows for version in window.rows["versions"]})
    if len(versions) > 1:
        yield (
            f"versions {show_all(versions)} scored these rows, so a part may come from how they "
            "differ and not from the inputs; name one with version"
        )


def _named(shared: SharedGap, unit: Unit) -> list[AlertCause]:
    """The clear causes that point the way of the gap."""
    found: list[AlertCause] = []
    for cause in shared["inputs"]:
        if cause["clear"] and shared["gap"] * cause.get("change", cause["contribution"]) > 0:
            summary = f"{_describe(cause, shared)} ({unit})."
            found.append(
                {"input": cause["input"], "summary": summary, "contribution": cause["contribution"]}
            )
            if "change" in cause:
                found[-1]["change"] = cause["change"]
    return found[:_MOST_NAMED]


def _describe(cause: Cause, shared: SharedGap) -> str:
    widens = shared["gap"] * cause.get("change", cause["contribution"]) > 0
    if "change" in cause:
        verb = "widened" if widens else "narrowed"
        return f"{cause['input']} {verb} the gap by {abs(cause['change']):.3g}"
    verb = "adds {:.3g} to" if widens else "takes {:.3g} from"
    return f"{cause['input']} {verb.format(abs(cause['contribution']))} the gap"


def _summary(shared: SharedGap, pair: Sequence[GroupLabel], unit: Unit) -> str:
    lower, higher = map(group_name, pair)
    gap = shared["gap"]
    text = f"The mean {unit} of {lower} is {abs(gap):.3g} {'below' if gap >= 0 else 'above'} that "
    text += f"of {higher}"
    if "change" in shared:
        before = gap - shared["change"]
        text += f"; in the baseline window it was {abs(before):.3g} "
        text += "below" if before >= 0 else "above"
    if clear := [_describe(cause, shared) for cause in shared["inputs"] if cause["clear"]]:
        return f"{text}. Beyond chance: {'; '.join(clear[:_MOST_NAMED])}."
    what = "change" if "change" in shared else "part"
    whole = is_clear(shared.get("change_interval", shared["interval"]))
    return f"{text}. No {'single ' * whole}input's {what} is beyond chance."
