"""Which versions answer a request, without asking the database unless something has changed."""

import asyncio
import hashlib
from dataclasses import dataclass

from fagtb.errors import show
from service.log.fields import CohortReader
from service.platform.context import Platform
from service.platform.exceptions import Conflict, Unavailable
from service.predictions.loaded import LoadedVersion, VersionCache
from service.registry.deployments import current_deployment
from service.registry.model import Model
from service.registry.schemas import DeploymentChange
from service.registry.store import get_model


@dataclass(slots=True)
class Route:
    """`shadow` is None while there is a `shadow_number` when the shadow cannot be loaded."""

    model: Model
    cohorts: CohortReader
    live: LoadedVersion
    pinned: int | None = None
    canary: LoadedVersion | None = None
    canary_share: float = 0.0
    shadow: LoadedVersion | None = None
    shadow_number: int | None = None
    # If set, the writer commits nothing once the revision has moved past it.
    assumed_revision: int | None = None
    is_confirmed: bool = False

    def goes_to_canary(self, prediction_id: str) -> bool:
        """By the id alone, so every process agrees and a larger share keeps the ids it had."""
        digest = hashlib.blake2b(prediction_id.encode(), digest_size=6).digest()
        return int.from_bytes(digest) < self.canary_share * 2**48

    @property
    def known_columns(self) -> list[str]:
        shadow = self.shadow.encoder.names if self.shadow else []
        groups = *self.model.probability_columns, *self.cohorts.columns
        exposure = filter(None, [self.model.definition.exposure])
        return [*shadow, *self.live.encoder.names, *groups, *exposure, "prediction_id"]


@dataclass(frozen=True)
class _Entry:
    revision: int
    model: Model
    deployment: DeploymentChange
    cohorts: CohortReader


class Catalog:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._entries: dict[str, _Entry] = {}
        self._reloading = asyncio.Lock()
        self.versions = VersionCache(platform)

    async def route(self, name: str, version: int | None, revision: int) -> Route:
        """The deployment as of `revision` or later, or just the version that is asked for."""
        entry = self._entries.get(name)
        if entry is None or entry.revision < revision:
            entry = await self._reload(name, revision)
        model, deployment = entry.model, entry.deployment
        if model.kind == "external":
            raise Conflict(
                f"{show(name)} is served elsewhere; send its decisions to /models/{name}/log",
                kind="wrong-model-kind",
            )
        number = version or deployment.live
        if number is None:
            raise Conflict(
                f"{show(name)} has no live version; PUT /models/{name}/deployment, or name one "
                "with ?version=",
                kind="not-deployed",
            )
        route = Route(model, entry.cohorts, await self.versions.get(model, number), version)
        if version is None and deployment.canary:
            route.canary = await self.versions.get(model, deployment.canary.version)
            route.canary_share = deployment.canary.share
        if version is None and deployment.shadow:
            route.shadow_number = deployment.shadow
            try:
                route.shadow = await self.versions.get(model, deployment.shadow)
            except Unavailable:
                route.shadow = None
        return route

    async def _reload(self, name: str, revision: int) -> _Entry:
        async with self._reloading:
            entry = self._entries.get(name)
            if entry is None or entry.revision < revision:
                self._entries.pop(name, None)
                entry = await asyncio.to_thread(self._read, name, revision)
                self._entries[name] = entry
            return entry

    def _read(self, name: str, revision: int) -> _Entry:
        with self._platform.database.read() as connection:
            model = get_model(connection, name)
            deployment = current_deployment(connection, model)
        return _Entry(revision, model, deployment, CohortReader(self._platform, model))
