from collections.abc import Iterable

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKeyConstraint,
    Index,
    Integer,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    text,
)

from service.platform.database import Serial, metadata, model_reference

# Each combination of group and segment values is stored once, and rows refer to it.
cohorts = Table(
    "cohorts",
    metadata,
    Column("id", Serial, primary_key=True),
    model_reference(),
    Column("key", Text, nullable=False),
    Column("groups", JSON, nullable=False),
    Column("segments", JSON, nullable=False),
    UniqueConstraint("model_id", "key"),
    sqlite_autoincrement=True,
)

# Each value of the column `name`, as it is compared and as it is spelt, and its number of cohorts.
cohort_values = Table(
    "cohort_values",
    metadata,
    model_reference(primary_key=True),
    Column("key", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Column("cohorts", Integer, nullable=False),
    Column("pinned", Boolean, nullable=False),
)

# The records whose value of the column `name` found no room, and checksums of the commonest values.
overflows = Table(
    "overflows",
    metadata,
    model_reference(primary_key=True),
    Column("name", Text, primary_key=True),
    Column("rows", BigInteger, nullable=False),
    Column("candidates", JSON, nullable=False),
)

# No foreign keys here: they would be checked for every row. The counts written in the same
# transaction have one, which stops a write to a model that has just been deleted.
predictions = Table(
    "predictions",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("model_id", BigInteger, nullable=False),
    Column("prediction_id", Text, nullable=False),
    Column("decided_at", BigInteger, nullable=False),
    Column("version", Integer, nullable=False),
    Column("score", Double),
    Column("decision", SmallInteger, nullable=False),
    Column("outcome", SmallInteger, nullable=False),
    Column("cohort_id", BigInteger, nullable=False),
    # A JSON array in the order of the version's inputs; null when features are not logged.
    Column("features", Text),
    # CRC-32 of that array: enough to tell a retry from a reused id, too short to give it away.
    # For a model served elsewhere, a hash of the cohort and outcome that the record came with.
    Column("fingerprint", BigInteger, nullable=False),
    Column("shadow_version", Integer),
    Column("shadow_score", Double),
    Column("shadow_decision", SmallInteger),
    # When an outcome or a group value last arrived after the decision.
    Column("updated_at", BigInteger),
    # Label codes, which tell several negative labels apart; null where none was recorded.
    Column("decision_label", SmallInteger),
    Column("outcome_label", SmallInteger),
    # A regression's outcome as it came, and per unit of exposure, which is what is counted.
    Column("outcome_sent", Double),
    Column("exposure", Double),
    Column("outcome_value", Double),
    # A JSON array in the order of the definition's groups; null when they are unknown.
    Column("probabilities", Text),
    Column("area", Text),
    # A shadow that could not score the row, and why.
    Column("failed_version", Integer),
    Column("failed_cause", SmallInteger),
    UniqueConstraint("model_id", "prediction_id"),
    Index(None, "model_id", "decided_at", "seq"),
    Index(
        None,
        "model_id",
        "updated_at",
        "seq",
        sqlite_where=text("updated_at IS NOT NULL"),
        postgresql_where=text("updated_at IS NOT NULL"),
    ),
    sqlite_autoincrement=True,
)


def _daily_key() -> list[Column[int]]:
    return [
        model_reference(primary_key=True),
        Column("role", SmallInteger, primary_key=True),
        Column("day", Integer, primary_key=True),
        Column("version", Integer, primary_key=True),
        Column("cohort_id", BigInteger, primary_key=True),
        Column("outcome", SmallInteger, primary_key=True),
    ]


def _sums(names: Iterable[str]) -> list[Column[float]]:
    return [Column(name, Double, nullable=False, server_default="0") for name in names]


OUTCOME_SUMS = ("outcome_sum", "outcome_square_sum", "error_sum", "error_square_sum")
PART_SUMS = tuple(f"sum_{at}" for at in range(16))

counts = Table(
    "counts",
    metadata,
    *_daily_key(),
    Column("decision", SmallInteger, primary_key=True),
    Column("rows", BigInteger, nullable=False),
    Column("scored", BigInteger, nullable=False),
    Column("score_sum", Double, nullable=False),
    Column("score_square_sum", Double, nullable=False),
    *_sums(OUTCOME_SUMS),
    # Stops a process that remembers a cohort's id from using it once the cohort is forgotten.
    ForeignKeyConstraint(["cohort_id"], ["cohorts.id"], deferrable=True, initially="DEFERRED"),
    Index(None, "cohort_id"),
    sqlite_with_rowid=False,
)

score_bins = Table(
    "score_bins",
    metadata,
    *_daily_key(),
    Column("bin", SmallInteger, primary_key=True),
    Column("rows", BigInteger, nullable=False),
    Column("score_sum", Double, nullable=False),
    sqlite_with_rowid=False,
)

# The rows that have probabilities. A cell's sums grow with the number of groups, so they are cut
# into parts of one width, which the database can add up. `area` is a hash, or 0 for none.
probability_counts = Table(
    "probability_counts",
    metadata,
    *_daily_key(),
    Column("decision", SmallInteger, primary_key=True),
    Column("area", BigInteger, primary_key=True),
    Column("part", SmallInteger, primary_key=True),
    Column("rows", BigInteger, nullable=False),
    *_sums(PART_SUMS),
    sqlite_with_rowid=False,
)

# Only a hash of an erased id is kept: enough to stop a retry from bringing the record back.
erasures = Table(
    "erasures",
    metadata,
    model_reference(primary_key=True),
    Column("id_digest", Text, primary_key=True),
    Column("scope", Text, nullable=False),
)

# A request too large for one transaction, from its first piece until its last.
imports = Table(
    "imports",
    metadata,
    model_reference(primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("id_prefix", Text, nullable=False),
    Column("started_at", BigInteger, nullable=False),
    Column("alive_at", BigInteger, nullable=False),
)
