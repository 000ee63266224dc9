import csv
import io
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from fagtb.tables.formulas import safe_cell
from fagtb.tables.writer import table_chunks, write_table
from tests.table_files import contents

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", "\r=1", " =1", "＝1", "'=1"]
TABLE = pa.table(
    {
        "=name": ["=1+1", "'=quoted", 'say "a",\nb', None],
        "n": [-1, None, 2**60, 0],
        "x": [-0.5, 1e-9, None, 0.1 + 0.2],
        "flag": [True, False, None, True],
        "at": [datetime(2024, 1, 31, 9, 30, 0, micro, tzinfo=UTC) for micro in (0, 1, 500, 0)],
    }
)


def written_rows(table):
    text = b"".join(table_chunks(table.to_batches(), table.schema, "csv")).decode()
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("encode", [pa.array, lambda cells: pa.array(cells).dictionary_encode()])
def test_text_never_becomes_a_formula(encode):
    harmless = ["a=b", "-5", "'tis", ">50K"]
    rows = written_rows(pa.table({"=x": encode(FORMULAS + harmless)}))
    expected = ["'" + text for text in ["=x", *FORMULAS]] + harmless
    assert [cell for (cell,) in rows] == expected
    assert [safe_cell(text) for text in ["=x", *FORMULAS, *harmless]] == expected


def test_numbers_stay_numbers_and_times_are_rfc_3339():
    assert written_rows(TABLE)[1] == ["'=1+1", "-1", "-0.5", "true", "2024-01-31T09:30:00Z"]


@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl"])
def test_what_is_written_reads_back(read, tmp_path, format):
    write_table(TABLE.to_batches(2), TABLE.schema, tmp_path / "out", format)
    assert contents(read((tmp_path / "out").read_bytes())) == TABLE.to_pydict()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def batches():
        yield from TABLE.to_batches()
        raise RuntimeError("stopped")

    (tmp_path / "out").write_text("old")
    with pytest.raises(RuntimeError):
        write_table(batches(), TABLE.schema, tmp_path / "out", "csv")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]
