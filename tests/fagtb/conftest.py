import pytest

from fagtb.tables.formats import decoding, records
from fagtb.tables.options import ReadOptions, TableLimits
from fagtb.tables.reader import open_table


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Opens text or bytes as a file. Keywords other than `open_table`'s own are read options."""
    path = tmp_path_factory.mktemp("tables") / "upload"

    def read(content, limits=None, types=None, trained_with=None, only=None, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(
            path,
            ReadOptions(**options),
            limits or TableLimits(),
            types=types or {},
            trained_with=trained_with,
            only=only,
        )

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a small file go through in many blocks, as a large one does. Gives limits to match."""
    monkeypatch.setattr(decoding, "CHUNK_BYTES", 96)
    monkeypatch.setattr(records, "_BLOCK_ROWS", 3)
    monkeypatch.setattr("fagtb.tables.spool.MEMORY_BYTES", 500)
    return TableLimits(max_row_bytes=400)
