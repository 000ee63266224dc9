"""Which of a table's columns a model reads, and as what."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from fagtb.errors import InputError, show, show_all
from fagtb.importing.options import ImportOptions
from fagtb.model.features import Feature, infer_features
from fagtb.training.roles import resolve
from fagtb.values import exact_text, find_column


def column_named(name: str, table: Any) -> str | None:
    """Converters replace spaces and punctuation in a name, so those are passed over."""
    if found := find_column(name, table.columns):
        return found
    alike = [column for column in table.columns if _bare(column) == _bare(name)]
    return alike[0] if len(alike) == 1 else None


def listed_columns(options: ImportOptions, table: Any) -> list[str] | None:
    if options.features is None:
        return None
    columns = [resolve(name, list(table.columns), "features: column") for name in options.features]
    if len(set(columns)) < len(columns):
        raise InputError("features names a column twice")
    return columns


def stated_categories(options: ImportOptions, table: Any) -> dict[str, tuple[str, ...]]:
    return {
        resolve(name, list(table.columns), "categories: column"): as_categories(values, name)
        for name, values in options.categories.items()
    }


def as_categories(values: Iterable[object], name: str) -> tuple[str, ...]:
    texts = tuple(exact_text(value) or "" for value in values)
    if not texts or len(set(texts)) < len(texts):
        raise InputError(f"the categories of {show(name)} must be one or more distinct values")
    return texts


def is_text(name: str, table: Any) -> bool:
    return not infer_features(table[[name]])[0].is_ordered


def numeric_feature(name: str, table: Any, categories: Sequence[str] | None) -> Feature:
    """A column that the model takes as a number: its own, or the code of its category."""
    if categories is not None:
        return Feature(name, "category", tuple(categories))
    (feature,) = infer_features(table[[name]])
    if not feature.is_ordered:
        raise InputError(
            f"the model takes {show(name)} as a number, but it holds text such as "
            f"{show_all(feature.categories[:2])}; set categories in spec to its values in the "
            "order of their codes"
        )
    # These rows' range is not the range in training.
    return Feature(name, feature.type, feature.categories)


def _bare(name: str) -> str:
    return re.sub(r"\W", "_", name).strip("_").casefold()
