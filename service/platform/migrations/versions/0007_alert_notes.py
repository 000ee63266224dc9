"""Alerts that can be acknowledged, and sent to named channels."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("alerts", sa.Column("acknowledged_at", sa.BigInteger()))
    op.add_column("alerts", sa.Column("acknowledged_by", sa.Text()))
    op.add_column("alerts", sa.Column("note", sa.Text()))
    op.add_column("monitors", sa.Column("channels", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("deliveries", sa.Column("channel", sa.Text()))
