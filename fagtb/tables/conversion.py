"""The second pass: cleaned cells into the types that were decided."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from fagtb.tables.arrays import (
    TIME,
    iso_text,
    iso_times,
    map_distinct,
    plain_numbers,
    spelt_times,
    without_native_mark,
    word_set,
)
from fagtb.tables.cells import trained_spelling
from fagtb.tables.formats.source import NATIVE
from fagtb.tables.plan import ColumnType, Plan
from fagtb.values import value_text

ARROW_TYPES: dict[ColumnType, pa.DataType] = {
    "integer": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
    "text": pa.string(),
    "date": TIME,
}


def convert(column: pa.Array, plan: Plan) -> pa.Array:
    if column.null_count == len(column):
        return pa.nulls(len(column), ARROW_TYPES[plan.type])
    if pa.types.is_dictionary(column.type):
        return _typed(_from_strings(column.dictionary, plan), plan).take(column.indices)
    return _typed(column, plan)


def _from_strings(values: pa.Array, plan: Plan) -> pa.Array:
    unmarked = without_native_mark(values)
    if plan.missing_words:
        missing = pc.is_in(pc.ascii_lower(unmarked), word_set(plan.missing_words))
        values, unmarked = (pc.if_else(missing, None, each) for each in (values, unmarked))
    if plan.spelt_as == "number":
        kinds = plan.survey.kinds
        plain = plan.decimal != "," and all(kind.numeral.plain for kind in kinds if kind.numeral)
        numbers = unmarked if plain else plain_numbers(values, plan.decimal or ".")
        return numbers.cast(ARROW_TYPES[plan.type])
    if plan.spelt_as == "boolean":
        return pc.equal(pc.ascii_lower(unmarked), "true")
    if plan.spelt_as == "date":
        times = iso_times(values)
        return spelt_times(values, plan.date_order or "dmy") if times is None else times
    if pc.any(pc.starts_with(values, NATIVE)).as_py():
        return map_distinct(values, _unmarked_text, pa.string())
    return values


def _unmarked_text(text: str) -> str | None:
    return value_text(text[1:]) if text.startswith(NATIVE) else text


def _typed(values: pa.Array, plan: Plan) -> pa.Array:
    if plan.type == "text":
        return _text(values, plan)
    if plan.type == "number" and values.type == TIME:
        return pc.divide(values.cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)
    return values.cast(ARROW_TYPES[plan.type], safe=False)


def _text(values: pa.Array, plan: Plan) -> pa.Array:
    if values.type == TIME:
        values = iso_text(values)
    elif pa.types.is_floating(values.type):
        return map_distinct(values, value_text, pa.string())
    values = values.cast(pa.string())
    if plan.trained.get("type") in ("integer", "number", "boolean"):
        return map_distinct(values, partial(trained_spelling, trained=plan.trained), pa.string())
    return values
