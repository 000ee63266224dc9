"""What every domain is handed: the settings, the database and the file store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from service.platform.blobs import Blobs
from service.platform.database import Database
from service.platform.migrations import migrate
from service.platform.scratch import remove_abandoned_scratch
from service.platform.settings import Settings


@dataclass(frozen=True)
class Platform:
    settings: Settings
    database: Database
    blobs: Blobs

    @property
    def reserved(self) -> "Platform":
        """For predictions, whose connections no other request can use up."""
        return replace(self, database=self.database.reserved)


@contextmanager
def open_platform(settings: Settings) -> Iterator[Platform]:
    """Connect, and bring the database up to this release's schema."""
    blobs = Blobs(settings)
    remove_abandoned_scratch()
    blobs.remove_partial_files()
    database = Database(settings)
    try:
        migrate(database)
        yield Platform(settings, database, blobs)
    finally:
        database.close()
