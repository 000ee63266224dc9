"""How groups, scores and inputs have moved since training, or between two windows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import Connection

from fagtb.errors import InputError, show, show_all
from fagtb.figures import Drift, GroupLabel
from fagtb.groups import SensitiveColumn
from fagtb.metrics.bins import SCORE_BINS
from fagtb.metrics.counts import Group, group_key, group_name
from fagtb.metrics.drift import TRAINING, WINDOWS, GroupScores, score_drift, unknown_shift
from fagtb.metrics.input_bins import MOST_GROUPS, InputBins, cut_points, reference_bins
from fagtb.metrics.input_drift import InputCounts, InputShift, input_drift
from fagtb.model.card import Card, features_of
from fagtb.model.features import Feature
from fagtb.probabilities import sensitive_entry
from service.log.inputs import logged_features
from service.log.query.histograms import is_beyond_unit, read_score_cells
from service.log.query.scope import Scope
from service.platform.context import Platform
from service.registry.deployments import current_deployment
from service.registry.store import get_model
from service.registry.versions import get_stored_model
from service.reports.counting import EVERYONE, as_known_groups, no_groups
from service.reports.fairness import heading
from service.reports.queries import BaselineQuery, scope_of, scopes_of, warned
from service.reports.samples import GroupSample, group_sizes
from service.reports.schemas import AlertCause, Baseline, DriftReport

_ROWS_PER_GROUP, _ROWS_FOR_A_GAUGE = 5000, 1500
_ADVICE = "compare two windows with baseline_since and baseline_until"

# The shifts of all rows, then those of each group.
Shifts = list[list[InputShift]]


def drift_report(platform: Platform, query: BaselineQuery) -> DriftReport:
    with platform.database.read() as connection:
        scope, baseline = scopes_of(connection, query)
        if baseline:
            return _between_windows(connection, scope, baseline)
        return _since_training(connection, query)


def input_gauges(connection: Connection, scope: Scope) -> list[tuple[str, GroupLabel, float, bool]]:
    """Each input's distance, for all rows ({}) and by group, and whether it has shifted.

    From the live version's training rows or else, if the window has both ends, the one before it.
    """
    live = current_deployment(connection, scope.model).live
    card = get_stored_model(connection, scope.model, live).card if live else None
    groups = _largest(group_sizes(connection, scope))
    if card and "input_reference" in card:
        now = GroupSample(connection, replace(scope, version=live), groups, _ROWS_FOR_A_GAUGE)
        shifts = _inputs_since_training(card, now)
    elif scope.since is not None and scope.until is not None:
        earlier = replace(scope, since=2 * scope.since - scope.until, until=scope.since)
        shifts = _inputs_between(connection, earlier, scope, groups, _ROWS_FOR_A_GAUGE)
    else:
        return []
    labels = [{}, *(dict(zip(scope.columns, group, strict=True)) for group in groups)]
    return [
        (shift["input"], label, shift["value"], shift["verdict"] == "shifted")
        for label, some in zip(labels, shifts, strict=False)
        for shift in some
        if shift["value"] is not None
    ]


def shifted_inputs(
    connection: Connection, scope: Scope, baseline: Scope | None, pair: Sequence[GroupLabel]
) -> list[AlertCause]:
    """The inputs that have moved beyond chance for either group, the clearest first.

    An alert can come before a slow shift has reached the threshold of a drift report.
    """
    keys = [group_key(label.values()) for label in pair]
    groups = [g for g in dict.fromkeys(scope.groups.values()) if g and group_key(g) in keys]
    shifts = (
        _inputs_between(connection, baseline, scope, groups, _ROWS_PER_GROUP) if baseline else []
    )
    found: dict[str, AlertCause] = {}
    for name in (whole["input"] for whole in (shifts[0] if shifts else ())):
        for group, some in zip(groups, shifts[1:], strict=True):
            shift = next(each for each in some if each["input"] == name)
            if shift.get("low"):
                who = group_name(dict(zip(scope.columns, group, strict=True)))
                # The last sentence judges it by that threshold.
                summary = f"For {who}, {shift['summary'].rpartition('. ')[0]}."
                found.setdefault(name, {"input": name, "summary": summary})
    return list(found.values())


def _since_training(connection: Connection, query: BaselineQuery) -> DriftReport:
    model = get_model(connection, query.model)
    if model.kind == "external":
        raise InputError(
            f"{show(model.name)} is served elsewhere, so its training rows are unknown; {_ADVICE}"
        )
    deployment = current_deployment(connection, model)
    version = query.version or (deployment.live if query.role == "served" else deployment.shadow)
    if version is None:
        part = "live" if query.role == "served" else "shadow"
        raise InputError(f"version: {show(model.name)} has no {part} version, so name one")
    card = get_stored_model(connection, model, version).card
    reference: Mapping[str, Any] = card["reference"]
    entries = map(sensitive_entry, card["sensitive"])
    known = [entry.column for entry in entries if isinstance(entry, SensitiveColumn)]
    by = query.by or known or ([model.probabilities.name] if model.probabilities else [])
    scope = scope_of(connection, query.model_copy(update={"version": version, "by": by}))
    if not (scope.by_probabilities or set(scope.columns) <= set(known)):
        raise InputError(
            f"by: version {version} was not trained with {show_all(scope.columns)}; {_ADVICE}"
        )
    before = [
        GroupScores(
            EVERYONE if scope.by_probabilities else tuple(map(entry["group"].get, scope.columns)),
            entry["rows"],
            np.array(entry["score_histogram"]),
        )
        for entry in reference["groups"]
    ]
    groups, scope = _largest(group_sizes(connection, scope)), as_known_groups(scope)
    now = GroupSample(connection, scope, groups, _ROWS_PER_GROUP)
    if "cuts" in reference:
        after = now.scores(reference["cuts"])
        overall = np.array([np.sum([each.histogram for each in before], axis=0), after.overall])
        drift = score_drift(before, after.groups, scope.columns, TRAINING, overall)
    else:
        drift = score_drift(before, _stored_scores(connection, scope) or [], scope.columns)

    warnings = [*scope.warnings, *now.cautions("the window")]
    if scope.where:
        warnings.append(
            "where: the training side is not filtered, so some of the shift is the filter's"
        )
    shifts = _inputs_since_training(card, now) if "input_reference" in card else []
    if not shifts:
        warnings.append(
            f"version {version} keeps no summary of its training inputs, so their drift is "
            f"unknown; {_ADVICE}"
        )
    elif any(some[0]["value"] is None for some in shifts[1:]) and not now.sample.unlogged:
        warnings.append(
            f"a version summarises its inputs in its larger groups, by one column or by all; for "
            f"other groups, {_ADVICE}"
        )
    return _report(replace(scope, warnings=warnings), "training", drift, groups, shifts)


def _between_windows(connection: Connection, scope: Scope, baseline: Scope) -> DriftReport:
    groups = _largest(group_sizes(connection, scope))
    scope, baseline = as_known_groups(scope), as_known_groups(baseline)
    samples = [GroupSample(connection, s, groups, _ROWS_PER_GROUP) for s in (baseline, scope)]
    before, after = (_stored_scores(connection, each) for each in (baseline, scope))
    if before is None or after is None:
        cuts = cut_points(np.concatenate([each.sample.rows["score"] for each in samples]))
        sampled = [each.scores(cuts) for each in samples]
        before, after = (each.groups for each in sampled)
        overall = np.array([each.overall for each in sampled])
    else:
        empty = np.zeros(SCORE_BINS)
        overall = np.array([sum((e.histogram for e in side), empty) for side in (before, after)])
    # Rows without a score count in the mix of groups too.
    before, after = (
        [each._replace(rows=0) for each in side]
        + [GroupScores(group, rows, 0 * overall[0]) for group, rows in sample.sizes.items()]
        for side, sample in zip((before, after), samples, strict=True)
    )
    drift = score_drift(before, after, scope.columns, WINDOWS, overall)

    cautions = [*samples[1].cautions("the window"), *samples[0].cautions("the baseline window")]
    warnings = [*scope.warnings, *dict.fromkeys(cautions)]
    versions = sorted({part.version for each in samples for part in each.sample.parts})
    if len(versions) > 1:
        warnings.append(
            f"versions {show_all(versions)} scored these rows, which can itself move the scores"
        )
    if scope.model.kind == "external" and not scope.model.definition.features:
        warnings.append('no inputs are logged; declare them with "features" on the model')
    shifts = _compare_samples(connection, *samples)
    return _report(replace(scope, warnings=warnings), "window", drift, groups, shifts)


def _report(
    scope: Scope, baseline: Baseline, drift: Drift, groups: Sequence[Group], shifts: Shifts
) -> DriftReport:
    if scope.by_probabilities:
        reason = no_groups(scope, "these shifts")
        scope, drift = warned(scope, reason), {**drift, "group_mix": unknown_shift(reason)}
        drift["groups"] = []
    by_group = dict(zip(map(group_key, groups), shifts[1:], strict=False))
    return {
        **heading(scope),
        "version": scope.version,
        "baseline": baseline,
        **drift,
        "inputs": shifts[0] if shifts else [],
        "groups": [
            {**entry, "inputs": by_group.get(group_key(entry["group"].values()), [])}
            for entry in drift["groups"]
        ],
    }


def _largest(sizes: Mapping[Group | None, int]) -> list[Group]:
    return sorted(filter(None, sizes), key=lambda group: (-sizes[group], group))[:MOST_GROUPS]


def _stored_scores(connection: Connection, scope: Scope) -> list[GroupScores] | None:
    """From the daily bins, if these suit the scores: they are equal, and lie from 0 to 1."""
    cells = read_score_cells(connection, scope)
    if scope.model.is_regression or is_beyond_unit(cells):
        return None
    units = np.eye(SCORE_BINS)
    return [GroupScores(cell.group, cell.rows, cell.rows * units[cell.bin]) for cell in cells]


def _inputs_since_training(card: Card, now: GroupSample) -> Shifts:
    reference, columns = card["input_reference"], now.scope.columns
    by_group = {
        group_key(map(entry["group"].get, columns)): entry["counts"]
        for entry in reference["groups"]
        if entry["group"].keys() == set(columns)
    }
    stored = [reference["counts"], *(by_group.get(group_key(group)) for group in now.groups)]
    inputs = []
    for at, bins in enumerate(reference_bins(features_of(card), reference)):
        before = [counts[at] if counts else [0] * bins.size for counts in stored]
        inputs.append(InputCounts(bins, np.array([before, now.counts(bins)])))
    return input_drift(inputs, now.labels, TRAINING)


def _inputs_between(
    connection: Connection, baseline: Scope, scope: Scope, groups: Sequence[Group], rows: int
) -> Shifts:
    samples = (GroupSample(connection, s, groups, rows) for s in (baseline, scope))
    return _compare_samples(connection, *samples)


def _compare_samples(connection: Connection, before: GroupSample, after: GroupSample) -> Shifts:
    is_declared, inputs = after.scope.model.kind == "external", []
    for feature in _seen_features(connection, before, after):
        both = [each.sample.column(feature.name, feature.type)[1] for each in (before, after)]
        bins = InputBins.fit(feature, np.concatenate(both))
        counts = [before.counts(bins, were_seen=is_declared), after.counts(bins)]
        inputs.append(InputCounts(bins, np.array(counts)))
    return input_drift(inputs, after.labels, WINDOWS)


def _seen_features(
    connection: Connection, before: GroupSample, after: GroupSample
) -> Iterator[Feature]:
    """What the newest version saw in training or, for a model served elsewhere, the baseline."""
    schemas = logged_features(connection, after.scope.model)
    served = sorted({part.served for each in (before, after) for part in each.sample.parts})
    for feature in {f.name: f for version in served for f in schemas.get(version, ())}.values():
        if after.scope.model.kind == "trained":
            yield feature
            continue
        values = before.sample.column(feature.name, feature.type)[1]
        if feature.type == "category":
            yield replace(feature, categories=tuple(set(values.tolist()) - {""}))
        else:
            finite = np.unique(values[np.isfinite(values)]).tolist()
            yield replace(feature, range=(finite[0], finite[-1]) if finite[1:] else ())
