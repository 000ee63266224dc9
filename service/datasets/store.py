"""Storing, finding and removing datasets."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from fagtb.errors import show
from fagtb.tables.options import ReadOptions
from service.datasets.offload import offload
from service.datasets.reading import convert_file, group_sizes, rank_proxies
from service.datasets.schemas import Dataset, DatasetSummary, Grouping, GroupSizes, Proxies
from service.datasets.tables import datasets
from service.platform import clock
from service.platform.blobs import Blobs, file_sha256
from service.platform.cleanup import delete_files_later
from service.platform.context import Platform
from service.platform.exceptions import NotFound, Unauthorized
from service.platform.ids import new_id
from service.web.bodies import Upload
from service.web.paging import Page, PageRequest, fetch_page

_LONGEST_NAME = 256


@dataclass(frozen=True)
class StoredDataset:
    description: Dataset
    parquet_sha256: str

    def local_file(self, blobs: Blobs) -> AbstractContextManager[Path]:
        return blobs.local_file(_key(self.description.id), self.parquet_sha256)


def create_dataset(
    platform: Platform, upload: Upload, name: str | None, options: ReadOptions
) -> Dataset:
    parquet = upload.path.with_name("converted.parquet")
    contents = offload(convert_file, upload.path, parquet, options, platform.settings.table_limits)
    return add_dataset(platform, upload.path, parquet, name or upload.name, contents)


def add_dataset(
    platform: Platform,
    source: Path,
    parquet: Path,
    name: str | None,
    contents: dict[str, Any],
    also: Callable[[Connection, str], None] = lambda *_: None,
) -> Dataset:
    """`also` is given the dataset's id, in the transaction that adds it."""
    dataset_id = new_id()
    addition = insert(datasets).values(
        id=dataset_id,
        name=_printable(name or "") or None,
        bytes=source.stat().st_size,
        sha256=file_sha256(source),
        parquet_sha256=platform.blobs.put_file(_key(dataset_id), parquet),
        rows=contents.pop("rows"),
        column_count=len(contents["columns"]),
        contents=contents,
        created_at=clock.now(),
    )
    attempted = False
    try:
        with platform.database.write() as connection:
            row = connection.execute(addition.returning(datasets)).one()
            also(connection, dataset_id)
            # A commit that reports an error may still have happened; its file must then stay.
            attempted = True
    except Unauthorized:  # the key was revoked meanwhile, and nothing was committed
        attempted = False
        raise
    finally:
        if not attempted:
            platform.blobs.delete(_key(dataset_id))
    return _stored(row).description


def find_dataset(connection: Connection, dataset_id: str, *, hold: bool = False) -> StoredDataset:
    """With `hold`, it cannot be deleted until this transaction ends."""
    query = select(datasets).where(datasets.c.id == dataset_id)
    row = connection.execute(query.with_for_update(read=True) if hold else query).first()
    if row is None:
        raise _absent(dataset_id)
    return _stored(row)


def get_dataset(platform: Platform, dataset_id: str) -> StoredDataset:
    with platform.database.read() as connection:
        return find_dataset(connection, dataset_id)


def list_datasets(platform: Platform, paging: PageRequest) -> Page[DatasetSummary]:
    query = select(*(datasets.c[field] for field in DatasetSummary.model_fields))
    with platform.database.read() as connection:
        return fetch_page(connection, query, [datasets.c.id], paging, _summary, descending=True)


def get_proxies(platform: Platform, dataset_id: str, sensitive: list[str]) -> Proxies:
    dataset = get_dataset(platform, dataset_id)
    with dataset.local_file(platform.blobs) as path:
        ranked = offload(rank_proxies, path, sensitive)
    return Proxies(proxies=ranked)


def count_groups(platform: Platform, dataset_id: str, grouping: Grouping) -> GroupSizes:
    with get_dataset(platform, dataset_id).local_file(platform.blobs) as path:
        return GroupSizes(**offload(group_sizes, path, **grouping.model_dump()))


def remove_dataset(connection: Connection, dataset_id: str) -> None:
    if not connection.execute(delete(datasets).where(datasets.c.id == dataset_id)).rowcount:
        raise _absent(dataset_id)
    delete_files_later(connection, _key(dataset_id))


def _key(dataset_id: str) -> str:
    return f"datasets/{dataset_id}.parquet"


def _absent(dataset_id: str) -> NotFound:
    return NotFound(f"there is no dataset with the id {show(dataset_id)}")


def _printable(name: str) -> str:
    return "".join(filter(str.isprintable, name[:_LONGEST_NAME]))


def _summary(row: Any) -> DatasetSummary:
    return DatasetSummary(**row._asdict() | {"created_at": clock.rfc3339(row.created_at)})


def _stored(row: Any) -> StoredDataset:
    return StoredDataset(Dataset(**dict(_summary(row)), **row.contents), row.parquet_sha256)
