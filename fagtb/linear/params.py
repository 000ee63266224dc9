"""The parameters of a job that trains a constrained logistic regression."""

from typing import Literal

from pydantic import Field

from fagtb.params import Params


class LinearParams(Params):
    """The linear classifiers' parameters that JSON can express, with their bounds."""

    covariance_threshold: float | None = Field(
        default=0.01,
        ge=0,
        description="The largest covariance between a group's membership and the log-odds; "
        "null for no constraint.",
    )
    C: float = Field(default=1.0, gt=0, description="The inverse of the penalty's strength.")
    penalty: Literal["l1", "l2", "none"] | None = "l1"
    fit_intercept: bool = True
    max_iter: int = Field(default=100, ge=1, le=100_000)
    train_sensitive_cols: bool = False
    multi_class: Literal["ovr", "ovo"] = "ovr"
    n_jobs: int | None = Field(default=1, ge=-256, le=256)
    random_state: int | None = Field(
        default=None, ge=0, lt=2**32, description="Chooses a job's evaluation rows."
    )


class EqualOpportunityParams(LinearParams):
    center_on: Literal["all", "positives"] = Field(
        default="positives", description="The rows over which a group's share is taken."
    )
