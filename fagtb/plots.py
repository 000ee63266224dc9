"""Plots in the manner of scikit-learn's displays. They need the `plot` extra (matplotlib).

Each `from_*` method draws and returns a display, whose `plot` draws the same data again and
whose `ax_` and `figure_` are what it last drew on.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, Self

import numpy as np

from fagtb.containers import warn_of_indexes
from fagtb.errors import InputError, show, show_all
from fagtb.figures import Distributions, Fields, Report
from fagtb.groups import encode_groups
from fagtb.metrics.counts import group_name
from fagtb.metrics.disparities import DISPARITIES, disparity_name
from fagtb.metrics.distributions import distributions_from_rows
from fagtb.metrics.report import fairness_report
from fagtb.metrics.rows import read_rows
from fagtb.metrics.wording import TITLES
from fagtb.values import Label, label_index

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator
except ModuleNotFoundError as error:
    raise ImportError("fagtb.plots needs matplotlib: pip install 'fagtb[plot]'") from error

__all__ = ["FrontierDisplay", "GroupRateDisplay", "ScoreDisplay", "TrainingCurveDisplay"]

# Series differ by more than colour.
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "osD^v"
_GUIDE: dict[str, Any] = {"color": "0.35", "linestyle": ":", "linewidth": 1.2}


class _Display(ABC):
    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        self.ax_ = ax or pyplot.subplots(layout="constrained")[1]
        self.figure_ = self.ax_.figure
        self._draw(self.ax_)
        self.ax_.spines[["top", "right"]].set_visible(False)
        return self

    @abstractmethod
    def _draw(self, ax: Axes) -> None: ...


class TrainingCurveDisplay(_Display):
    """Accuracy and fairness by boosting round."""

    def __init__(self, history: Mapping[str, Sequence[Any]], metrics: Sequence[str]) -> None:
        _check_names(metrics, [name for name in history if name != "round"])
        self.history, self.metrics = history, metrics

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, metrics: Sequence[str] | None = None, ax: Axes | None = None
    ) -> Self:
        """`metrics` are keys of `history_`; by default, accuracy and what the model constrains."""
        if not hasattr(estimator, "history_"):
            raise InputError("training curves need a fitted FAGTBClassifier")
        constrained = {
            "equalized_odds": ["fpr_difference", "fnr_difference"],
            "equal_opportunity": ["fnr_difference"],
        }.get(estimator.constraint, ["p_rule"])
        return cls(estimator.history_, metrics or ["accuracy", *constrained]).plot(ax)

    def _draw(self, ax: Axes) -> None:
        for name, dashes in zip(self.metrics, cycle(_DASHES)):
            values = np.array(self.history[name], dtype=float)
            ax.plot(self.history["round"], values, dashes, label=TITLES.get(name, name))
        ax.set(xlabel="round", ylim=(0, None))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.legend(frameon=False)


class FrontierDisplay(_Display):
    """Accuracy against a disparity for several models; a line joins those that none beats."""

    def __init__(self, reports: Mapping[str, Fields], metric: str = "p_rule") -> None:
        _check_names([metric], list(DISPARITIES))
        if not reports:
            raise InputError("a frontier needs at least one model")
        for name, report in reports.items():
            for figure in (metric, "accuracy"):
                if reason := report["metrics"][figure].get("reason"):
                    raise InputError(f"{show(name)} has no {TITLES[figure]}: {reason}")
        self.reports, self.metric = reports, metric

    @classmethod
    def from_estimators(
        cls,
        estimators: Mapping[str, Any],
        X: Any,
        y: Any,
        *,
        sensitive_features: Any,
        metric: str = "p_rule",
        pos_label: Label | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """`estimators` maps names to fitted classifiers. Use rows that none of them saw."""
        reports = {
            name: _report_of(estimator, X, y, sensitive_features, pos_label)
            for name, estimator in estimators.items()
        }
        return cls.from_reports(reports, metric=metric, ax=ax)

    @classmethod
    def from_reports(
        cls, reports: Mapping[str, Fields], *, metric: str = "p_rule", ax: Axes | None = None
    ) -> Self:
        return cls(reports, metric).plot(ax)

    def _draw(self, ax: Axes) -> None:
        fairness, accuracy = (
            [report["metrics"][name] for report in self.reports.values()]
            for name in (self.metric, "accuracy")
        )
        (x, x_errors), (y, y_errors) = _with_errors(fairness), _with_errors(accuracy)
        is_ratio = DISPARITIES[disparity_name(self.metric)].is_ratio
        fairest_first = np.lexsort((-y, -x if is_ratio else x))
        best = fairest_first[y[fairest_first] >= np.maximum.accumulate(y[fairest_first])]
        ax.plot(x[best], y[best], color="C0", linewidth=1.2)
        ax.errorbar(x, y, y_errors, x_errors, "o", color="C0", ecolor="0.75", elinewidth=1)
        for name, *point in zip(self.reports, x, y, strict=True):
            ax.annotate(_literal(name), (point[0], point[1]), (5, 6), textcoords="offset points")
        fairer = "higher" if is_ratio else "lower"
        ax.set(xlabel=f"{TITLES[self.metric]} ({fairer} is fairer)", ylabel="accuracy")


class ScoreDisplay(_Display):
    """Each group's histogram of scores, as shares of that group."""

    def __init__(self, distributions: Distributions, threshold: float | None = None) -> None:
        self.distributions, self.threshold = distributions, threshold

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        sensitive_features: Any,
        pos_label: Label | None = None,
        ax: Axes | None = None,
    ) -> Self:
        warn_of_indexes(X=X, sensitive_features=sensitive_features)
        scores = estimator.predict_proba(X)[:, _positive_place(estimator, pos_label)]
        threshold = getattr(estimator, "threshold_", None) if pos_label is None else None
        return cls.from_predictions(
            scores, sensitive_features=sensitive_features, threshold=threshold, ax=ax
        )

    @classmethod
    def from_predictions(
        cls,
        scores: Any,
        *,
        sensitive_features: Any,
        threshold: float | None = None,
        ax: Axes | None = None,
    ) -> Self:
        warn_of_indexes(scores=scores, sensitive_features=sensitive_features)
        rows, groups = read_rows(None, scores=scores), encode_groups(sensitive_features)
        return cls(distributions_from_rows(rows, groups), threshold).plot(ax)

    def _draw(self, ax: Axes) -> None:
        scored = [group for group in self.distributions["groups"] if group["rows"]]
        edges, steps = self.distributions["edges"], []
        for place, (group, dashes) in enumerate(zip(scored, cycle(_DASHES))):
            shares = np.array(group["score_histogram"]) / group["rows"]
            ax.stairs(shares, edges, fill=True, alpha=0.12, color=f"C{place}")
            steps.append(ax.stairs(shares, edges, color=f"C{place}", ls=dashes, linewidth=1.6))
        if self.threshold is not None:
            ax.axvline(self.threshold, **_GUIDE)
        ax.set(xlabel="score", ylabel="share of the group")
        # Handed over directly, since a legend skips labels that start with an underscore.
        ax.legend(steps, list(_names(scored)), frameon=False)


class GroupRateDisplay(_Display):
    """Rates by group, with their 95% intervals. An undefined rate has no mark."""

    def __init__(self, report: Fields, rates: Sequence[str] = ("selection_rate",)) -> None:
        if not report["groups"]:
            raise InputError("the report has no groups to draw")
        self.report, self.rates = report, [rates] if isinstance(rates, str) else rates
        _check_names(self.rates, [name for name in TITLES if name in report["groups"][0]])

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        sensitive_features: Any,
        rates: Sequence[str] = ("selection_rate",),
        pos_label: Label | None = None,
        ax: Axes | None = None,
    ) -> Self:
        return cls(_report_of(estimator, X, y, sensitive_features, pos_label), rates).plot(ax)

    @classmethod
    def from_report(
        cls, report: Fields, *, rates: Sequence[str] = ("selection_rate",), ax: Axes | None = None
    ) -> Self:
        """`report` is the result of `fairness_report`, or the JSON of `/fairness`."""
        return cls(report, rates).plot(ax)

    def _draw(self, ax: Axes) -> None:
        groups = self.report["groups"]
        places = np.arange(len(groups))
        offsets = np.linspace(-0.4, 0.4, len(self.rates) + 2)[1:-1]
        for rate, offset, marker in zip(self.rates, offsets, cycle(_MARKERS)):
            values, errors = _with_errors([group[rate] for group in groups])
            ax.errorbar(values, places + offset, xerr=errors, fmt=marker, label=TITLES[rate])
        if any(rate.endswith("impact_ratio") for rate in self.rates):
            ax.axvline(self.report["metrics"]["p_rule"]["threshold"], **_GUIDE)
        ax.set_yticks(places, list(_names(groups)))
        ax.set_ylim(len(groups) - 0.5, -0.5)
        ax.grid(axis="x", color="0.9")
        if "mean_score" not in self.rates:
            ax.set_xlim(left=0)
        if len(self.rates) > 1:
            # Inside the axes, the legend's marks would pass for a group's.
            ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
        ax.set_xlabel(f"{TITLES[self.rates[0]] if len(self.rates) == 1 else 'rate'} (95% interval)")


def _report_of(estimator: Any, X: Any, y: Any, groups: Any, pos_label: Label | None) -> Report:
    warn_of_indexes(X=X, sensitive_features=groups)
    decisions, place = estimator.predict(X), _positive_place(estimator, pos_label)
    scores = estimator.predict_proba(X)[:, place] if hasattr(estimator, "predict_proba") else None
    positive = estimator.classes_[place]
    return fairness_report(
        decisions, sensitive_features=groups, y_true=y, scores=scores, pos_label=positive
    )


def _positive_place(estimator: Any, pos_label: Label | None) -> int:
    classes = list(estimator.classes_)
    label = getattr(estimator, "pos_label_", classes[-1]) if pos_label is None else pos_label
    return label_index(label, classes, "pos_label")


def _with_errors(estimates: Sequence[Fields]) -> tuple[Any, Any]:
    """The values (NaN where undefined) and their distances to the two ends of the interval."""
    values, lows, highs = (
        np.array([each.get(part) for each in estimates], dtype=float)
        for part in ("value", "low", "high")
    )
    return values, np.array([values - lows, highs - values])


def _check_names(names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{show(name)} cannot be drawn; choose from {show_all(known)}")


def _names(groups: Sequence[Fields]) -> Iterator[str]:
    return (_literal(group_name(group["group"])) for group in groups)


def _literal(text: object) -> str:
    """matplotlib would read "$10 to $20" as mathematics."""
    return str(text).replace("$", r"\$")
