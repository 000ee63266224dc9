"""Which versions answer a model's requests, and the history of that."""

from typing import Any

from sqlalchemy import Connection, insert, select

from fagtb.errors import InputError, show, show_all
from service.access.events import record_event
from service.platform import clock
from service.platform.context import Platform
from service.platform.exceptions import Conflict, DamagedFile, NotFound, PreconditionFailed
from service.platform.revision import bump_revision
from service.registry.model import Model
from service.registry.schemas import Canary, Deployment, DeploymentChange, DeploymentState
from service.registry.store import get_model
from service.registry.tables import deployments
from service.registry.versions import StoredModel, get_stored_model

_HISTORY_LENGTH = 100
_NEVER_DEPLOYED = DeploymentChange(
    live=None, canary=None, shadow=None, revision=0, actor=None, at=None
)


def current_deployment(connection: Connection, model: Model) -> DeploymentChange:
    return next(iter(_history(connection, model, 1)), _NEVER_DEPLOYED)


def get_deployment(platform: Platform, name: str) -> DeploymentState:
    with platform.database.read() as connection:
        return _state(connection, get_model(connection, name))


def try_deployment(
    platform: Platform, name: str, wanted: Deployment, if_match: str | None
) -> DeploymentState:
    """The deployment as it would be, or the reason why it cannot be. Nothing is changed."""
    with platform.database.read() as connection:
        model = get_model(connection, name)
        if model.kind == "external":
            raise Conflict(f"{show(name)} is served elsewhere", kind="wrong-model-kind")
        try:
            stored = {v: get_stored_model(connection, model, v) for v in wanted.versions}
        except NotFound as error:
            raise InputError(str(error)) from None
        state = _state(connection, model)
    if wanted.canary and wanted.live:
        _check_canary(stored[wanted.canary.version], stored[wanted.live])
    for number, version in stored.items():
        try:
            platform.blobs.get_bytes(version.graph_key, version.graph_sha256)
        except DamagedFile as error:
            raise Conflict(f"version {number} cannot be served: {error}", kind=error.kind) from None
    _check_revision(state.revision, if_match)
    return state.model_copy(update={**dict(wanted), "actor": None, "at": None, "dry_run": True})


def replace_deployment(
    platform: Platform, name: str, wanted: Deployment, if_match: str | None, actor: str
) -> DeploymentState:
    """Call once `try_deployment` has accepted it."""

    def replace(connection: Connection) -> DeploymentState:
        bump_revision(connection)
        model = get_model(connection, name)
        # The model may have been deleted meanwhile, and its name used again.
        for version in wanted.versions:
            get_stored_model(connection, model, version)
        _check_revision(current_deployment(connection, model).revision, if_match)
        deploy(connection, model, wanted, actor)
        return _state(connection, model)

    return platform.database.transact(replace)


def _check_revision(revision: int, if_match: str | None) -> None:
    tags = {tag.strip().removeprefix("W/").strip('"') for tag in (if_match or "*").split(",")}
    if tags.isdisjoint({"*", str(revision)}):
        raise PreconditionFailed(
            f'If-Match: the deployment is now at "{revision}", got {show(if_match)}'
        )


def deploy(connection: Connection, model: Model, wanted: Deployment, actor: str) -> None:
    bump_revision(connection)
    connection.execute(
        insert(deployments).values(
            model_id=model.id,
            revision=current_deployment(connection, model).revision + 1,
            live=wanted.live,
            canary=wanted.canary.version if wanted.canary else None,
            canary_share=wanted.canary.share if wanted.canary else None,
            shadow=wanted.shadow,
            note=wanted.note,
            actor=actor,
            created_at=clock.now(),
        )
    )
    detail = wanted.model_dump(exclude=None if wanted.note else {"note"})
    record_event(connection, actor, "deployment.changed", model.name, **detail)


def lacking_inputs(version: StoredModel, live: StoredModel) -> list[str]:
    """Those of a version that callers of the live one need not send, or send as another type."""
    sent = {(feature.name, feature.type) for feature in live.features}
    return [f.name for f in version.features if (f.name, f.type) not in sent]


def _check_canary(canary: StoredModel, live: StoredModel) -> None:
    """Callers send what the live version needs, and cannot know which version will answer."""
    if lacking := lacking_inputs(canary, live):
        raise InputError(
            "canary: it needs inputs that the live version lacks, or reads as another type: "
            f"{show_all(lacking)}; run it as the shadow, or promote it once callers send them"
        )


def _state(connection: Connection, model: Model) -> DeploymentState:
    history = _history(connection, model, _HISTORY_LENGTH)
    return DeploymentState(**dict(history[0] if history else _NEVER_DEPLOYED), history=history)


def _history(connection: Connection, model: Model, most: int) -> list[DeploymentChange]:
    query = select(deployments).where(deployments.c.model_id == model.id)
    rows = connection.execute(query.order_by(deployments.c.revision.desc()).limit(most))
    return [_present(row) for row in rows]


def _present(row: Any) -> DeploymentChange:
    return DeploymentChange(
        live=row.live,
        canary=None if row.canary is None else Canary(version=row.canary, share=row.canary_share),
        shadow=row.shadow,
        revision=row.revision,
        note=row.note,
        actor=row.actor,
        at=clock.rfc3339(row.created_at),
    )
