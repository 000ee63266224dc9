"""Like with like: a log's counts within the strata of segments and logged inputs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from fagtb.errors import InputError, LimitError, show, show_all
from fagtb.groups import SensitiveColumn, StratumKey
from fagtb.metrics.audit_figures import AnyReport
from fagtb.metrics.conditional import MIN_SHARED, conditional_from_cells
from fagtb.metrics.counts import Cell
from fagtb.metrics.options import ReportOptions
from fagtb.values import find_column, label_key
from service.log.inputs import logged_features
from service.log.query.cells import read_cells
from service.log.query.scope import Scope
from service.log.query.strata import Schemas, Values, count_first_values, read_input_cells

# Inputs with more values than this among so many rows are refused before the rest are read.
_FIRST_ROWS, _MOST_VALUES = 10_000, 1_000


class Strata:
    """Read once, by cohort, for any grouping. A segment's counts need no pass over the rows."""

    def __init__(self, connection: Connection, scope: Scope, given: Sequence[str]) -> None:
        if scope.by_probabilities:
            raise InputError(
                f"given: {show(scope.columns[0])} is known only as probabilities, which hold for "
                "all rows and not within a stratum"
            )
        schemas = logged_features(connection, scope.model)
        chosen = dict(_read_given(entry, scope, schemas) for entry in given)
        self._scope, self.names = scope, [rule.column for rule in chosen]
        if len(set(self.names)) < len(self.names):
            raise InputError(f"given: name each column once, got {show_all(given)}")
        inputs = [rule for rule, is_input in chosen.items() if is_input]
        self._cells: defaultdict[StratumKey, list[Cell]] = defaultdict(list)
        unlogged = 0
        spellings: dict[tuple[str | None, ...], StratumKey] = {}
        for values, cell in _read(connection, scope.by_cohort(), schemas, inputs):
            if values is None or cell.group is None:
                unlogged += int(cell.rows)
                continue
            logged = dict(zip(inputs, values, strict=True))
            cohort = scope.cohorts[int(cell.group[0])].values
            key = tuple(
                logged[rule] if is_input else rule.group_of(cohort.get(rule.column))
                for rule, is_input in chosen.items()
            )
            self._cells[spellings.setdefault(tuple(map(label_key, key)), key)].append(cell)
        names = show_all(rule.column for rule in inputs)
        rows = unlogged + sum(int(cell.rows) for cells in self._cells.values() for cell in cells)
        lack = f"given: {unlogged:,} of the {rows:,} rows were logged without {names}"
        if unlogged > (1 - MIN_SHARED) * rows:
            raise InputError(f"{lack}; choose those that have it with since or version")
        self.warnings = [f"{lack}, and are in no stratum"] if unlogged else []

    def add_to(self, report: AnyReport, options: ReportOptions) -> AnyReport:
        """`report` is on the same rows, and was made with `options`."""
        added, groups = report.copy(), self._scope.grouped_by(report["by"]).groups
        strata = {
            key: [cell._replace(group=groups[int(cell.group[0])]) for cell in cells if cell.group]
            for key, cells in self._cells.items()
        }
        options = self._scope.report_options(options)
        added["conditional"] = conditional_from_cells(report, strata, self.names, options)
        return added


def _read(
    connection: Connection, scope: Scope, schemas: Schemas, inputs: Sequence[SensitiveColumn]
) -> Iterable[tuple[Values | None, Cell]]:
    if not inputs:
        return (((), cell) for cell in read_cells(connection, scope))
    if count_first_values(connection, scope, schemas, inputs, _FIRST_ROWS) > _MOST_VALUES:
        raise LimitError(
            f"given: {show_all(rule.column for rule in inputs)} would form over {_MOST_VALUES:,} "
            "strata; put numbers in bands, as in given=ltv:0.8,0.95"
        )
    return read_input_cells(connection, scope, schemas, inputs)


def _read_given(entry: str, scope: Scope, schemas: Schemas) -> tuple[SensitiveColumn, bool]:
    """The column with its bands, and whether it is read from the rows' inputs."""
    model = scope.model
    counted = [*model.definition.segments, *(rule.column for rule in model.sensitive)]
    types = {feature.name: feature.type for schema in schemas.values() for feature in schema}
    available = list(dict.fromkeys([*counted, *types]))
    is_name = find_column(entry, available)
    rule = SensitiveColumn(entry) if is_name else SensitiveColumn.from_given(entry)
    if (name := find_column(rule.column, available)) is None:
        raise InputError(
            f"given: expected a segment or a logged input, with any bands as in ltv:0.8,0.95, got "
            f"{show(entry)}; the model's columns are {show_all(available, 32)}"
        )
    if name in scope.columns:
        raise InputError(f"given: {show(name)} is what the groups are formed by; choose with `by`")
    if rule.bins and any(each.column == name and each.bins for each in model.sensitive):
        raise InputError(f"given: {show(name)} is logged in the model's own bins, so give no bands")
    is_number = types.get(name) == "number"
    if rule.bins and not is_number and name not in counted:
        raise InputError(f"given: {show(name)} is a category, so it has no bands")
    # A segment keeps only so many values, and an input keeps them all.
    return replace(rule, column=name), name not in counted or (is_number and bool(rule.bins))
