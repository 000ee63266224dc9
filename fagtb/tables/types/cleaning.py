"""The tidying that every cell gets, whatever its column's type turns out to be."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fagtb.parsing.numerals import ALWAYS_MISSING
from fagtb.tables.arrays import is_among, map_distinct, string_bytes
from fagtb.tables.formulas import GUARDED
from fagtb.values import clean_text

# Exporters write ="007" to keep Excel from dropping the zeros.
_EXCEL_TEXT = r'^="([^"]*)"$'


class Cleaner:
    """Trims text and turns what is missing in any column into nulls."""

    def __init__(self, missing: Collection[str]) -> None:
        self.missing_texts = ALWAYS_MISSING.union(missing)
        self.missing_numbers = []
        for text in missing:
            with suppress(ValueError):
                self.missing_numbers.append(float(text))

    def clean(self, column: pa.Array, is_csv: bool) -> pa.Array:
        """Strings come back dictionary-encoded, so that later work is done once for each value."""
        if pa.types.is_string(column.type) or pa.types.is_dictionary(column.type):
            return self._strings(column.dictionary_encode(), is_csv)
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
        if self.missing_numbers and column.type in (pa.int64(), pa.float64()):
            numbers = column.cast(pa.float64(), safe=False)
            column = pc.if_else(pc.is_in(numbers, pa.array(self.missing_numbers)), None, column)
        return column

    def _strings(self, encoded: pa.DictionaryArray, is_csv: bool) -> pa.DictionaryArray:
        values = encoded.dictionary
        data = string_bytes(values)[1].tobytes()
        if is_csv and (b"'" in data or b"=" in data):
            values = pc.replace_substring_regex(values, GUARDED, r"\1")
            values = pc.replace_substring_regex(values, _EXCEL_TEXT, r"\1")
        if not data.isascii():
            foreign = pc.invert(pc.string_is_ascii(values))
            cleaned = map_distinct(values.filter(foreign), clean_text, pa.string())
            values = pc.replace_with_mask(values, foreign, cleaned)
        values = pc.utf8_trim_whitespace(values)
        missing = is_among(values, self.missing_texts)
        indices = encoded.indices
        if missing.true_count:
            kept = ~missing.to_numpy(zero_copy_only=False)
            indices = pa.array(np.cumsum(kept, dtype=np.int32) - 1, mask=~kept).take(indices)
            values = values.filter(kept)
        return pa.DictionaryArray.from_arrays(indices, values, safe=False)
