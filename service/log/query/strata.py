"""A scope's counts by the values of logged inputs, which takes a pass over its rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import orjson
from sqlalchemy import (
    JSON,
    Connection,
    Double,
    Text,
    case,
    cast,
    func,
    literal,
    literal_column,
    null,
    select,
)

from fagtb.groups import SensitiveColumn
from fagtb.metrics.counts import Cell
from fagtb.model.features import Feature
from fagtb.values import value_text
from service.log.query.cells import Column, read_row_cells
from service.log.query.scope import Scope
from service.log.tables import predictions

Schemas = Mapping[int, Sequence[Feature]]
Values = tuple[str | None, ...]


def read_input_cells(
    connection: Connection, scope: Scope, schemas: Schemas, inputs: Sequence[SensitiveColumn]
) -> Iterator[tuple[Values | None, Cell]]:
    """Each cell with its inputs' values or bands, or with None if any of them was not logged."""
    known: dict[Any, Values | None] = {None: None}
    for key, cell in read_row_cells(connection, scope, _key(connection, schemas, inputs)):
        if key not in known:
            known[key] = tuple(map(_named, inputs, orjson.loads(str(key))))
        yield known[key], cell


def count_first_values(
    connection: Connection,
    scope: Scope,
    schemas: Schemas,
    inputs: Sequence[SensitiveColumn],
    rows: int,
) -> int:
    """How many combinations the first rows hold, which takes no time in a large log either."""
    first = select(_key(connection, schemas, inputs)).where(*scope.row_conditions()).limit(rows)
    return connection.scalar(select(func.count(first.subquery().c[0].distinct()))) or 0


def _key(connection: Connection, schemas: Schemas, inputs: Sequence[SensitiveColumn]) -> Column:
    """A JSON array of each input's value, or of its band's number."""
    is_sqlite, features = connection.dialect.name == "sqlite", predictions.c.features
    # PostgreSQL refuses to look into JSON that holds a zero character.
    safe = func.replace(func.replace(features, r"\\", r"\u005c"), r"\u0000", r"\ufffd")
    array = features if is_sqlite else cast(safe, JSON)

    def part(rule: SensitiveColumn, place: int) -> Column:
        value: Column
        number: Column
        is_number: Column
        if is_sqlite:
            value = number = func.json_extract(array, f"$[{place}]")
            is_number = func.typeof(value).in_(["integer", "real"])
            # Edges are read as the values are, in case SQLite rounds a decimal its own way.
            edges: list[Any] = [func.json_extract(repr(float(edge)), "$") for edge in rule.bins]
        else:
            value = array.op("->")(literal_column(str(place)))
            number, edges = cast(cast(value, Text), Double), [literal(e, Double) for e in rule.bins]
            is_number = func.json_typeof(value) == "number"
        if not rule.bins:
            return value
        bands: list[Column] = [literal_column(str(band)) for band in range(len(edges) + 1)]
        below = ((number < edge, band) for edge, band in zip(edges, bands, strict=False))
        return case((is_number, case(*below, else_=bands[-1])))

    by_version = []
    for version, schema in schemas.items():
        places = {feature.name: place for place, feature in enumerate(schema)}
        if all(rule.column in places for rule in inputs):
            parts = [part(rule, places[rule.column]) for rule in inputs]
            # A row from before an input was declared holds fewer values.
            is_logged = func.json_array_length(array) > max(places[r.column] for r in inputs)
            listed = (func.json_array if is_sqlite else func.json_build_array)(*parts)
            by_version.append(((predictions.c.version == version) & is_logged, cast(listed, Text)))
    return (case(*by_version) if by_version else cast(null(), Text)).label("stratum")


def _named(rule: SensitiveColumn, value: Any) -> str | None:
    return rule.bin_names[value] if rule.bins and value is not None else value_text(value)
