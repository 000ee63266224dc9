"""Monitors that know when they are due, alerts about monitors, and receivers that push back."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for name in ("seen_logged", "seen_amended"):
        op.add_column(
            "monitors", sa.Column(name, sa.BigInteger(), nullable=False, server_default="0")
        )
    op.add_column("monitors", sa.Column("due_at", sa.BigInteger(), server_default="0"))
    op.add_column("monitors", sa.Column("webhook_gone_at", sa.BigInteger()))
    op.add_column("alerts", sa.Column("kind", sa.Text(), nullable=False, server_default="breach"))
    op.add_column("deliveries", sa.Column("throttled_until", sa.BigInteger()))
