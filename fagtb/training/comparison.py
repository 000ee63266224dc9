"""Two models on the same rows: what one costs against the other, and who gains and loses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from scipy.special import ndtri

from fagtb.explain.explainer import Explainer
from fagtb.explain.sampling import sampled_contributions
from fagtb.figures import Fields
from fagtb.metrics.conditions import BinnedFeature, Condition
from fagtb.metrics.intervals import ALPHA, Floats
from fagtb.metrics.performance import Flags, Measured, difference, interval, rate
from fagtb.metrics.regression_performance import deviation
from fagtb.model.card import Changes, Driver, FairnessCost, GroupChange, SegmentChange
from fagtb.model.encoder import Columns, Encoder
from fagtb.model.features import Feature
from fagtb.model.task import Regression, Task
from fagtb.model.terms import Opaque, Terms
from fagtb.scoring.session import OnnxSession
from fagtb.training.evaluation import Judged
from fagtb.training.reliance import group_reliance
from fagtb.training.rows import LabeledRows
from fagtb.training.spec import Valuation
from fagtb.training.targets import Targets

# A regression's score has changed when it moves by this share of the scores' deviation.
LEAST_CHANGE = 0.1
_REPORTED = ("accuracy", "p_rule", "fpr_difference", "fnr_difference")
_EXPLAINED_ROWS = 300
_FEWEST_ROWS, _MOST_SEGMENTS, _CATEGORIES_AN_INPUT = 30, 10, 3


class Model(Protocol):
    """A model that has just been fitted, or one that was stored."""

    @property
    def features(self) -> tuple[Feature, ...]: ...
    @property
    def task(self) -> Task: ...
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
    def results(self) -> Floats:
        return results_of(self.model.task, self.scores)

    @property
    def inputs(self) -> dict[str, Any]:
        return {f.name: c for f, c in zip(self.model.features, self.columns, strict=True)}


def results_of(task: Task, scores: Floats) -> Floats:
    """What each row gets: 1 if it is selected and 0 if not, or else a regression's score."""
    return task.decide(scores).astype(np.float64) if task.labels else scores


def fairness_cost(
    before: Scored, after: Scored, targets: Targets, valuation: Valuation
) -> FairnessCost:
    """Both models' figures, and their differences."""

    def figures(scored: Scored) -> tuple[dict[str, float | None], dict[str, Measured]]:
        judged = Judged(scored.scores, scored.model.task, targets, valuation)
        found = judged.measures()
        values = {name: interval(measured)["value"] for name, measured in found.items()}
        if targets.are_numbers:
            return {name: f["value"] for name, f in judged.goal_figures().items()} | values, found
        reported: Fields = judged.report(None)["metrics"]
        accuracy = rate(scored.results == targets.outcomes, targets.row_weights)
        values = {name: reported[name]["value"] for name in _REPORTED} | values
        return values, {"accuracy": accuracy, **found}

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
    task, weights = after.model.task, targets.row_weights
    old, new, unit = before.results, after.results, 1.0
    if isinstance(task, Regression):
        unit = max(deviation(old, weights), deviation(new, weights)) or 1.0
    gains = (old - new if task.lower_is_better else new - old) / unit
    gained, lost = gains > LEAST_CHANGE, gains < -LEAST_CHANGE
    drivers = _drivers(before, after)
    ranked = [driver["input"] for driver in drivers]
    shift = new - old
    if _share_a_scale(before, after):
        shift = task.raw_scores(after.scores) - task.raw_scores(before.scores)
    found: Changes = {
        "baseline": baseline,
        "changed_decisions": interval(rate(gained | lost, weights))["value"] or 0.0,
        "groups": _groups(old, new, gained, lost, targets),
        "drivers": drivers,
        "segments": _segments(before.inputs | after.inputs, old, new, unit, weights),
        "group_reliance": group_reliance(
            shift, after.model.features, after.columns, targets, other_rows, ranked
        ),
    }
    if isinstance(task, Regression):
        found["least_change"], found["lower_is_better"] = LEAST_CHANGE * unit, task.lower_is_better
    return found


def _groups(
    before: Floats, after: Floats, gained: Flags, lost: Flags, targets: Targets
) -> list[GroupChange]:
    """A group whose probabilities say too little is left out."""
    old, new, moved = map(targets.group_means, (before, after, after - before))
    unweighted, sizes = replace(targets, weights=None, exposure=None), targets.group_sizes()
    gains, losses = map(unweighted.group_means, (gained, lost))
    return [
        {
            "group": targets.group_label(code),
            "rows": round(sizes[code]),
            "before": earlier,
            "after": later,
            "difference": moved[code],
            "gained": round(sizes[code] * (gains[code]["value"] or 0)),
            "lost": round(sizes[code] * (losses[code]["value"] or 0)),
        }
        for code in old
        if (earlier := old[code]["value"]) is not None and (later := new[code]["value"]) is not None
    ]


def _has_log_link(scored: Scored) -> bool:
    return isinstance(task := scored.model.task, Regression) and task.link == "log"


def _share_a_scale(before: Scored, after: Scored) -> bool:
    return _has_log_link(before) == _has_log_link(after)


def _drivers(before: Scored, after: Scored) -> list[Driver]:
    """Each input's share of the variance of the change in raw scores, by its Shapley values."""
    rows = np.random.default_rng(0).permutation(len(after.scores))[:_EXPLAINED_ROWS]
    names = list(before.inputs | after.inputs)
    places = {name: place for place, name in enumerate(names)}
    parts, size = np.zeros((len(rows), len(names))), 0.0
    for sign, scored in ((-1, before), (1, after)):
        own = _contributions(scored.model, [column[rows] for column in scored.columns])
        if _has_log_link(scored) and not _share_a_scale(before, after):
            # Into the label's units, by the link's slope halfway from the typical score.
            own = (own - own.mean(axis=0)) * np.sqrt(
                scored.scores[rows, None] * scored.scores.mean()
            )
        parts[:, [places[name] for name in scored.inputs]] += sign * own
        size = max(size, float(np.abs(own).max()))
    parts -= parts.mean(axis=0)
    # An input that works against the change has no share in it.
    shares = np.maximum(parts.sum(axis=1) @ parts, 0) / (size or 1.0) ** 2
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
    inputs: Mapping[str, Any], before: Floats, after: Floats, unit: float, weights: Floats
) -> list[SegmentChange]:
    """The conditions on one input under which the mean result surely moved most."""
    everyone = np.arange(len(weights))
    sums = (
        None,
        weights,
        weights**2,
        weights * before,
        weights * after,
        weights * ((after - before) / unit) ** 2,
    )
    # Each input offers up to about a hundred conditions, and one of so many would move by chance.
    z = -float(ndtri(ALPHA / (200 * len(inputs))))
    found: list[tuple[float, SegmentChange]] = []
    for name, values in inputs.items():
        feature = BinnedFeature.cut(name, values, everyone)
        rows, total, squares, old, new, flips = (_by_span(feature, each) for each in sums)
        total = np.maximum(total, 1e-100)
        sizes, moved = (
            np.maximum(total**2 / np.maximum(squares, 1e-200), 1),
            (new - old) / total / unit,
        )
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
