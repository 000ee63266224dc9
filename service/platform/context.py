"""What every domain is handed: the settings, the database and the file store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from service.platform.blobs import Blobs
from service.platform.database import Database
from service.platform.migrations import migrate
from service.platform.settings import Settings


@dataclass(frozen=True)
class Platform:
    settings: Settings
    database: Database
    blobs: Blobs


@contextmanager
def open_platform(settings: Settings) -> Iterator[Platform]:
    """Connect, and bring the database up to this release's schema."""
    blobs = Blobs(settings)
    database = Database(settings)
    try:
        migrate(database)
        yield Platform(settings, database, blobs)
    finally:
        database.close()
