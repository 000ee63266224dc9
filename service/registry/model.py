"""A model as the log and the monitors see it: its labels, its groups and its column names."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, get_args

from fagtb.errors import InputError, show, show_all
from fagtb.groups import SensitiveColumn
from fagtb.model.features import Feature
from fagtb.probabilities import ProbabilityColumns
from fagtb.values import Labels, column_key, find_column, label_key, value_key
from service.platform.exceptions import Conflict
from service.registry.schemas import Definition, FeatureType, LogField, Probabilities

ModelKind = Literal["trained", "external"]


@dataclass(frozen=True)
class Model:
    id: int
    name: str
    kind: ModelKind
    definition: Definition
    created_at: int

    @cached_property
    def labels(self) -> Labels | None:
        """None for a model that only has scores."""
        positive = self.definition.positive_label
        return None if positive is None else Labels(positive, self.definition.negative_labels)

    @cached_property
    def sensitive(self) -> tuple[SensitiveColumn, ...]:
        """The columns that name groups; none if the model has only `probabilities`."""
        return sensitive_columns(self.definition)

    @cached_property
    def probabilities(self) -> Probabilities | None:
        return next(iter(_probability_entries(self.definition)), None)

    @cached_property
    def probability_columns(self) -> tuple[str, ...]:
        """Those of `probabilities`, and then its area."""
        entry = self.probabilities
        return (*entry.columns, *filter(None, [entry.area])) if entry else ()

    @property
    def is_regression(self) -> bool:
        return self.definition.task == "regression"

    @cached_property
    def declared_features(self) -> tuple[Feature, ...]:
        """Of a model served elsewhere. One that has had no value yet counts as a number."""
        types = self.definition.feature_types
        return tuple(Feature(name, types.get(name, "number")) for name in self.definition.features)

    @cached_property
    def unknown_keys(self) -> frozenset[str | None]:
        return frozenset(value_key(value) for value in self.definition.unknown_values)

    @property
    def idempotency_scope(self) -> str:
        return f"model:{self.id}"

    def with_feature_types(self, types: Mapping[str, FeatureType]) -> "Model":
        """An input that already has a type keeps it."""
        update = {"feature_types": {**types, **self.definition.feature_types}}
        return replace(self, definition=self.definition.model_copy(update=update))

    def column_for(self, field: LogField) -> str:
        return self.definition.columns.get(field, field)


def sensitive_columns(definition: Definition) -> tuple[SensitiveColumn, ...]:
    entries = definition.model_dump()["sensitive"]
    pairs = zip(definition.sensitive, entries, strict=True)
    return tuple(SensitiveColumn.from_json(e) for of, e in pairs if type(of) is not Probabilities)


def _probability_entries(definition: Definition) -> list[Probabilities]:
    return [entry for entry in definition.sensitive if isinstance(entry, Probabilities)]


def check_definition(definition: Definition, kind: ModelKind) -> None:
    """Refuse a definition under which a record could be read in two ways."""
    _check_task(definition)
    estimated = _probability_entries(definition)
    if len(estimated) > 1:
        raise InputError("sensitive: a model takes one entry with probabilities at most")
    for entry in estimated:
        # Refuses a group or a column that is named twice.
        ProbabilityColumns.from_json(entry.model_dump())
    standard = get_args(LogField) if kind == "external" else ("prediction_id", "outcome")
    fields = [definition.columns.get(field, field) for field in standard]
    groups = [rule.column for rule in sensitive_columns(definition)]
    numbers = [column for entry in estimated for column in entry.columns]
    # An area, an exposure or an input may also be a segment, and the first two may be inputs.
    extra = filter(None, (definition.exposure, *(entry.area for entry in estimated)))
    for names in (
        [*fields, *numbers, *groups, *definition.segments],
        [*fields, *numbers, *extra],
        [*fields, *numbers, *definition.features],
        [*groups, *definition.segments, *(entry.name for entry in estimated)],
    ):
        uses = Counter(column_key(name) for name in names)
        if repeated := [name for name in names if uses[column_key(name)] > 1]:
            raise InputError(
                f"the column {show(repeated[-1])} has two roles; sensitive columns and segments "
                f"must differ from each other, and every column from the log's fields "
                f"{show_all(fields)}" + " and from the probabilities" * bool(estimated)
            )
    if stray := [name for name in definition.feature_types if name not in definition.features]:
        raise InputError(f"feature_types: {show_all(stray)} is not among the features")


def _check_task(definition: Definition) -> None:
    labels = [definition.positive_label, *definition.negative_labels]
    if definition.task == "regression":
        if labels != [None]:
            raise InputError("positive_label and negative_labels: a regression has no labels")
    elif definition.lower_is_better or definition.exposure:
        raise InputError('lower_is_better and exposure are for a model with "task": "regression"')
    elif labels != [None]:
        keys = [value_key(label) for label in labels]
        if None in keys or len(keys) < 2:
            raise InputError(
                "positive_label and negative_labels: give both, with no blank label, or neither "
                "for a model that only has scores"
            )
        if keys[0] in keys[1:]:
            raise InputError(f"negative_labels: {show(labels[0])} is also the positive label")


def merged_definition(model: Model, new: Definition) -> Definition:
    """The model's definition once `new` has joined it. Its log must stay readable as one."""
    old, task = model.definition, _merged_task(model, new)
    if _label_keys(old) != _label_keys(new):
        raise _fixed(
            model,
            "labels",
            f"they are {show_all([old.positive_label, *old.negative_labels])}, positive first, got "
            f"{show_all([new.positive_label, *new.negative_labels])}",
        )
    # Rows hold their inputs by position, so a new one goes last.
    spelt = {name: find_column(name, old.features) or name for name in new.features}
    types = {spelt[name]: kind for name, kind in new.feature_types.items()}
    merged = old.model_copy(
        update={
            "sensitive": _merged_sensitive(model, new),
            "segments": list(dict.fromkeys(old.segments + new.segments)),
            "unknown_values": list(dict.fromkeys(old.unknown_values + new.unknown_values)),
            "columns": new.columns,
            "features": list(dict.fromkeys([*old.features, *spelt.values()])),
            "feature_types": old.feature_types | types,
            **task,
        }
    )
    check_definition(merged, model.kind)
    # What has grown past a limit could be stored, but never read again.
    return Definition(**merged.model_dump())


def _merged_task(model: Model, new: Definition) -> dict[str, Any]:
    """A declaration keeps what it leaves unsaid, and can make a regression of bare scores."""
    is_declared = model.kind == "external"
    fields = ("task", "lower_is_better", "exposure")
    wanted = {f: getattr(new, f) for f in fields if not is_declared or f in new.model_fields_set}
    if is_declared and not model.is_regression and model.labels is None:
        return wanted
    for field, value in wanted.items():
        held = getattr(model.definition, field)
        if value_key(value) != value_key(held) and not (is_declared and field == "lower_is_better"):
            raise _fixed(model, field, f"it is {show(held)}, got {show(value)}")
    return {"lower_is_better": wanted.get("lower_is_better", model.definition.lower_is_better)}


def _merged_sensitive(model: Model, new: Definition) -> list[Any]:
    known = {column_key(rule.column): rule for rule in model.sensitive}
    sensitive = list(model.definition.sensitive)
    held, rules = model.probabilities, iter(sensitive_columns(new))
    for entry in new.sensitive:
        if isinstance(entry, Probabilities):
            if held is None:
                sensitive.append(entry)
            elif held != entry:
                raise _fixed(model, "probabilities", f"they are {held.model_dump_json()}")
            continue
        rule = next(rules)
        earlier = known.get(column_key(rule.column))
        if earlier is None:
            sensitive.append(entry)
        elif earlier.bins != rule.bins:
            raise Conflict(
                f"the bins of {show(rule.column)} in {show(model.name)} cannot change: they are "
                f"{list(earlier.bins)}, got {list(rule.bins)}; use another model name",
                kind="definition-changed",
            )
        elif _merged_keys(earlier) != _merged_keys(rule):
            raise Conflict(
                f"the merged groups of {show(rule.column)} in {show(model.name)} cannot change, "
                "as its log holds the earlier ones; use another model name",
                kind="definition-changed",
            )
    return sensitive


def _fixed(model: Model, what: str, detail: str) -> Conflict:
    return Conflict(
        f"the {what} of {show(model.name)} cannot change: {detail}; use another model name",
        kind="definition-changed",
    )


def _merged_keys(rule: SensitiveColumn) -> dict[str | None, str | None]:
    return {value_key(v): value_key(name) for name, values in rule.merge for v in (name, *values)}


def _label_keys(definition: Definition) -> tuple[str | None, set[str | None]]:
    negatives = {label_key(label) for label in definition.negative_labels}
    return label_key(definition.positive_label), negatives
