"""Finding, declaring and listing models."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from fagtb.errors import show
from service.access.events import record_event
from service.platform import clock
from service.platform.database import Database
from service.platform.exceptions import Conflict, NotFound
from service.platform.revision import bump_revision
from service.registry.model import Model, ModelKind, check_definition, merged_definition
from service.registry.schemas import Definition, FeatureType
from service.registry.tables import models


def find_model(connection: Connection, name: str) -> Model | None:
    row = connection.execute(select(models).where(models.c.name == name)).first()
    return None if row is None else model_of(row)


def get_model(connection: Connection, name: str) -> Model:
    model = find_model(connection, name)
    if model is None:
        raise NotFound(f"there is no model named {show(name)}")
    return model


def model_by_id(connection: Connection, model_id: int) -> Model:
    return model_of(connection.execute(select(models).filter_by(id=model_id)).one())


def all_models(connection: Connection) -> list[Model]:
    return [model_of(row) for row in connection.execute(select(models).order_by(models.c.id))]


def model_name(model_id: ColumnElement[int]) -> ColumnElement[str]:
    """For another domain's query: the name of the model that a column refers to."""
    return select(models.c.name).where(models.c.id == model_id).scalar_subquery()


def lock_model(connection: Connection, model_id: int) -> None:
    """Wait for, and then exclude, others who add cohorts or amend rows. Appending goes on."""
    lock = select(models.c.id).where(models.c.id == model_id).with_for_update(key_share=True)
    if connection.scalar(lock) is None:
        raise NotFound("the model has been deleted")


def remove_model(connection: Connection, model: Model) -> None:
    """Rows that have a `model_reference` go with it."""
    connection.execute(delete(models).where(models.c.id == model.id))


def model_of(row: Any) -> Model:
    return Model(row.id, row.name, row.kind, Definition(**row.definition), row.created_at)


def check_joinable(
    connection: Connection, name: str, kind: ModelKind, definition: Definition
) -> tuple[Model | None, Definition]:
    """The model of this name, if any, and what its definition would become. Stores nothing."""
    check_definition(definition, kind)
    model = find_model(connection, name)
    if model is None:
        return None, definition
    if model.kind != kind:
        where = "served elsewhere" if model.kind == "external" else "trained here"
        raise Conflict(
            f"{show(name)} is a model {where}; use another name", kind="wrong-model-kind"
        )
    return model, merged_definition(model, definition)


def define_model(
    connection: Connection, name: str, kind: ModelKind, definition: Definition
) -> tuple[Model, bool]:
    """Create the model or extend its definition; also says whether it is new."""
    bump_revision(connection)
    existing, merged = check_joinable(connection, name, kind, definition)
    change = (
        insert(models).values(name=name, kind=kind, created_at=clock.now())
        if existing is None
        else update(models).where(models.c.id == existing.id)
    )
    row = connection.execute(change.values(definition=merged.model_dump()).returning(models)).one()
    return model_of(row), existing is None


def settle_feature_types(
    connection: Connection, model_id: int, types: Mapping[str, FeatureType]
) -> None:
    lock_model(connection, model_id)
    definition = model_by_id(connection, model_id).with_feature_types(types).definition
    change = update(models).where(models.c.id == model_id)
    connection.execute(change.values(definition=definition.model_dump()))


def declare_model(database: Database, name: str, definition: Definition, actor: str) -> bool:
    """Declare a model that is served elsewhere, and say whether it is new."""
    with database.write() as connection:
        _, created = define_model(connection, name, "external", definition)
        record_event(connection, actor, "model.declared", name, **definition.model_dump())
        return created
