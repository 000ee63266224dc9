from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Integer, Table, Text

from service.platform.database import metadata

UNFINISHED = ("queued", "running")

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("model", Text, nullable=False),
    Column("dataset_id", Text, nullable=False),
    Column("test_dataset_id", Text),
    Column("request", JSON, nullable=False),
    Column("plan", JSON, nullable=False),
    Column("actor", Text, nullable=False),
    Column("warnings", JSON, nullable=False),
    Column("error", Text),
    Column("version", Integer),
    Column("outcome", JSON, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("started_at", BigInteger),
    Column("finished_at", BigInteger),
)

# What one worker does at a time: a fit, or the scoring of a dataset. A unit is queued, running,
# done, or dropped with its job. `result` holds a finished unit's work until the job's last is in.
units = Table(
    "job_units",
    metadata,
    Column("id", Text, primary_key=True),
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("position", Integer, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("worker_id", Text),
    Column("progress", Double, nullable=False),
    Column("workers_lost", Integer, nullable=False),
    Column("result", JSON),
)

# A worker counts as alive until `expires_at`, by the database's clock.
workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("expires_at", BigInteger, nullable=False),
)
