"""Stored files, in a folder or on S3."""

import hashlib
import io
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

import fsspec

from fagtb.errors import InputError
from service.platform.exceptions import DamagedFile, ServiceError, Unavailable
from service.platform.scratch import SCRATCH_PREFIX, remove_abandoned_scratch, scratch_folder
from service.platform.settings import MEGABYTE, Settings

# Earlier releases left such files when they were killed.
_PARTIAL = ".partial"
_S3_BLOCK = 8 * MEGABYTE


class Blobs:
    """Keys are paths that the service makes up; a user's text is never part of one."""

    def __init__(self, settings: Settings) -> None:
        url = settings.storage_url or str(settings.data_dir / "files")
        scheme = urlsplit(url).scheme if "://" in url else "file"
        if scheme not in ("file", "s3"):
            raise InputError(f"{scheme} is not supported storage; expected a folder or s3://BUCKET")
        self._is_local = scheme == "file"
        options = {} if self._is_local else _s3_options(settings.database_timeout_seconds)
        try:
            self._files, root = fsspec.core.url_to_fs(url, **options)
        except ImportError:
            raise InputError("S3 storage needs the s3 extra: pip install '.[s3]'") from None
        self._root = root.rstrip("/")

    def put_bytes(self, key: str, data: bytes) -> str:
        """Store whole or not at all, and return the SHA-256."""
        self.put_stream(key, io.BytesIO(data))
        return sha256_of(data)

    def put_file(self, key: str, path: Path) -> str:
        with path.open("rb") as source:
            self.put_stream(key, source)
        return file_sha256(path)

    def get_bytes(self, key: str, sha256: str) -> bytes:
        with _reaching(key):
            data: bytes = self._files.cat_file(self._path(key))
        _verify(key, sha256_of(data), sha256)
        return data

    @contextmanager
    def local_file(self, key: str, sha256: str | None) -> Iterator[Path]:
        """A path to read the file from; its hash is checked unless `sha256` is None."""
        with nullcontext(Path()) if self._is_local else scratch_folder() as folder:
            path = Path(self._path(key)) if self._is_local else folder / "blob"
            with _reaching(key):
                if self._is_local:
                    path.stat()
                else:
                    self._files.get_file(self._path(key), str(path))
                if sha256 is not None:
                    _verify(key, file_sha256(path), sha256)
            yield path

    def chunks(self, key: str) -> Iterator[bytes]:
        with _reaching(key), self._files.open(self._path(key), "rb") as source:
            while chunk := source.read(MEGABYTE):
                yield chunk

    def keys(self, prefix: str = "") -> list[str]:
        with _reaching(prefix):
            found = self._files.find(self._path(prefix), detail=True)
        # Some S3 servers list a folder that has been emptied.
        return [
            path.removeprefix(f"{self._root}/")
            for path, about in found.items()
            if about["type"] != "directory"
            and not path.endswith((_PARTIAL, "/"))
            and not path.startswith(f"{self._root}/{SCRATCH_PREFIX}")
        ]

    def delete(self, key: str) -> None:
        """Remove a file, or a folder of them. One that is already gone is no error."""
        with _reaching(key), suppress(FileNotFoundError):
            self._files.rm(self._path(key), recursive=True)
        # S3 lists the objects that it refused to delete inside a 200, which s3fs does not read.
        if left := self.keys(key):
            raise Unavailable(f"file storage did not delete {left[0]}; check its permissions")

    def remove_partial_files(self) -> None:
        """Those that a process was writing when it was killed."""
        if self._is_local:
            remove_abandoned_scratch(Path(self._root))

    def put_stream(self, key: str, source: IO[bytes]) -> None:
        with _reaching(key, writing=True):
            if self._is_local:
                _write_durably(Path(self._root), key, source)
                return
            target = self._files.open(self._path(key), "wb")
            try:
                shutil.copyfileobj(source, target, MEGABYTE)
            except BaseException:
                # Closing, even by the garbage collector, would publish the part that was written.
                target.closed = True
                target.discard()
                raise
            target.close()

    def _path(self, key: str) -> str:
        return f"{self._root}/{key}"


def sha256_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_sha256(path: Path) -> str:
    with path.open("rb") as source:
        return hashlib.file_digest(source, "sha256").hexdigest()


def _s3_options(timeout: float) -> dict[str, object]:
    return {
        # Another replica may have written since the last listing.
        "use_listings_cache": False,
        "skip_instance_cache": True,
        "default_block_size": _S3_BLOCK,
        "config_kwargs": {
            "connect_timeout": timeout,
            "read_timeout": timeout,
            "retries": {"max_attempts": 1},
        },
    }


def _write_durably(root: Path, key: str, source: IO[bytes]) -> None:
    path = root / key
    with scratch_folder(root) as scratch:
        with (scratch / "file").open("wb") as target:
            shutil.copyfileobj(source, target, MEGABYTE)
            target.flush()
            os.fsync(target.fileno())
        path.parent.mkdir(parents=True, exist_ok=True)
        (scratch / "file").replace(path)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _verify(key: str, found: str, expected: str) -> None:
    if found != expected:
        raise DamagedFile(
            f"the stored file {key} does not match its hash; restore it from a backup"
        )


@contextmanager
def _reaching(key: str, *, writing: bool = False) -> Iterator[None]:
    try:
        yield
    except ServiceError:
        raise
    except Exception as error:
        if isinstance(error, FileNotFoundError) and not writing:
            raise DamagedFile(f"the stored file {key} is gone; restore it from a backup") from error
        # S3 clients raise many types that share no base.
        reason = getattr(error, "strerror", None) or type(error).__name__
        raise Unavailable(f"file storage cannot be used just now ({reason})") from error
