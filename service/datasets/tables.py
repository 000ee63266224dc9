from sqlalchemy import JSON, BigInteger, Column, ForeignKey, Integer, LargeBinary, Table, Text

from service.platform.database import metadata, model_reference

datasets = Table(
    "datasets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text),
    Column("bytes", BigInteger, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("parquet_sha256", Text, nullable=False),
    Column("rows", BigInteger, nullable=False),
    Column("column_count", BigInteger, nullable=False),
    Column("contents", JSON, nullable=False),
    Column("created_at", BigInteger, nullable=False),
)

# Hashes of the prediction ids in a dataset that was made from a log, for erasures to look in.
dataset_ids = Table(
    "dataset_ids",
    metadata,
    model_reference(primary_key=True),
    Column("dataset_id", Text, ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    Column("part", Integer, primary_key=True, autoincrement=False),
    Column("digests", LargeBinary, nullable=False),
)
