"""Registering and reading versions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlalchemy import Connection, func, insert, select

from fagtb.errors import show
from fagtb.explain.explainer import Explainer
from fagtb.explain.reasons import reason_codes_of
from fagtb.model.archive import EvaluatedModel, pack_terms, unpack_terms
from fagtb.model.card import Card, features_of, task_of
from fagtb.model.encoder import Encoder
from fagtb.model.features import Feature
from fagtb.scoring.scorer import Scorer
from service.platform import clock
from service.platform.blobs import Blobs, sha256_of
from service.platform.cleanup import delete_files_later
from service.platform.context import Platform
from service.platform.exceptions import NotFound
from service.registry.model import Model
from service.registry.schemas import Definition, Version
from service.registry.store import define_model, get_model
from service.registry.tables import versions
from service.web.paging import Page, PageRequest, fetch_page


@dataclass(frozen=True)
class StoredModel:
    """A trained model whose files are in storage. `source` names its unit of work."""

    source: str
    graph_sha256: str
    explainer_sha256: str
    card: Card

    @property
    def features(self) -> tuple[Feature, ...]:
        return features_of(self.card)

    @property
    def graph_key(self) -> str:
        return f"{files_of(self.source)}/{self.graph_sha256}.onnx"

    @property
    def explainer_key(self) -> str:
        return f"{files_of(self.source)}/{self.explainer_sha256}.npz"

    def scorer(self, blobs: Blobs) -> Scorer:
        """Its explainer is fetched only when it is first needed."""
        encoder = Encoder(self.features, self.card.get("read_as"), strict=True)
        task, codes = task_of(self.card), reason_codes_of(self.card)
        fetch_terms = partial(blobs.get_bytes, self.explainer_key, self.explainer_sha256)

        def load_explainer() -> Explainer:
            terms, reference = unpack_terms(fetch_terms())
            return Explainer(terms, encoder.names, reference, codes, task.lower_is_better)

        graph = blobs.get_bytes(self.graph_key, self.graph_sha256)
        return Scorer(encoder, task, graph, load_explainer)


def files_of(source: str) -> str:
    return f"models/{source}"


def store_model(platform: Platform, source: str, trained: EvaluatedModel) -> StoredModel:
    """Files are named by their hash, so a stalled worker that wakes cannot overwrite any."""
    explainer = pack_terms(trained)
    stored = StoredModel(source, sha256_of(trained.graph), sha256_of(explainer), trained.card)
    platform.blobs.put_bytes(stored.graph_key, trained.graph)
    platform.blobs.put_bytes(stored.explainer_key, explainer)
    return stored


def definition_of(card: Mapping[str, Any]) -> Definition:
    fields = {name: card[name] for name in ("sensitive", "segments", "unknown_values")}
    if card["positive_label"] is None:
        own = {name: card[name] for name in ("lower_is_better", "exposure")}
        return Definition(task="regression", **own, **fields)
    return Definition(
        positive_label=card["positive_label"], negative_labels=[card["negative_label"]], **fields
    )


def register_version(
    connection: Connection,
    name: str,
    stored: StoredModel,
    *,
    job_id: str,
    dataset_id: str,
    data_hash: str,
) -> tuple[Model, int]:
    """Add the next version. A source that is already registered keeps its number."""
    model, _ = define_model(connection, name, "trained", definition_of(stored.card))
    number = connection.scalar(select(versions.c.version).where(versions.c.source == stored.source))
    if number is not None:
        return model, number
    last = select(func.max(versions.c.version)).where(versions.c.model_id == model.id)
    number = (connection.scalar(last) or 0) + 1
    connection.execute(
        insert(versions).values(
            model_id=model.id,
            version=number,
            source=stored.source,
            job_id=job_id,
            dataset_id=dataset_id,
            data_hash=data_hash,
            graph_sha256=stored.graph_sha256,
            explainer_sha256=stored.explainer_sha256,
            card=stored.card,
            created_at=clock.now(),
        )
    )
    return model, number


def get_stored_model(connection: Connection, model: Model, number: int) -> StoredModel:
    row = _row(connection, model, number)
    return StoredModel(row.source, row.graph_sha256, row.explainer_sha256, row.card)


def version_numbers(connection: Connection, model: Model) -> list[int]:
    return sorted(connection.scalars(select(versions.c.version).filter_by(model_id=model.id)))


def features_by_version(connection: Connection, model: Model) -> dict[int, list[Feature]]:
    query = select(versions.c.version, versions.c.card["input_schema"]).filter_by(model_id=model.id)
    found = connection.execute(query.order_by(versions.c.version))
    return {version: list(map(Feature.from_json, schema)) for version, schema in found}


def delete_version_files(connection: Connection, model: Model) -> None:
    for source in connection.scalars(select(versions.c.source).filter_by(model_id=model.id)).all():
        delete_files_later(connection, files_of(source))


def get_version(platform: Platform, name: str, number: int) -> Version:
    with platform.database.read() as connection:
        return _present(name, _row(connection, get_model(connection, name), number))


def list_versions(platform: Platform, name: str, paging: PageRequest) -> Page[Version]:
    with platform.database.read() as connection:
        query = select(versions).where(versions.c.model_id == get_model(connection, name).id)
        order = [versions.c.version]
        return fetch_page(connection, query, order, paging, lambda row: _present(name, row))


def read_graph(platform: Platform, name: str, number: int) -> bytes:
    with platform.database.read() as connection:
        stored = get_stored_model(connection, get_model(connection, name), number)
    return platform.blobs.get_bytes(stored.graph_key, stored.graph_sha256)


def load_version(platform: Platform, name: str, number: int) -> EvaluatedModel:
    with platform.database.read() as connection:
        stored = get_stored_model(connection, get_model(connection, name), number)
    blobs = platform.blobs
    terms, _ = unpack_terms(blobs.get_bytes(stored.explainer_key, stored.explainer_sha256))
    graph = blobs.get_bytes(stored.graph_key, stored.graph_sha256)
    return EvaluatedModel.of(stored.card, terms, graph)


def _row(connection: Connection, model: Model, number: int) -> Any:
    query = select(versions).where(versions.c.model_id == model.id, versions.c.version == number)
    row = connection.execute(query).first()
    if row is None:
        raise NotFound(f"the model {show(model.name)} has no version {number}")
    return row


def _present(name: str, row: Any) -> Version:
    return Version(
        model=name,
        version=row.version,
        created_at=clock.rfc3339(row.created_at),
        job=row.job_id,
        dataset=row.dataset_id,
        data_hash=row.data_hash,
        onnx_sha256=row.graph_sha256,
        **row.card,
    )
