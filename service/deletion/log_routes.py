"""Taking rows or values out of a log, and out of the monitors that have read it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from fagtb.errors import show_all
from service.access.guard import Actor, requires
from service.datasets.logged_ids import datasets_holding
from service.log import erasures, values
from service.log.rows import id_digest, short_digests
from service.log.schemas import Erased, Erasure, ValueChoice, ValueMerge, ValuesChanged
from service.monitors.forgetting import forget_groups
from service.platform.context import Platform
from service.registry.model import Model
from service.registry.store import get_model
from service.web.routing import CurrentPlatform, new_router

router = new_router("log")


@router.post("/models/{name}/erasures", dependencies=[requires("admin")])
def erase_predictions(name: str, body: Erasure, platform: CurrentPlatform, actor: Actor) -> Erased:
    """Erase predictions, or their group values. A retry of what logged them brings nothing back."""
    erased = erasures.erase(platform, name, body, actor, partial(forget_groups, platform.database))
    digests = short_digests(id_digest(str(given)) for given in body.prediction_ids)
    with platform.database.read() as connection:
        erased.datasets = datasets_holding(connection, get_model(connection, name).id, digests)
    if erased.datasets:
        erased.warnings.append(
            f"these datasets were made from the log and still hold such a row: "
            f"{show_all(erased.datasets)}; delete them, and make them again if they are needed"
        )
    return erased


@router.post("/models/{name}/values/merge", dependencies=[requires("admin")])
def merge_values(
    name: str, body: ValueMerge, platform: CurrentPlatform, actor: Actor
) -> ValuesChanged:
    """Replace values of a sensitive column or a segment with one value, in every logged row."""
    with _changing(platform, name) as model:
        return values.change_values(platform, model, body, actor)


@router.post("/models/{name}/values/drop", dependencies=[requires("admin")])
def drop_values(
    name: str, body: ValueChoice, platform: CurrentPlatform, actor: Actor
) -> ValuesChanged:
    """Make values of a sensitive column or a segment unknown. Their rows stay in the log."""
    with _changing(platform, name) as model:
        return values.change_values(platform, model, body, actor)


@router.delete("/models/{name}/values/overflow", status_code=204, dependencies=[requires("admin")])
def clear_overflow(name: str, platform: CurrentPlatform, actor: Actor) -> None:
    """Count the records whose value found no room from 0 again, once the cause is mended."""
    with _changing(platform, name) as model:
        values.clear_overflow(platform.database, model, actor)


@contextmanager
def _changing(platform: Platform, name: str) -> Iterator[Model]:
    """The model, whose monitors then look at its values again."""
    with platform.database.read() as connection:
        model = get_model(connection, name)
    yield model
    forget_groups(platform.database, model.id)
