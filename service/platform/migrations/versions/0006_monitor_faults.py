"""Monitors that know when they are due, alerts about monitors, and receivers that push back."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for table, column in [
        ("monitors", sa.Column("seen_logged", sa.BigInteger(), nullable=False, server_default="0")),
        (
            "monitors",
            sa.Column("seen_amended", sa.BigInteger(), nullable=False, server_default="0"),
        ),
        ("monitors", sa.Column("due_at", sa.BigInteger(), server_default="0")),
        ("monitors", sa.Column("webhook_gone_at", sa.BigInteger())),
        ("alerts", sa.Column("kind", sa.Text(), nullable=False, server_default="breach")),
        ("deliveries", sa.Column("throttled_until", sa.BigInteger())),
    ]:
        op.add_column(table, column)
