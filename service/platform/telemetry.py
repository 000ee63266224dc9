"""Prometheus metrics of this replica. Labels never hold a caller's own text."""

import os

from prometheus_client import CollectorRegistry, Counter, Histogram, multiprocess

_REGISTRY = CollectorRegistry()

REQUESTS = Histogram(
    "fagtb_request_seconds",
    "Time to answer a request.",
    ["method", "route", "status"],
    buckets=(0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
    registry=_REGISTRY,
)
PREDICTIONS = Counter(
    "fagtb_predictions", "Predictions committed to the log.", ["model"], registry=_REGISTRY
)
SHADOW_FAILURES = Counter(
    "fagtb_shadow_failures", "Records that a shadow could not score.", ["model"], registry=_REGISTRY
)
COMMITS = Histogram(
    "fagtb_log_commit_seconds", "Time to commit one batch to the log.", registry=_REGISTRY
)


def replica_registry() -> CollectorRegistry:
    """These metrics, summed over the processes of `--processes N`."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return _REGISTRY
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return registry
