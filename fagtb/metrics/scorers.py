"""Fairness as one number, for scikit-learn's model selection and for regression."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.containers import as_column, as_pandas, column_positions, warn_of_indexes
from fagtb.errors import FagtbWarning, InputError, show, show_all
from fagtb.groups import UNKNOWN, encode_groups
from fagtb.metrics.p_rule import p_rule
from fagtb.metrics.rows import read_numbers
from fagtb.values import Label, label_key

__all__ = ["bootstrap_means", "equal_opportunity_score", "mean_difference", "p_percent_score"]

Column = str | int | list[str] | list[int]


class UndefinedScoreWarning(FagtbWarning, RuntimeWarning):
    """A scorer must return a number, so it returned 0 for a ratio that is undefined."""


def p_percent_score(sensitive_column: Column, positive_target: Label = 1) -> "_RatioScorer":
    """A scorer of the lowest group's selection rate over the highest's; 1 is parity.

    `sensitive_column` is one or more of X's columns, by name or position; their values, or
    intersections, are the groups. Call the scorer as `scorer(estimator, X)`.
    """
    return _RatioScorer(sensitive_column, positive_target, among_positives=False)


def equal_opportunity_score(sensitive_column: Column, positive_target: Label = 1) -> "_RatioScorer":
    """A scorer of the lowest group's true positive rate over the highest's; 1 is parity.

    Call it as `scorer(estimator, X, y_true)`.
    """
    return _RatioScorer(sensitive_column, positive_target, among_positives=True)


@dataclass(frozen=True)
class _RatioScorer:
    sensitive_column: Column
    positive_target: Label
    among_positives: bool

    def __call__(self, estimator: Any, X: Any, y_true: Any = None) -> float:
        classes = getattr(estimator, "classes_", [self.positive_target])
        if not self._is_positive(classes).any():
            raise InputError(
                f"positive_target {show(self.positive_target)} is not one of the estimator's "
                f"labels, {show_all(classes)}"
            )
        groups = encode_groups(self._sensitive_values(X))
        counted = groups.codes != UNKNOWN
        if self.among_positives:
            if y_true is None:
                raise InputError("equal_opportunity_score needs y_true")
            warn_of_indexes(X=X, y_true=y_true)
            counted &= self._is_positive(y_true, len(counted))
        selected = self._is_positive(estimator.predict(X), len(counted))
        rows, hits = (
            np.bincount(groups.codes[chosen], minlength=len(groups.values))
            for chosen in (counted, counted & selected)
        )
        if len(rows) < 2:
            problem = "the rows hold fewer than two groups"
        elif not hits.all():
            kind = "prediction" if rows[hits.argmin()] else "true label"
            problem = f"{groups.name(int(hits.argmin()))} has no positive {kind}"
        else:
            return float(p_rule(hits / rows))
        warnings.warn(f"{problem}, so the score is 0", UndefinedScoreWarning, stacklevel=2)
        return 0.0

    def _sensitive_values(self, X: Any) -> Any:
        table = as_pandas(X, "X")
        table = table.to_frame() if table.ndim == 1 else table
        labels = list(table.columns)
        positions = column_positions(
            self.sensitive_column, labels, "sensitive column", prefer_label=True
        )
        names = [at if labels[at] is None else labels[at] for at in positions]
        chosen = table.iloc[:, positions].set_axis(names, axis=1)
        for name, column in chosen.items():
            values = column.dropna()
            if values.dtype.kind == "f" and (values % 1 != 0).any() and values.nunique() > 2:
                raise InputError(
                    f"sensitive column {show(name)} is continuous; turn it into groups first"
                )
        return chosen

    def _is_positive(self, labels: Any, rows: int | None = None) -> NDArray[np.bool_]:
        codes, values = as_column(labels, "labels").factorize(use_na_sentinel=False)
        if rows not in (None, len(codes)):
            raise InputError(f"X has {rows} rows, but there are {len(codes)} labels")
        positive = label_key(self.positive_target)
        return np.asarray(np.array([label_key(v) == positive for v in values], dtype=bool)[codes])


def mean_difference(predictions: Any, selector: Any) -> float:
    """The regression measure: the absolute difference between two groups' mean predictions.

    `selector` is true (or 1) for one group's rows and false (or 0) for the other's.
    """
    first, second = _two_groups(predictions, selector)
    return float(abs(first.mean() - second.mean()))


def bootstrap_means(
    predictions: Any,
    selector: Any,
    n: int = 2500,
    k: int | None = 25,
    random_state: int | None = None,
) -> NDArray[np.float64]:
    """`n` resampled differences of means, the selected group's less the other's.

    Each draws `k` rows a group with replacement. With `k=None` it draws as many as the group has,
    so that the differences' percentiles are a confidence interval.
    """
    if n < 1 or (k is not None and k < 1):
        raise InputError(f"n and k must be at least 1, got n={n} and k={k}")
    random = np.random.default_rng(random_state)
    first, second = (
        np.array([random.choice(values, k or len(values)).mean() for _ in range(n)])
        for values in _two_groups(predictions, selector)
    )
    return np.asarray(first - second)


def _two_groups(predictions: Any, selector: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    warn_of_indexes(predictions=predictions, selector=selector)
    flags = as_column(selector, "selector").to_numpy(dtype=object, na_value=None)
    if set(flags.tolist()) != {0, 1}:
        raise InputError("selector must be one column of true and false (or 1 and 0), with both")
    values = read_numbers(predictions, "predictions", len(flags))
    if np.isnan(values).any():
        raise InputError(f"predictions is missing at position {np.isnan(values).argmax()}")
    return values[flags == 1], values[flags == 0]
