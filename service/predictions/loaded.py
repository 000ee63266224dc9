"""Versions that are ready to score, in a bounded cache."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from fagtb.export.runtime import OnnxScorer
from service.platform.blobs import Blobs
from service.platform.context import Platform
from service.platform.errors import Unavailable
from service.predictions.inputs import InputReader, Row
from service.registry.model import Model
from service.registry.versions import StoredModel, get_stored_model

if TYPE_CHECKING:
    from fagtb.explain.explainer import Explainer

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0


class LoadedVersion:
    def __init__(self, number: int, stored: StoredModel, blobs: Blobs) -> None:
        card = stored.card
        self.number = number
        self.threshold: float = card["threshold"]
        self.labels = (card["negative_label"], card["positive_label"])
        self.read_as = card.get("read_as")
        self.inputs = InputReader(stored.features, self.read_as)
        self._scorer = OnnxScorer(
            blobs.get_bytes(stored.graph_key, stored.graph_sha256), self.inputs.features
        )
        self._blobs = blobs
        self._explainer_file = (stored.explainer_key, stored.explainer_sha256)

    def scores(self, rows: Sequence[Row]) -> list[float]:
        scores: list[float] = self._scorer.scores(self.inputs.columns(rows)).tolist()
        return scores

    @cached_property
    def explainer(self) -> "Explainer":
        from fagtb.explain.explainer import Explainer

        return Explainer.from_bytes(self._blobs.get_bytes(*self._explainer_file))


class VersionCache:
    """Keeps the most recently used versions. Requests for one that is loading share the load."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._ready: OrderedDict[tuple[int, int], LoadedVersion] = OrderedDict()
        self._loading: dict[tuple[int, int], asyncio.Task[LoadedVersion]] = {}
        self._failures: dict[tuple[int, int], tuple[float, Unavailable]] = {}

    async def get(self, model: Model, number: int) -> LoadedVersion:
        key = (model.id, number)
        if key in self._ready:
            self._ready.move_to_end(key)
            return self._ready[key]
        # A damaged shadow would otherwise be fetched again for every request.
        if key in self._failures and time.monotonic() < self._failures[key][0]:
            raise self._failures[key][1].with_traceback(None)
        if key not in self._loading:
            self._loading[key] = asyncio.create_task(self._load_and_keep(model, number))
        return await asyncio.shield(self._loading[key])

    async def _load_and_keep(self, model: Model, number: int) -> LoadedVersion:
        key = (model.id, number)
        self._failures.pop(key, None)
        try:
            version = await asyncio.to_thread(self._load, model, number)
        except Unavailable as error:
            logger.error("version %d of %s cannot be loaded: %s", number, model.name, error)
            self._failures[key] = (time.monotonic() + _RETRY_SECONDS, error)
            raise
        finally:
            del self._loading[key]
        self._ready[key] = version
        if len(self._ready) > self._platform.settings.max_loaded_models:
            self._ready.popitem(last=False)
        return version

    def _load(self, model: Model, number: int) -> LoadedVersion:
        with self._platform.database.read() as connection:
            stored = get_stored_model(connection, model, number)
        return LoadedVersion(number, stored, self._platform.blobs)
