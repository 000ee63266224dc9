"""The service's Python client."""

from fagtb.client.client import Client
from fagtb.client.errors import JobError, ServiceError
from fagtb.client.jobs import Job
from fagtb.client.results import Dataset, Result, Results

__all__ = ["Client", "Dataset", "Job", "JobError", "Result", "Results", "ServiceError"]
