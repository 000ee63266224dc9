"""A model as the log and the monitors see it: its labels, its groups and its column names."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from fagtb.errors import InputError, show, show_all
from fagtb.groups import SensitiveColumn
from fagtb.values import Labels, column_key, label_key, value_key
from service.platform.exceptions import Conflict
from service.registry.schemas import Definition, LogField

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
        return sensitive_columns(self.definition)

    @cached_property
    def unknown_keys(self) -> frozenset[str | None]:
        return frozenset(value_key(value) for value in self.definition.unknown_values)

    @property
    def idempotency_scope(self) -> str:
        return f"model:{self.id}"

    def column_for(self, field: LogField) -> str:
        return self.definition.columns.get(field, field)


def sensitive_columns(definition: Definition) -> tuple[SensitiveColumn, ...]:
    entries = definition.model_dump()["sensitive"]
    return tuple(SensitiveColumn.from_json(entry) for entry in entries)


def check_definition(definition: Definition, kind: ModelKind) -> None:
    """Refuse a definition under which a record could be read in two ways."""
    labels = [definition.positive_label, *definition.negative_labels]
    if labels != [None]:
        keys = [value_key(label) for label in labels]
        if None in keys or len(keys) < 2:
            raise InputError(
                "positive_label and negative_labels: give both, with no blank label, or neither "
                "for a model that only has scores"
            )
        if keys[0] in keys[1:]:
            raise InputError(f"negative_labels: {show(labels[0])} is also the positive label")
    fields = get_args(LogField) if kind == "external" else ("prediction_id", "outcome")
    names = [definition.columns.get(field, field) for field in fields]
    names += [rule.column for rule in sensitive_columns(definition)] + definition.segments
    uses = Counter(column_key(name) for name in names)
    if repeated := [name for name in names if uses[column_key(name)] > 1]:
        raise InputError(
            f"the column {show(repeated[-1])} has two roles; sensitive columns and segments must "
            f"differ from each other and from the log's fields {show_all(names[: len(fields)])}"
        )


def merged_definition(model: Model, new: Definition) -> Definition:
    """The model's definition once `new` has joined it. Its log must stay readable as one."""
    old = model.definition
    if _label_keys(old) != _label_keys(new):
        raise Conflict(
            f"the labels of {show(model.name)} cannot change: they are "
            f"{show_all([old.positive_label, *old.negative_labels])}, positive first, got "
            f"{show_all([new.positive_label, *new.negative_labels])}; use another model name",
            kind="definition-changed",
        )
    known = {column_key(rule.column): rule for rule in model.sensitive}
    sensitive = list(old.sensitive)
    for rule, entry in zip(sensitive_columns(new), new.sensitive, strict=True):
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
    merged = old.model_copy(
        update={
            "sensitive": sensitive,
            "segments": list(dict.fromkeys(old.segments + new.segments)),
            "unknown_values": list(dict.fromkeys(old.unknown_values + new.unknown_values)),
            "columns": new.columns,
        }
    )
    check_definition(merged, model.kind)
    return merged


def _merged_keys(rule: SensitiveColumn) -> dict[str | None, str | None]:
    return {value_key(v): value_key(name) for name, values in rule.merge for v in (name, *values)}


def _label_keys(definition: Definition) -> tuple[str | None, set[str | None]]:
    negatives = {label_key(label) for label in definition.negative_labels}
    return label_key(definition.positive_label), negatives
