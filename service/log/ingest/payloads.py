"""A request's records or table file, read a piece at a time and a column at a time."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, TypeVar

import numpy as np
import orjson
from numpy.typing import NDArray

from fagtb.errors import InputError, show_all
from fagtb.parsing.columns import read_column, record_place, row_place
from fagtb.tables.options import ReadOptions
from fagtb.values import find_column
from service.log.fields import CohortReader, match_columns, read_id
from service.platform.blobs import file_sha256
from service.platform.settings import Settings
from service.registry.model import Model
from service.registry.schemas import LogField
from service.web.bodies import Record, Upload

T = TypeVar("T")
Codes = NDArray[np.intp]

_MOST_BYTES_AT_ONCE = 2**27


@dataclass(frozen=True)
class Piece:
    """Consecutive records. A column is a list of JSON values, or an Arrow array."""

    start: int
    size: int
    columns: Mapping[str, Any]
    records: list[Record] | None = None

    def place(self, at: int) -> str:
        return (row_place if self.records is None else record_place)(self.start + at)

    def distinct(self, name: str | None) -> tuple[list[Any], Codes]:
        """The column's values, a file's only once each, and each record's index into them."""
        if name is None:
            return [None], np.zeros(self.size, np.intp)
        column = self.columns[name]
        if isinstance(column, list):
            return column, np.arange(self.size)
        encoded = column.dictionary_encode(null_encoding="encode")
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.intp)

    def coded(self, name: str | None, read: Callable[[object], T]) -> tuple[list[T], Codes]:
        """As `distinct`, with each value read."""
        values, codes = self.distinct(name)
        return read_column(
            values, read, name or "", lambda k: self.place(int(np.argmax(codes == k)))
        ), codes

    def array(self, name: str | None, read: Callable[[object], Any], dtype: type) -> NDArray[Any]:
        values, codes = self.coded(name, read)
        return np.array(values, dtype)[codes]

    def numbers(
        self, name: str | None, read: Callable[[str, Any], float | None]
    ) -> NDArray[np.float64]:
        """With NaN for those that are missing. `read` is for values that are not floats yet."""
        numbers = self.native(name, "double")
        if numbers is None:
            return self.array(name, partial(read, name or ""), np.float64)
        return np.asarray(numbers.to_numpy(zero_copy_only=False))

    def native(self, name: str | None, *arrow_types: str) -> Any:
        """The column, if the file's reader has already given it one of these types."""
        column = self.columns.get(name or "")
        return column if str(getattr(column, "type", "")) in arrow_types else None

    def ids(self, name: str | None, settings: Settings) -> list[str | None]:
        if name is None:
            return [None] * self.size
        column = self.columns[name]
        values: list[Any] = column if isinstance(column, list) else column.to_pylist()
        if (
            set(map(type, values)) == {str}
            and max(map(len, values)) <= settings.max_value_length
            and all(map(str.strip, values))
            and "\0" not in "".join(values)
        ):
            return values
        return read_column(values, partial(read_id, settings=settings), name, self.place)


class Payload:
    """`field_columns`, `cohort_columns` and `other_columns` say which hold what the model needs."""

    def __init__(
        self,
        received: list[Record] | Upload,
        options: ReadOptions,
        settings: Settings,
        model: Model,
        fields: Collection[LogField],
        cohorts: CohortReader,
        inputs: Sequence[str] = (),
    ) -> None:
        self._received, self._options = received, options
        own = {field: model.column_for(field) for field in fields}
        exposure = filter(None, [model.definition.exposure])
        others = [*model.probability_columns, *exposure, *inputs]
        taken = [*model.definition.columns.values(), *cohorts.columns, *others]
        # A field's standard name, as in an export, serves where the model's own name is absent.
        standard = [(field, field.replace("_", gap)) for field in fields for gap in ("", " ", "_")]
        candidates = [pair for pair in dict.fromkeys(standard) if not find_column(pair[1], taken)]
        candidates += own.items()
        known = [*(name for _, name in candidates), *others, *cohorts.columns]
        self.warnings: list[str] = []
        if isinstance(received, Upload):
            from fagtb.tables.reader import open_table

            types = _forced_types(model, candidates)
            self._table = open_table(
                received.path, options, settings.table_limits, types=types, only=known
            )
            self.rows, self.names = self._table.rows, self._table.schema.names
            self.warnings += self._table.warnings
            unread = self.names
        else:
            self._records, unread = match_columns(received, known)
            self.rows, self.names = len(received), sorted(set().union(*self._records))
        self.field_columns = {
            field: found for field, name in candidates if (found := find_column(name, self.names))
        }
        self.cohort_columns = [find_column(name, self.names) for name in cohorts.columns]
        self.other_columns = {n: found for n in others if (found := find_column(n, self.names))}
        self._used = {*self.field_columns.values(), *self.other_columns.values()}
        self._used.update(filter(None, self.cohort_columns))
        self.ignored = [
            name
            for name in self.names
            if name not in self._used and (name in unread or find_column(name, self._used) is None)
        ]
        if self.ignored:
            self.warnings.append(f"these columns were ignored: {show_all(self.ignored, 50)}")
        self.is_large = self.rows > settings.max_batch_records or (
            self.is_file and self._table.decoded_bytes > _MOST_BYTES_AT_ONCE
        )

    @property
    def is_file(self) -> bool:
        return isinstance(self._received, Upload)

    @cached_property
    def digest(self) -> str:
        """The same for a retry of the same request."""
        received = self._received
        content = file_sha256(received.path) if isinstance(received, Upload) else received
        options = self._options.model_dump(exclude_defaults=True)
        document = orjson.dumps([content, options], option=orjson.OPT_SORT_KEYS)
        return hashlib.sha256(document).hexdigest()

    def pieces(self, rows: int) -> Iterator[Piece]:
        """A large request in pieces of at most so many rows; any other in one piece."""
        step = rows if self.is_large else self.rows
        if not self.is_file:
            for start in range(0, self.rows, step):
                records = self._records[start : start + step]
                columns = {name: [record.get(name) for record in records] for name in self._used}
                yield Piece(start, len(records), columns, records)
            return
        import pyarrow as pa

        batches = (batch.select(list(self._used)) for batch in self._table.batches())
        start = 0
        for batch in batches if self.is_large else [pa.concat_batches(list(batches))]:
            for offset in range(0, len(batch), step):
                part = batch.slice(offset, step)
                yield Piece(start + offset, len(part), {name: part[name] for name in self._used})
            start += len(batch)

    def require(self, model: Model, *any_of: LogField) -> None:
        if self.field_columns.keys().isdisjoint(any_of):
            wanted = " or ".join(show_all([model.column_for(field)]) for field in any_of)
            error = InputError(
                f"the records need the column {wanted}; they have {show_all(self.names, 30)}"
            )
            raise self._table.explained(error) if self.is_file else error


def _forced_types(
    model: Model, candidates: list[tuple[LogField, str]]
) -> dict[str, Literal["text", "number"]]:
    """Ids and words stay as they are written, so that a file and JSON give the same values."""
    labels = [model.definition.positive_label, *model.definition.negative_labels]
    words = ("decision", "outcome") if any(isinstance(label, str) for label in labels) else ()
    texts = [name for field, name in candidates if field in ("prediction_id", *words)]
    numeric = ("score", "outcome") if model.is_regression else ("score",)
    numbers = [model.column_for(field) for field, _ in candidates if field in numeric]
    numbers += filter(None, [model.definition.exposure])
    entry = model.probabilities
    numbers += entry.columns if entry else ()
    # A trained model's groups are spelt as the reader gave them in training.
    if model.kind == "external":
        texts += [rule.column for rule in model.sensitive if not rule.bins]
        texts += model.definition.segments
        texts += [entry.area] if entry and entry.area else []
        texts += [f.name for f in model.declared_features if f.type == "category"]
    types: dict[str, Literal["text", "number"]] = dict.fromkeys(numbers, "number")
    types.update(dict.fromkeys(texts, "text"))
    return types
