"""Fair models, and the figures that show whether they are fair."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fagtb.errors import FagtbError, FagtbWarning, InputError
from fagtb.version import __version__ as __version__

if TYPE_CHECKING:
    from fagtb.boosting.classifier import FAGTBClassifier
    from fagtb.boosting.regressor import FAGTBRegressor
    from fagtb.client.client import Client
    from fagtb.linear.classifiers import DemographicParityClassifier, EqualOpportunityClassifier
    from fagtb.linear.information_filter import InformationFilter
    from fagtb.metrics.report import fairness_report
    from fagtb.metrics.scorers import (
        bootstrap_means,
        equal_opportunity_score,
        mean_difference,
        p_percent_score,
    )
    from fagtb.probabilities import GroupProbabilities
    from fagtb.scoring.scorer import load_model

# onnxruntime reports to its maker unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "Client",
    "DemographicParityClassifier",
    "EqualOpportunityClassifier",
    "FAGTBClassifier",
    "FAGTBRegressor",
    "FagtbError",
    "FagtbWarning",
    "GroupProbabilities",
    "InformationFilter",
    "InputError",
    "bootstrap_means",
    "equal_opportunity_score",
    "fairness_report",
    "load_model",
    "mean_difference",
    "p_percent_score",
]

# Imported on first use, so that the API process and `fagtb --help` do not pay for scikit-learn.
_MODULES = {
    "Client": "fagtb.client.client",
    "DemographicParityClassifier": "fagtb.linear.classifiers",
    "EqualOpportunityClassifier": "fagtb.linear.classifiers",
    "FAGTBClassifier": "fagtb.boosting.classifier",
    "FAGTBRegressor": "fagtb.boosting.regressor",
    "GroupProbabilities": "fagtb.probabilities",
    "InformationFilter": "fagtb.linear.information_filter",
    "bootstrap_means": "fagtb.metrics.scorers",
    "equal_opportunity_score": "fagtb.metrics.scorers",
    "fairness_report": "fagtb.metrics.report",
    "load_model": "fagtb.scoring.scorer",
    "mean_difference": "fagtb.metrics.scorers",
    "p_percent_score": "fagtb.metrics.scorers",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fagtb' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
