"""Two models on the same rows: what one costs against the other, and who gains and loses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.special import logit, ndtri

from fagtb.explain.explainer import Explainer
from fagtb.explain.sampling import sampled_contributions
from fagtb.figures import Fields
from fagtb.metrics.conditions import BinnedFeature, Condition
from fagtb.metrics.intervals import ALPHA, Floats
from fagtb.metrics.performance import Flags, Measure, Measured, difference, interval, measures, rate
from fagtb.model.card import Changes, Driver, FairnessCost, GroupChange, SegmentChange
from fagtb.model.encoder import Columns, Encoder
from fagtb.model.features import Feature
from fagtb.model.task import Classification
from fagtb.model.terms import Opaque, Terms
from fagtb.scoring.session import OnnxSession
from fagtb.training.evaluation import held_out_report
from fagtb.training.reliance import group_reliance
from fagtb.training.rows import LabeledRows
from fagtb.training.targets import Targets

_REPORTED = ("accuracy", "p_rule", "fpr_difference", "fnr_difference")
_EXPLAINED_ROWS = 300
_FEWEST_ROWS, _MOST_SEGMENTS, _CATEGORIES_AN_INPUT = 30, 10, 3
_SURE = 1e-15


class Model(Protocol):
    """A model that has just been fitted, or one that was stored."""

    @property
    def features(self) -> tuple[Feature, ...]: ...
    @property
    def task(self) -> Classification: ...
    @property
    def terms(self) -> Terms: ...
    @property
    def graph(self) -> bytes: ...


@dataclass(frozen=True)
class Scored:
    """A model with its inputs and its scores on some rows."""

    model: Model
    columns: Columns
    scores: Floats

    @classmethod
    def of(cls, model: Model, columns: Columns) -> "Scored":
        return cls(model, columns, OnnxSession(model.graph, model.features).scores(columns))

    @property
    def selected(self) -> Flags:
        return self.model.task.decide(self.scores).astype(bool)

    @property
    def inputs(self) -> dict[str, Any]:
        return {f.name: c for f, c in zip(self.model.features, self.columns, strict=True)}


def fairness_cost(
    before: Scored, after: Scored, targets: Targets, payoffs: Mapping[Any, float] | None
) -> FairnessCost:
    """Both models' figures, and their differences."""
    weights, positive = targets.row_weights, targets.outcomes == 1

    def figures(scored: Scored) -> tuple[dict[str, float | None], dict[str, Measured]]:
        found = measures(scored.scores, scored.selected, positive, weights, payoffs)
        reported: Fields = held_out_report(scored.selected, scored.scores, targets, None)["metrics"]
        values = {name: reported[name]["value"] for name in _REPORTED}
        values |= {name: interval(measured)["value"] for name, measured in found.items()}
        return values, {"accuracy": rate(scored.selected == positive, weights), **found}

    (plain, old), (fair, new) = figures(before), figures(after)
    return {
        "plain": plain,
        "fair": fair,
        "difference": {
            name: None if value is None or (base := plain[name]) is None else value - base
            for name, value in fair.items()
        },
        "paired": {name: difference(new[name], old[name]) for name in new},
    }


def changes(
    before: Scored, after: Scored, targets: Targets, baseline: str | int, other_rows: LabeledRows
) -> Changes:
    """Who gains and loses from `before` to `after`.

    What `after`'s inputs reveal of the groups is learnt from `other_rows`, which may be these.
    """
    old, new = (logit(np.clip(each.scores, _SURE, 1 - _SURE)) for each in (before, after))
    drivers = _drivers(before, after)
    ranked = [driver["input"] for driver in drivers]
    weights = targets.row_weights
    return {
        "baseline": baseline,
        "changed_decisions": _value(rate(before.selected != after.selected, weights)),
        "groups": _groups(before.selected, after.selected, targets),
        "drivers": drivers,
        "segments": _segments(
            before.inputs | after.inputs, before.selected, after.selected, weights
        ),
        "group_reliance": group_reliance(
            new - old, after.model.features, after.columns, targets, other_rows, ranked
        ),
    }


def _value(measured: Measured) -> float:
    return measured.value if isinstance(measured, Measure) else 0.0


def _groups(before: Flags, after: Flags, targets: Targets) -> list[GroupChange]:
    entries: list[GroupChange] = []
    for code, rows in targets.rows_by_group():
        old, new, weights = before[rows], after[rows], targets.row_weights[rows]
        rates = rate(old, weights), rate(new, weights)
        entries.append(
            {
                "group": targets.group_label(code),
                "rows": len(rows),
                "before": _value(rates[0]),
                "after": _value(rates[1]),
                "difference": difference(rates[1], rates[0]),
                "gained": int(np.count_nonzero(new & ~old)),
                "lost": int(np.count_nonzero(old & ~new)),
            }
        )
    return entries


def _drivers(before: Scored, after: Scored) -> list[Driver]:
    """Each input's share of the variance of the change in log-odds, by its Shapley values."""
    rows = np.random.default_rng(0).permutation(len(after.scores))[:_EXPLAINED_ROWS]
    names = list(before.inputs | after.inputs)
    places = {name: place for place, name in enumerate(names)}
    parts = np.zeros((len(rows), len(names)))
    for sign, scored in ((-1, before), (1, after)):
        own = _contributions(scored.model, [column[rows] for column in scored.columns])
        parts[:, [places[name] for name in scored.inputs]] += sign * own
    parts -= parts.mean(axis=0)
    # An input that works against the change has no share in it.
    shares = np.maximum(parts.sum(axis=1) @ parts, 0)
    return [
        {"input": names[place], "share": float(shares[place] / shares.sum())}
        for place in np.argsort(-shares, kind="stable")
        if shares[place] > 1e-12
    ]


def _contributions(model: Model, columns: Columns) -> Floats:
    if isinstance(model.terms, Opaque):
        score = OnnxSession(model.graph, model.features).scores
        return sampled_contributions(lambda mixed: model.task.raw_scores(score(mixed)), columns)
    encoder = Encoder(model.features)
    matrix = encoder.matrix_of_columns(columns)
    return Explainer(model.terms, encoder.names, matrix).contributions(matrix)


def _segments(
    inputs: Mapping[str, Any], before: Flags, after: Flags, weights: Floats
) -> list[SegmentChange]:
    """The conditions on one input under which the selection rate surely moved most."""
    everyone = np.arange(len(weights))
    sums = (
        None,
        weights,
        weights**2,
        weights * before,
        weights * after,
        weights * (before != after),
    )
    # Each input offers up to about a hundred conditions, and one of so many would move by chance.
    z = -float(ndtri(ALPHA / (200 * len(inputs))))
    found: list[tuple[float, SegmentChange]] = []
    for name, values in inputs.items():
        feature = BinnedFeature.cut(name, values, everyone)
        rows, total, squares, old, new, flips = (_by_span(feature, each) for each in sums)
        total = np.maximum(total, 1e-100)
        sizes, moved = np.maximum(total**2 / np.maximum(squares, 1e-200), 1), (new - old) / total
        errors = np.sqrt((np.maximum(flips / total - moved**2, 0) + 1 / sizes) / sizes)
        sure = np.where(sizes >= _FEWEST_ROWS, np.abs(moved) - z * errors, 0)
        for span in _best_spans(feature, sure, moved):
            entry: SegmentChange = {
                "where": str(Condition(feature, *feature.spans[span].tolist())),
                "rows": int(rows[span]),
                "before": float(old[span] / total[span]),
                "after": float(new[span] / total[span]),
            }
            found.append((sure[span], entry))
    surest = [entry for _, entry in sorted(found, key=lambda pair: -pair[0])[:_MOST_SEGMENTS]]
    return sorted(surest, key=lambda entry: -abs(entry["after"] - entry["before"]))


def _by_span(feature: BinnedFeature, values: Floats | None) -> Floats:
    running: Floats = np.append(0.0, np.cumsum(np.bincount(feature.bins, values, feature.size)))
    return running[feature.spans[:, 1] + 1] - running[feature.spans[:, 0]]


def _best_spans(feature: BinnedFeature, sure: Floats, moved: Floats) -> Sequence[int]:
    """A few falls and a few rises; of a number's ranges, which overlap, one of each."""
    ranked = np.argsort(-sure, kind="stable")[: np.count_nonzero(sure > 0)]
    most = _CATEGORIES_AN_INPUT if feature.categories else 1
    return [*ranked[moved[ranked] < 0][:most], *ranked[moved[ranked] > 0][:most]]
