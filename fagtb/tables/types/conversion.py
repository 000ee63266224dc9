"""The second pass: cleaned cells into the types that were decided."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from fagtb.parsing.cells import trained_spelling
from fagtb.parsing.numerals import INFINITY, NEGATIVE
from fagtb.tables.arrays import (
    TIME,
    has_native_mark,
    is_among,
    iso_text,
    iso_times,
    map_distinct,
    plain_numbers,
    spelt_times,
    without_native_mark,
)
from fagtb.tables.formats.source import NATIVE
from fagtb.tables.types.plan import ColumnPlan, ColumnType
from fagtb.values import value_text

ARROW_TYPES: dict[ColumnType, pa.DataType] = {
    "integer": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
    "text": pa.string(),
    "date": TIME,
}


def convert(column: pa.Array, plan: ColumnPlan) -> pa.Array:
    if column.null_count == len(column):
        return pa.nulls(len(column), ARROW_TYPES[plan.type])
    if pa.types.is_dictionary(column.type):
        return _typed(_from_strings(column.dictionary, plan), plan).take(column.indices)
    return _typed(column, plan)


def _from_strings(values: pa.Array, plan: ColumnPlan) -> pa.Array:
    if plan.missing_words:
        values = pc.if_else(is_among(values, plan.missing_words), None, values)
    if plan.spelt_as == "number":
        decimal = plan.decimal or "."
        plain = all(
            found.plain and (decimal == "." or not found.separator)
            for found in plan.survey.numerals
        )
        numbers = without_native_mark(values) if plain else plain_numbers(values, decimal)
        if plan.survey.count("infinity"):
            texts = without_native_mark(values)
            signed = pc.if_else(pc.match_substring_regex(texts, NEGATIVE), "-inf", "inf")
            numbers = pc.if_else(pc.match_substring_regex(texts, INFINITY), signed, numbers)
        return numbers.cast(ARROW_TYPES[plan.type])
    if plan.spelt_as == "boolean":
        return pc.ends_with(values, "true", ignore_case=True)
    if plan.spelt_as == "date":
        if (times := iso_times(values)) is not None:
            return times
        return spelt_times(values, plan.date_order or "dmy", plan.survey.latest_year)
    if has_native_mark(values):
        return map_distinct(values, _unmarked_text, pa.string())
    return values


def _unmarked_text(text: str) -> str | None:
    if not text.startswith(NATIVE):
        return text
    # Long integers and decimals keep their digits; 1e+16 and -0.0 are spelt as floats are.
    return value_text(float(text[1:]) if text == NATIVE + "-0.0" or "+" in text else text[1:])


def _typed(values: pa.Array, plan: ColumnPlan) -> pa.Array:
    if plan.type == "text":
        return _text(values, plan)
    if plan.type == "number" and values.type == TIME:
        return pc.divide(values.cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)
    wanted = ARROW_TYPES[plan.type]
    return values if values.type == wanted else values.cast(wanted, safe=False)


def _text(values: pa.Array, plan: ColumnPlan) -> pa.Array:
    if values.type == TIME:
        values = iso_text(values)
    elif pa.types.is_floating(values.type):
        return map_distinct(values, value_text, pa.string())
    elif not pa.types.is_string(values.type):
        values = values.cast(pa.string())
    if plan.trained.get("type") in ("integer", "number", "boolean"):
        return map_distinct(values, partial(trained_spelling, trained=plan.trained), pa.string())
    return values
