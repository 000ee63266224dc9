"""A log's values in a table of their own, its overflow, and each row's own negative label."""

from collections import Counter
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_FLAGS = {"true": "1", "false": "0"}
_cohorts = sa.table(
    "cohorts",
    sa.column("id"),
    sa.column("model_id"),
    sa.column("groups", sa.JSON),
    sa.column("segments", sa.JSON),
)
_versions = sa.table("versions", sa.column("model_id"), sa.column("card", sa.JSON))


def upgrade() -> None:
    for name in ("decision_label", "outcome_label"):
        op.add_column("predictions", sa.Column(name, sa.SmallInteger()))
    _create_table(
        "overflows",
        ("name",),
        sa.Column("rows", sa.BigInteger(), nullable=False),
        sa.Column("candidates", sa.JSON(), nullable=False),
    )
    values = _create_table(
        "cohort_values",
        ("key", "name"),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("cohorts", sa.Integer(), nullable=False),
        sa.Column("pinned", sa.Boolean(), nullable=False),
    )
    op.bulk_insert(values, _stored_values(op.get_bind()))


def _create_table(name: str, keys: tuple[str, ...], *columns: sa.Column[Any]) -> sa.Table:
    return op.create_table(
        name,
        sa.Column("model_id", sa.BigInteger(), nullable=False),
        *(sa.Column(key, sa.Text(), nullable=False) for key in keys),
        *columns,
        sa.ForeignKeyConstraint(
            ["model_id"], ["models.id"], name=op.f(f"fk_{name}_model_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("model_id", *keys, name=op.f(f"pk_{name}")),
    )


def _stored_values(connection: sa.Connection) -> list[dict[str, Any]]:
    """Also respells cohorts, since true and 1 were two values, and so were false and 0."""
    spellings: dict[tuple[int, str, str], str] = {}

    def note(model_id: int, name: str, value: str) -> tuple[int, str, str]:
        key = model_id, name, _FLAGS.get(value.casefold(), value.casefold())
        spellings.setdefault(key, value)
        return key

    uses: Counter[tuple[int, str, str]] = Counter()
    for row in connection.execute(sa.select(_cohorts).order_by(_cohorts.c.id)).all():
        for part in ("groups", "segments"):
            keys = [note(row.model_id, *pair) for pair in getattr(row, part).items()]
            uses.update(keys)
            if (respelt := {key[1]: spellings[key] for key in keys}) != getattr(row, part):
                connection.execute(sa.update(_cohorts).filter_by(id=row.id).values({part: respelt}))
    trained = {
        note(model_id, *pair)
        for model_id, card in connection.execute(sa.select(_versions))
        for entry in card["reference"]["groups"]
        for pair in entry["group"].items()
    }
    return [
        dict(zip(("model_id", "name", "key"), key, strict=True))
        | {"value": value, "cohorts": uses[key], "pinned": key in trained}
        for key, value in spellings.items()
    ]
