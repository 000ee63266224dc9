"""One table for everything that waits to be deleted."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    pending = op.create_table(
        "pending_deletions",
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("kind", "target", name=op.f("pk_pending_deletions")),
    )
    connection = op.get_bind()
    keys = connection.scalars(sa.text("SELECT key FROM discarded_files"))
    targets = {("files", key) for key in keys}
    models = sa.text("SELECT model_id, sources FROM deleted_models").columns(sources=sa.JSON)
    for model_id, sources in connection.execute(models):
        targets |= {("log", str(model_id)), *(("files", f"models/{name}") for name in sources)}
    op.bulk_insert(pending, [{"kind": kind, "target": target} for kind, target in targets])
    op.drop_table("discarded_files")
    op.drop_table("deleted_models")
