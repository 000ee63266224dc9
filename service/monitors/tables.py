from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from service.platform.database import metadata, model_reference

monitors = Table(
    "monitors",
    metadata,
    Column("id", Text, primary_key=True),
    model_reference(),
    Column("name", Text),
    Column("rule", JSON, nullable=False),
    Column("stale_after_hours", Double),
    Column("webhook", Text),
    Column("webhook_secret", Text),
    Column("created_at", BigInteger, nullable=False),
    # Rises at each change; a worker's result is stored only if it has not moved meanwhile.
    Column("revision", BigInteger, nullable=False),
    # When the test last began afresh, how far it has read, its state and what that means.
    Column("started_at", BigInteger, nullable=False),
    Column("position", JSON(none_as_null=True)),
    Column("test", JSON, nullable=False),
    Column("standing", JSON, nullable=False),
    Column("checked_at", BigInteger),
    # It needs a step when its model's log passes these marks, or else at this time.
    Column("seen_logged", BigInteger, nullable=False, server_default="0"),
    Column("seen_amended", BigInteger, nullable=False, server_default="0"),
    Column("due_at", BigInteger, server_default="0"),
    Column("webhook_gone_at", BigInteger),
    Column("channels", JSON, nullable=False, server_default="[]"),
    Index(None, "model_id"),
)

# One bit for each row that a monitor has passed over until its outcome or its group arrives.
waiting_rows = Table(
    "waiting_rows",
    metadata,
    Column("monitor_id", Text, ForeignKey("monitors.id", ondelete="CASCADE"), primary_key=True),
    Column("block", BigInteger, primary_key=True, autoincrement=False),
    Column("bits", LargeBinary, nullable=False),
)

# An alert outlives its monitor, as the record of what was raised.
alerts = Table(
    "alerts",
    metadata,
    Column("id", Text, primary_key=True),
    model_reference(),
    Column("monitor_id", Text, nullable=False),
    Column("finding", JSON, nullable=False),
    Column("fired_at", BigInteger, nullable=False),
    Column("resolved_at", BigInteger),
    Column("resolution", Text),
    Column("kind", Text, nullable=False, server_default="breach"),
    Column("acknowledged_at", BigInteger),
    Column("acknowledged_by", Text),
    Column("note", Text),
    Column("ending", Text),
    Column("causes_due_at", BigInteger),
    Index(None, "causes_due_at"),
    Index(None, "model_id"),
    Index(None, "monitor_id"),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("alert_id", Text, ForeignKey("alerts.id", ondelete="CASCADE"), nullable=False),
    Column("monitor_id", Text, nullable=False),
    Column("event", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("next_attempt_at", BigInteger),
    Column("last_error", Text),
    # Until then its receiver is sent nothing, by any monitor.
    Column("throttled_until", BigInteger),
    # Null for the monitor's webhook.
    Column("channel", Text),
    Index(None, "alert_id"),
    Index(None, "monitor_id"),
    Index(None, "status"),
)
