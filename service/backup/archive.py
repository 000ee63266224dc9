"""A backup is a zip: `manifest.json`, a JSON Lines member for each table, and the stored files."""

import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson
from pydantic import BaseModel, ValidationError

from fagtb.errors import InputError, show

FORMAT = 3
_MANIFEST = "manifest.json"
_UNSAFE_KEY = re.compile(r"(^|/)\.{0,2}(/|$)|[\\:\x00-\x1f]")
# What zipfile raises for bytes that it cannot make sense of.
_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    RuntimeError,
    ValueError,
    OSError,
)


class SavedTable(BaseModel):
    columns: list[str]
    rows: int
    sha256: str
    # The highest id ever given out, which may belong to a row that has since been deleted.
    last_id: int | None


class Manifest(BaseModel):
    format: int = FORMAT
    release: str
    revision: str
    created_at: str
    tables: dict[str, SavedTable]
    files: dict[str, str]

    @property
    def summary(self) -> str:
        rows = sum(table.rows for table in self.tables.values())
        return f"{rows:,} rows and {len(self.files):,} files, as of {self.created_at}"


def table_member(name: str) -> str:
    return f"tables/{name}.jsonl"


def file_member(key: str) -> str:
    return f"files/{key}"


def is_safe_key(key: str) -> bool:
    """Whether the key stays inside the storage folder, on any system."""
    return not _UNSAFE_KEY.search(key)


def write_member(archive: zipfile.ZipFile, name: str, chunks: Iterable[bytes]) -> str:
    """Gives the SHA-256."""
    digest = hashlib.sha256()
    with archive.open(name, "w", force_zip64=True) as member:
        for chunk in chunks:
            member.write(chunk)
            digest.update(chunk)
    return digest.hexdigest()


def write_manifest(archive: zipfile.ZipFile, manifest: Manifest) -> None:
    archive.writestr(_MANIFEST, manifest.model_dump_json(indent=2))


@contextmanager
def open_backup(path: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    """Every hash is checked before this yields."""
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            manifest = _read_manifest(archive, path)
            _check_members(archive, manifest, path)
        except InputError:
            raise
        except _UNREADABLE as error:
            reason = "its manifest cannot be read" if isinstance(error, ValidationError) else error
            raise InputError(f"{path} is damaged, or is not a fagtb backup: {reason}") from None
        yield archive, manifest


def _read_manifest(archive: zipfile.ZipFile, path: Path) -> Manifest:
    document = orjson.loads(archive.read(_MANIFEST))
    found = document.get("format") if isinstance(document, dict) else None
    if isinstance(found, int) and found > FORMAT:
        raise InputError(
            f"{path} has backup format {found}, which is newer than this release's {FORMAT}; "
            "upgrade fagtb"
        )
    return Manifest.model_validate(document)


def _check_members(archive: zipfile.ZipFile, manifest: Manifest, path: Path) -> None:
    for name in (*manifest.files, *archive.namelist()):
        # A zip tool that has repacked the archive lists its folders too.
        if not is_safe_key(name.removesuffix("/")):
            raise InputError(f"{path} names a file outside the storage folder: {show(name)}")
    hashes = {table_member(name): table.sha256 for name, table in manifest.tables.items()}
    hashes |= {file_member(key): sha256 for key, sha256 in manifest.files.items()}
    for name, sha256 in hashes.items():
        with archive.open(name) as member:
            if hashlib.file_digest(member, "sha256").hexdigest() != sha256:  # type: ignore[call-overload]
                raise InputError(f"{path} is damaged: {show(name, 200)} does not match its hash")
