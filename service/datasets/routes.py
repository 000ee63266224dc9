from typing import Annotated

from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool

from service.access.guard import requires
from service.datasets import store
from service.datasets.schemas import Dataset, DatasetSummary, Grouping, GroupSizes, Proxies
from service.web.bodies import receive_file
from service.web.paging import Page, Paging
from service.web.routing import CurrentPlatform, new_router, read_options, table_body

router = new_router("datasets")
_TRAIN = [requires("train")]


@router.post("/datasets", status_code=201, dependencies=_TRAIN, openapi_extra=table_body())
async def upload_dataset(
    request: Request,
    platform: CurrentPlatform,
    name: Annotated[str | None, Query(description="A name in place of the file's own.")] = None,
) -> Dataset:
    """Store a CSV, Excel, Parquet or JSON table, gzipped or not. The reply says how it was read."""
    options = read_options(request)
    async with receive_file(request, platform.settings) as upload:
        return await run_in_threadpool(store.create_dataset, platform, upload, name, options)


@router.get("/datasets", dependencies=_TRAIN)
def list_datasets(platform: CurrentPlatform, paging: Paging) -> Page[DatasetSummary]:
    """Newest first."""
    return store.list_datasets(platform, paging)


@router.get("/datasets/{dataset_id}", dependencies=_TRAIN)
def get_dataset(dataset_id: str, platform: CurrentPlatform) -> Dataset:
    return store.get_dataset(platform, dataset_id).description


@router.get("/datasets/{dataset_id}/proxies", dependencies=_TRAIN)
def get_proxies(
    dataset_id: str,
    sensitive: Annotated[list[str], Query(min_length=1, max_length=16, examples=[["sex"]])],
    platform: CurrentPlatform,
) -> Proxies:
    """How much each column, taken alone, reveals of the sensitive ones, in a sample of rows."""
    return store.get_proxies(platform, dataset_id, sensitive)


@router.post("/datasets/{dataset_id}/groups", dependencies=_TRAIN)
def count_groups(dataset_id: str, body: Grouping, platform: CurrentPlatform) -> GroupSizes:
    """The groups that a job would have, with their sizes. Nothing is changed."""
    return store.count_groups(platform, dataset_id, body)
