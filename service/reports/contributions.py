"""Two groups' logged rows, each explained by the version that scored it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from fagtb.errors import InputError
from fagtb.figures import GroupLabel
from fagtb.metrics.causes import Gap, estimated_gap, gap_between
from fagtb.metrics.counts import Group, group_key
from fagtb.metrics.intervals import Floats
from fagtb.model.encoder import Columns
from fagtb.model.task import Regression
from fagtb.probabilities import GroupProbabilities
from fagtb.scoring.scorer import Scorer
from service.log.probabilities import area_key, probability_matrix
from service.log.query.sample import Part, read_sample
from service.log.query.scope import Scope
from service.platform.context import Platform
from service.registry.versions import get_stored_model
from service.reports.samples import UNLOGGED, group_sizes
from service.reports.schemas import ExplainedRows, Unit

LEAST_ROWS = 10
_MOST_VERSIONS = 10

# Some rows' contributions by input. None has the base value, which differs between versions.
Run = dict[str | None, Floats]


@dataclass(frozen=True)
class Contributions:
    """`left_out` counts sampled rows by reason. `compare` takes all the runs as one matrix."""

    rows: ExplainedRows
    runs: Sequence[Run]
    drawn: int
    left_out: Counter[str]
    compare: Callable[[Floats], Gap | None]

    @property
    def names(self) -> list[str]:
        return [name for run in self.runs for name in run if name is not None]

    def gap(self, names: Sequence[str | None]) -> Gap | None:
        """An input that a version lacks adds nothing to its scores. None if rows are too few."""
        if min(self.rows["explained"]) < LEAST_ROWS:
            return None
        runs = ([run.get(name, np.zeros_like(run[None])) for name in names] for run in self.runs)
        return self.compare(np.concatenate(list(map(np.column_stack, runs))))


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
        """By probabilities, the sample is of all rows; otherwise each group has its own."""
        sizes, strata = group_sizes(self._connection, scope), list[list[Group | None]]()
        for key in self._keys:
            strata.append([group for group in sizes if group and group_key(group) == key])
        most = self._most * (2 if scope.by_probabilities else 1)
        strata = [[None]] if scope.by_probabilities else strata
        sample = read_sample(self._connection, scope, sizes, strata, most)
        by_version, left_out = Counter(sample.rows["version"].tolist()), Counter[str]()
        runs, parts = [], []
        for part in sorted(sample.parts, key=lambda part: -by_version[part.version]):
            try:
                runs.append(self._explain_part(scope, part))
                parts.append(part)
            except InputError as error:
                left_out[str(error)] += len(part.rows)
        explained, compare = self._split(scope, replace(sample, parts=parts).rows, strata[-1])
        rows: ExplainedRows = {
            "rows": sum(sizes[group] for groups in strata for group in groups),
            "explained": explained,
            "sampled": not sample.is_whole,
            "versions": sorted({part.version for part in parts}),
        }
        return Contributions(rows, runs, len(sample.rows), left_out, compare)

    def _split(
        self, scope: Scope, rows: NDArray[np.void], higher: Sequence[Group | None]
    ) -> tuple[list[int], Callable[[Floats], Gap | None]]:
        """Each group's rows, or its expected rows, and the way from contributions to the gap."""
        entry = scope.model.probabilities
        if not (entry and scope.by_probabilities):
            own = np.isin(rows["cohort_id"], [n for n, g in scope.groups.items() if g in higher])
            explained = [int((~own).sum()), int(own.sum())]
            return explained, lambda values: gap_between(values[~own], values[own])
        known = rows["probabilities"].astype(bool)
        if not known.any():
            return [0, 0], lambda _: None
        matrix = probability_matrix(rows["probabilities"][known].tolist(), len(entry.groups))
        groups = GroupProbabilities(matrix, [area_key(area) for area in rows["area"][known]])
        pair = [[group_key([name]) for name in entry.groups].index(key) for key in self._keys]
        explained = [round(matrix[:, group].sum()) for group in pair]
        return explained, lambda values: estimated_gap(values[known], groups, pair)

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


def _columns(scorer: Scorer, part: Part, *, is_own: bool) -> Columns:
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
