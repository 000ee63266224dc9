"""Two groups' logged rows, each explained by the version that scored it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import Connection

from fagtb.errors import InputError
from fagtb.figures import GroupLabel
from fagtb.metrics.causes import Pair
from fagtb.metrics.counts import group_key
from fagtb.metrics.intervals import Floats
from fagtb.model.task import Regression
from fagtb.scoring.scorer import Scorer
from service.log.query.sample import Part, read_sample
from service.log.query.scope import Scope
from service.platform.context import Platform
from service.registry.versions import get_stored_model
from service.reports.samples import UNLOGGED, group_sizes
from service.reports.schemas import ExplainedRows, Unit

_MOST_VERSIONS = 10

# Some rows' contributions by input. None has the base value, which differs between versions.
Run = dict[str | None, Floats]


@dataclass
class Contributions:
    """Of the lower group and of the higher. `left_out` counts sampled rows by reason."""

    rows: ExplainedRows
    runs: tuple[list[Run], list[Run]] = field(default_factory=lambda: ([], []))
    left_out: Counter[str] = field(default_factory=Counter)

    @property
    def names(self) -> list[str]:
        return [name for runs in self.runs for run in runs for name in run if name is not None]

    def matrices(self, names: Sequence[str | None]) -> Pair:
        """An input that a version lacks adds nothing to its scores."""

        def matrix(run: Run) -> Floats:
            return np.column_stack([run.get(name, np.zeros_like(run[None])) for name in names])

        lower, higher = (np.concatenate(list(map(matrix, runs))) for runs in self.runs)
        return lower, higher


class PairExplainer:
    """Keeps the versions that it has loaded, and the unit of the first, for another window."""

    def __init__(
        self, platform: Platform, connection: Connection, pair: Sequence[GroupLabel], most: int
    ) -> None:
        self._platform, self._connection, self._most = platform, connection, most
        self._keys = [group_key(label.values()) for label in pair]
        self._scorers: dict[int, Scorer] = {}
        self.unit: Unit | None = None

    def explain(self, scope: Scope) -> Contributions:
        sizes = group_sizes(self._connection, scope)
        strata = [[g for g in sizes if g and group_key(g) == key] for key in self._keys]
        sample = read_sample(self._connection, scope, sizes, strata, self._most)
        rows = [int(sum(sizes[group] for group in groups)) for groups in strata]
        found = Contributions(
            {"rows": rows, "explained": [0, 0], "sampled": not sample.is_whole, "versions": []}
        )
        higher = [number for number, group in scope.groups.items() if group in strata[1]]
        by_version, used = Counter(sample.rows["version"].tolist()), set[int]()
        for part in sorted(sample.parts, key=lambda part: -by_version[part.version]):
            try:
                run = self._explain_part(scope, part)
            except InputError as error:
                found.left_out[str(error)] += len(part.rows)
                continue
            used.add(part.version)
            is_higher = np.isin(part.rows["cohort_id"], higher)
            for side, own in enumerate((~is_higher, is_higher)):
                found.runs[side].append({name: values[own] for name, values in run.items()})
                found.rows["explained"][side] += int(own.sum())
        found.rows["versions"] = sorted(used)
        return found

    def _explain_part(self, scope: Scope, part: Part) -> Run:
        if not part.inputs:
            raise InputError(f"{UNLOGGED} (FAGTB_LOG_FEATURES)")
        if part.version not in self._scorers:
            if len(self._scorers) == _MOST_VERSIONS:
                raise InputError(f"only {_MOST_VERSIONS} versions are explained at once")
            stored = get_stored_model(self._connection, scope.model, part.version)
            self._scorers[part.version] = stored.scorer(self._platform.blobs)
        scorer = self._scorers[part.version]
        try:
            explainer, encoder = scorer.explainer, scorer.encoder
            columns = _columns(scorer, part, is_own=scope.role == "served")
        except InputError as error:
            raise InputError(f"version {part.version}: {error}") from None
        self.unit = self.unit or _unit(scorer)
        if _unit(scorer) != self.unit:
            raise InputError(f"version {part.version} has contributions in another unit")
        matrix = encoder.matrix_of_columns(columns)
        (first,) = explainer.explain(matrix[:1], np.array([False]), [c[:1] for c in columns])
        run: Run = dict(zip(encoder.names, explainer.contributions(matrix).T, strict=True))
        return run | {None: np.full(len(matrix), first["base_value"])}


def _columns(scorer: Scorer, part: Part, *, is_own: bool) -> Sequence[np.ndarray]:
    """The log holds the inputs as the version that served read them; a shadow reads them anew."""
    encoder = scorer.encoder
    if is_own:
        return [part.inputs[each.name, each.type] for each in encoder.features]
    logged = {name: values.tolist() for (name, _), values in part.inputs.items()}
    if not logged.keys() >= set(encoder.names):
        raise InputError("it has inputs that the serving version lacks, and these are not logged")
    records = [dict(zip(logged, row, strict=True)) for row in zip(*logged.values(), strict=True)]
    return encoder.columns_of_rows(encoder.rows(records, lambda _: "a logged row", []))


def _unit(scorer: Scorer) -> Unit:
    if not isinstance(scorer.task, Regression):
        return "log-odds"
    return "log score" if scorer.task.link == "log" else "score"
