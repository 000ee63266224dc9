"""Every setting and limit. Each is read from the environment as FAGTB_<NAME>."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from fagtb.errors import InputError, LimitError
from fagtb.tables.options import TableLimits

MEGABYTE = 1024 * 1024


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FAGTB_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    root_path: Annotated[str, AfterValidator(lambda path: path.rstrip("/"))] = Field(
        "", pattern=r"^(/[\w.~-]+)*/?$"
    )
    read_timeout_seconds: PositiveFloat = 30.0
    data_dir: Path = Path("fagtb-data")
    database_url: str | None = None
    storage_url: str | None = None
    processes: PositiveInt = 1
    workers: int = Field(1, ge=0)

    admin_key: SecretStr | None = Field(None, min_length=24)
    allow_unauthenticated: bool = False
    cors_origins: str = ""
    predict_keys_change_groups: bool = True
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    log_features: bool = True
    retention_days: PositiveInt | None = None
    webhook_allowlist: str = ""
    webhook_timeout_seconds: PositiveFloat = 5.0
    channels: SecretStr | None = None
    public_url: str = ""
    monitor_interval_seconds: PositiveFloat = 5.0
    monitor_piece_rows: PositiveInt = 250_000
    gauge_window_days: int = Field(30, ge=1, le=36_500)

    training_threads: PositiveInt | None = None
    worker_timeout_seconds: PositiveFloat = 20.0
    max_job_attempts: PositiveInt = 3

    database_timeout_seconds: PositiveFloat = 10.0
    database_prepared_statements: bool = True
    max_loaded_models: PositiveInt = 16
    max_queued_records: PositiveInt = 100_000
    max_concurrent_reports: PositiveInt = 2
    report_wait_seconds: PositiveFloat = 120.0

    max_json_bytes: PositiveInt = 16 * MEGABYTE
    max_json_depth: PositiveInt = 16
    max_json_objects: PositiveInt = 1_500_000
    max_json_values: PositiveInt = 200_000
    max_upload_bytes: PositiveInt = 8192 * MEGABYTE
    max_rows: PositiveInt = 100_000_000
    max_columns: PositiveInt = 2_000
    max_expansion: PositiveInt = 200
    max_batch_records: PositiveInt = 20_000
    max_explained_records: PositiveInt = 1_000
    max_value_length: PositiveInt = 256
    max_groups: PositiveInt = 200
    max_cohorts: PositiveInt = 20_000
    max_periods: PositiveInt = 2_400
    max_series_points: PositiveInt = 20_000
    max_monitors: PositiveInt = 1_000
    max_estimators: PositiveInt = 5_000
    max_leaves: PositiveInt = 1_024
    max_adversary_steps: PositiveInt = 200
    max_frontier_goals: PositiveInt = 12
    max_model_bytes: PositiveInt = 256 * MEGABYTE
    max_model_check_seconds: PositiveInt = 60
    max_model_check_bytes: PositiveInt = 2048 * MEGABYTE

    @property
    def webhook_wait_seconds(self) -> float:
        """For one whole attempt. Standard Webhooks asks for 15 seconds or more."""
        is_set = "webhook_timeout_seconds" in self.model_fields_set
        return self.webhook_timeout_seconds if is_set else 15.0

    @property
    def table_limits(self) -> TableLimits:
        alike = ("max_rows", "max_columns", "max_expansion")
        return TableLimits(
            max_bytes=self.max_upload_bytes,
            **{name: getattr(self, name) for name in alike},
            names={"max_bytes": "FAGTB_MAX_UPLOAD_BYTES"}
            | {n: f"FAGTB_{n.upper()}" for n in alike},
        )

    def exceeded(self, limit: str, cause: str) -> LimitError:
        """The error for input past a limit; it names the variable that sets the limit."""
        return LimitError(f"{cause}; the limit is {getattr(self, limit):,} (FAGTB_{limit.upper()})")

    def as_environment(self) -> dict[str, str]:
        """These settings as a child process reads them."""
        return {
            f"FAGTB_{name.upper()}": (
                value.get_secret_value() if isinstance(value, SecretStr) else str(value)
            )
            for name, value in self
            if value is not None and name in self.model_fields_set
        }


def load_settings(**flags: object) -> Settings:
    """The environment's settings, overridden by the flags that were given."""
    try:
        return Settings(**{name: flag for name, flag in flags.items() if flag is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        faults = (f"FAGTB_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise InputError("; ".join(faults)) from None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
