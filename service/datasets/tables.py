from sqlalchemy import JSON, BigInteger, Column, Table, Text

from service.platform.database import metadata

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
