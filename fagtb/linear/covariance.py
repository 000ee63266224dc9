"""The covariance between sensitive attributes and a linear model's log-odds (Zafar et al. 2017)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from fagtb.errors import InputError, LimitError, show_all
from fagtb.groups import UNKNOWN, encode_groups

Floats = NDArray[np.float64]

MAX_GROUPS = 500


def group_indicators(sensitive_features: Any) -> Floats:
    """A 0/1 column for each group, or one column for two; NaN where the group is unknown."""
    groups = encode_groups(sensitive_features)
    count = len(groups.values)
    if count < 2:
        raise InputError(f"{show_all(groups.columns)} gives fewer than two groups")
    if count > MAX_GROUPS:
        raise LimitError(f"{show_all(groups.columns)} gives {count} groups, over {MAX_GROUPS}")
    codes = groups.codes[:, None]
    return np.where(codes == UNKNOWN, np.nan, codes == np.arange(count if count > 2 else 1))


def column_attributes(columns: Any) -> Floats:
    """Sensitive columns as numbers: numbers and flags stay, and text becomes indicators."""
    if not hasattr(columns, "iloc"):
        return np.asarray(columns.toarray() if hasattr(columns, "toarray") else columns)
    return np.hstack(
        [
            check_array(column.to_frame(), dtype=np.float64)
            if column.dtype.kind in "fiub"
            else group_indicators(column)
            for _, column in columns.items()
        ]
    )


def covariance_forms(design: Any, attributes: Floats, counted: Floats, centring: Floats) -> Floats:
    """(attributes, coefficients): times θ, the mean of (z - z̄) · log-odds.

    `counted` weighs the rows in that mean, and `centring` the rows in z̄.
    """
    forms = []
    for values in attributes.T:
        known = ~np.isnan(values)
        if counted[known].any():
            mean = np.average(values[known], weights=centring[known])
            deviations = np.where(known, values - mean, 0.0)
            forms.append(design.T @ (counted * deviations) / counted[known].sum())
    return np.reshape(forms, (-1, design.shape[1]))
