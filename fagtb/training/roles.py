"""Which of a table's columns a job's names refer to, and whether their roles agree."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from fagtb.errors import InputError, show, show_all, unknown_column
from fagtb.groups import SensitiveColumn
from fagtb.probabilities import ProbabilityColumns
from fagtb.training.spec import BinnedColumn, ProbabilityEntry, ReasonCode, TrainingSpec
from fagtb.values import column_key, find_column, label_key

ID_FIELD = "prediction_id"
_OUTCOME_FIELD = "outcome"


def resolve(name: object, columns: Sequence[str], role: str) -> str:
    """The table's own spelling of a column's name."""
    if not isinstance(name, str):
        raise InputError(f"{role}: a job names its columns, got {show(name)}")
    found = find_column(name, columns)
    if found is None:
        raise unknown_column(name, columns, role)
    return found


def resolve_roles(spec: TrainingSpec, columns: Sequence[str]) -> TrainingSpec:
    """The job with every name in the table's spelling, and with nothing said twice."""

    def names(given: Any, role: str) -> list[str]:
        listed: Iterable[object] = given if isinstance(given, list) else [given]
        return list(dict.fromkeys(resolve(name, columns, role) for name in listed))

    params = {name: value for name, value in spec.params.items() if value is not None}
    spec.check_task()
    if sum(isinstance(entry, ProbabilityEntry) for entry in spec.sensitive) > 1:
        raise InputError("sensitive: a model takes one entry with probabilities at most")
    sensitive = [_resolve_entry(entry, columns) for entry in spec.sensitive_entries]
    weights = [w for w in (spec.sample_weight, params.get("sample_weight")) if w is not None]
    weights = names(weights, "sample_weight column")
    if len(weights) > 1:
        raise InputError(f"sample_weight names two columns, {show_all(weights)}; give one")
    codes = names(params.get("categorical_features", []), "categorical column")
    features = None if spec.features is None else names(spec.features, "feature")
    resolved = spec.model_copy(
        update={
            "label": resolve(spec.label, columns, "label column"),
            "sensitive": sensitive,
            "exclude": names(spec.exclude, "excluded column"),
            "features": features,
            "categorical": names([*spec.categorical, *codes], "categorical column"),
            "sample_weight": weights[0] if weights else None,
            "exposure": spec.exposure and resolve(spec.exposure, columns, "exposure column"),
            "lower_is_better": _lower_is_better(spec),
            "segments": list(dict.fromkeys(find_column(s, columns) or s for s in spec.segments)),
            "params": spec.estimator_params,
            "reason_codes": _resolve_reason_codes(spec, columns),
        }
    )

    groups = [rule.column for rule in resolved.sensitive_columns]
    stated = names(params.get("sensitive_cols", groups), "params.sensitive_cols column")
    if set(stated) != set(groups):
        raise InputError(
            f"params.sensitive_cols ({show_all(stated)}) differs from sensitive "
            f"({show_all(groups)}); leave it out"
        )
    for name in ("pos_label", "positive_target"):
        if label_key(params.get(name, spec.positive_label)) != label_key(spec.positive_label):
            raise InputError(
                f"params.{name} ({show(params[name])}) differs from positive_label "
                f"({show(spec.positive_label)}); leave it out"
            )
    _check_overlaps(resolved, groups)
    return resolved


def _resolve_entry(
    entry: SensitiveColumn | ProbabilityColumns, columns: Sequence[str]
) -> str | BinnedColumn | ProbabilityEntry:
    if isinstance(entry, ProbabilityColumns):
        found = (resolve(name, columns, "probability column") for name in entry.columns)
        return ProbabilityEntry(
            name=entry.name,
            probabilities=dict(zip(entry.groups, found, strict=True)),
            area=entry.area and resolve(entry.area, columns, "area column"),
        )
    name = resolve(entry.column, columns, "sensitive column")
    if not (entry.bins or entry.merge):
        return name
    return BinnedColumn(column=name, bins=[*entry.bins], merge={k: [*v] for k, v in entry.merge})


def _lower_is_better(spec: TrainingSpec) -> bool:
    """The estimator's own parameter says it too."""
    given = spec.params.get("lower_is_better", spec.lower_is_better)
    if not isinstance(given, bool) or (given and not spec.is_regression):
        raise InputError("params.lower_is_better: it is true or false, and only for a regression")
    if spec.lower_is_better and not given:
        raise InputError("params.lower_is_better differs from lower_is_better; leave it out")
    return given


def candidate_features(spec: TrainingSpec, columns: Sequence[str]) -> list[str]:
    """The columns that a resolved job allows as inputs."""
    withheld = {*spec.never_inputs, *spec.exclude}
    allowed = columns if spec.features is None else spec.features
    features = [name for name in allowed if name not in withheld]
    for name in features:
        if column_key(name) == ID_FIELD:
            raise InputError(
                f"{show(name)} cannot be a feature, since it identifies a prediction; exclude it"
            )
    return features


def without_inputs(
    spec: TrainingSpec, names: Sequence[str], columns: Sequence[str]
) -> TrainingSpec:
    """A resolved job, less some of its inputs."""
    inputs = candidate_features(spec, columns)
    if others := [name for name in names if name not in inputs]:
        raise InputError(f"frontier_without: {show_all(others)} is not an input of this job")
    kept = [name for name in inputs if name not in names]
    if not kept:
        raise InputError(f"frontier_without: without {show_all(names)} no input is left")
    params = dict(spec.params)
    if directions := params.get("monotone_constraints"):
        params["monotone_constraints"] = {n: way for n, way in directions.items() if n in kept}
    fields: dict[str, Any] = {
        "exclude": [*spec.exclude, *names],
        "features": spec.features and kept,
    }
    return spec.model_copy(update=fields | {"params": params})


def _resolve_reason_codes(spec: TrainingSpec, columns: Sequence[str]) -> dict[str, ReasonCode]:
    """Each input of a code gets that code's one text."""
    texts: dict[str, str] = {}
    for reason in spec.reason_codes.values():
        if reason.text is not None and texts.setdefault(reason.code, reason.text) != reason.text:
            raise InputError(f"reason_codes: the code {show(reason.code)} has two texts; give one")
    return {
        resolve(name, columns, "reason_codes: column"): ReasonCode(
            code=reason.code, text=texts.get(reason.code)
        )
        for name, reason in spec.reason_codes.items()
    }


def _check_overlaps(spec: TrainingSpec, groups: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(groups).items() if count > 1]:
        raise InputError(f"sensitive names {show_all(repeated)} more than once")
    estimated = spec.probabilities
    roles: dict[str, Sequence[str | None]] = {
        "the label": [spec.label],
        "a sensitive column": groups,
        "the sample_weight column": [spec.sample_weight],
        "the exposure column": [spec.exposure],
        "a probability column": estimated.columns if estimated else [],
    }
    optional: dict[str, Sequence[str | None]] = {
        "a feature": spec.features or [],
        "a segment": spec.segments,
        "the area": [estimated.area if estimated else None],
    }
    pairs = [(a, b) for a in roles for b in [*roles, *optional] if a != b]
    listed = roles | optional | {"excluded": spec.exclude}
    for first, second in [*pairs, ("a feature", "excluded")]:
        for name in listed[first]:
            if name is not None and name in listed[second]:
                raise InputError(f"{show(name)} is {first}, so it cannot also be {second}")
    if estimated and find_column(estimated.name, [*groups, *spec.segments]):
        raise InputError(
            f"the probabilities are named {show(estimated.name)}, as a sensitive or segment column "
            "is; give them another name"
        )
    for name in [*groups, *spec.segments]:
        if column_key(name) in (ID_FIELD, _OUTCOME_FIELD):
            raise InputError(
                f"{show(name)} is a field of logged records, so a sensitive or segment column "
                "cannot have that name; rename it"
            )
