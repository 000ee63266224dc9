"""Numeric outcomes, groups as probabilities, shadows' failures, and datasets made from the log."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_OPTIONAL: dict[str, dict[str, Any]] = {
    "predictions": {
        "outcome_sent": sa.Double,
        "exposure": sa.Double,
        "outcome_value": sa.Double,
        "probabilities": sa.Text,
        "area": sa.Text,
        "failed_version": sa.Integer,
        "failed_cause": sa.SmallInteger,
    },
    "deployments": {"note": sa.Text},
    "alerts": {"ending": sa.Text, "causes_due_at": sa.BigInteger},
}
_CELL = {
    "role": sa.SmallInteger,
    "day": sa.Integer,
    "version": sa.Integer,
    "cohort_id": sa.BigInteger,
    "outcome": sa.SmallInteger,
    "decision": sa.SmallInteger,
    "area": sa.BigInteger,
    "part": sa.SmallInteger,
}


def upgrade() -> None:
    for table, columns in _OPTIONAL.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind()))
    op.create_index(op.f("ix_alerts_causes_due_at"), "alerts", ["causes_due_at"])
    for name in ("outcome_sum", "outcome_square_sum", "error_sum", "error_square_sum"):
        op.add_column("counts", _sum(name))
    op.create_table(
        "probability_counts",
        sa.Column("model_id", sa.BigInteger(), nullable=False),
        *(sa.Column(name, kind(), nullable=False) for name, kind in _CELL.items()),
        sa.Column("rows", sa.BigInteger(), nullable=False),
        *(_sum(f"sum_{at}") for at in range(16)),
        _reference("probability_counts", "model_id", "models.id"),
        sa.PrimaryKeyConstraint("model_id", *_CELL, name=op.f("pk_probability_counts")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "dataset_ids",
        sa.Column("model_id", sa.BigInteger(), nullable=False),
        sa.Column("dataset_id", sa.Text(), nullable=False),
        sa.Column("part", sa.Integer(), nullable=False),
        sa.Column("digests", sa.LargeBinary(), nullable=False),
        _reference("dataset_ids", "model_id", "models.id"),
        _reference("dataset_ids", "dataset_id", "datasets.id"),
        sa.PrimaryKeyConstraint("model_id", "dataset_id", "part", name=op.f("pk_dataset_ids")),
    )


def _sum(name: str) -> sa.Column[float]:
    return sa.Column(name, sa.Double(), nullable=False, server_default="0")


def _reference(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
    name = op.f(f"fk_{table}_{column}")
    return sa.ForeignKeyConstraint([column], [target], name=name, ondelete="CASCADE")
