"""A model with its versions and its deployment, as the registry's routes show it."""

from sqlalchemy import Connection, select

from service.platform import clock
from service.platform.database import Database
from service.registry.deployments import current_deployment
from service.registry.model import Model
from service.registry.schemas import ModelSummary
from service.registry.store import get_model, model_of
from service.registry.tables import models
from service.registry.versions import version_numbers
from service.web.paging import Page, PageRequest, fetch_page


def list_models(database: Database, paging: PageRequest) -> Page[ModelSummary]:
    with database.read() as connection:
        return fetch_page(
            connection,
            select(models),
            [models.c.name],
            paging,
            lambda row: _summary(connection, model_of(row)),
        )


def describe_model(database: Database, name: str) -> ModelSummary:
    with database.read() as connection:
        return _summary(connection, get_model(connection, name))


def _summary(connection: Connection, model: Model) -> ModelSummary:
    return ModelSummary(
        name=model.name,
        kind=model.kind,
        created_at=clock.rfc3339(model.created_at),
        versions=version_numbers(connection, model),
        deployment=current_deployment(connection, model),
        **dict(model.definition),
    )
