from sqlalchemy import JSON, BigInteger, Column, Double, Integer, Table, Text

from service.platform.database import Serial, metadata, model_reference

# An id is never reused, so nothing cached for a deleted model can reach a new one of its name.
models = Table(
    "models",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("definition", JSON, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    sqlite_autoincrement=True,
)

versions = Table(
    "versions",
    metadata,
    model_reference(primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("source", Text, nullable=False, unique=True),
    Column("job_id", Text, nullable=False),
    Column("dataset_id", Text, nullable=False),
    Column("data_hash", Text, nullable=False),
    Column("graph_sha256", Text, nullable=False),
    Column("explainer_sha256", Text, nullable=False),
    Column("card", JSON, nullable=False),
    Column("created_at", BigInteger, nullable=False),
)

deployments = Table(
    "deployments",
    metadata,
    model_reference(primary_key=True),
    Column("revision", Integer, primary_key=True, autoincrement=False),
    Column("live", Integer),
    Column("canary", Integer),
    Column("canary_share", Double),
    Column("shadow", Integer),
    Column("actor", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("note", Text),
)
