"""Versions that are ready to score, in a bounded cache."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Sequence

from fagtb.explain.reasons import ReasonCodes, reason_codes_of
from fagtb.scoring.scorer import Scorer
from fagtb.values import Label
from service.platform.context import Platform
from service.platform.exceptions import Unavailable
from service.registry.model import Model
from service.registry.versions import get_stored_model

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0


class LoadedVersion:
    def __init__(self, number: int, scorer: Scorer, codes: ReasonCodes) -> None:
        self.number, self.scorer, self.codes = number, scorer, codes
        self.encoder = scorer.encoder
        # By a decision's code, which for a regression is always -1.
        self.labels: Sequence[Label | None] = scorer.task.labels or (None, None)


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
        return LoadedVersion(
            number, stored.scorer(self._platform.blobs), reason_codes_of(stored.card)
        )
