"""Request bodies, held to their limits: JSON, records, and table files."""

import asyncio
import shutil
import zlib
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from fagtb.errors import InputError, LimitError, show
from service.platform.exceptions import ServiceError, UnsupportedMedia
from service.platform.settings import MEGABYTE, Settings

Record = dict[str, Any]

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_TOO_DEEP = "the JSON is nested too deeply"
_EXPECTED_RECORDS = 'expected {"records": [{...}, ...]} or a table file'


@dataclass(frozen=True)
class Upload:
    """A table file on disk, until the request ends. `name` is the user's text, not a path."""

    path: Path
    name: str | None


async def read_body(request: Request, settings: Settings) -> bytes:
    """The whole of a body that is parsed in memory."""
    return b"".join([chunk async for chunk in _chunks(request, settings, "max_json_bytes")])


def parse_json(body: bytes, settings: Settings) -> Any:
    try:
        document = orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg:
            raise settings.exceeded("max_json_depth", _TOO_DEEP) from None
        raise ServiceError(f"the body is not valid JSON: {error}", kind="invalid-json") from None
    # The brackets not yet met bound the depth still to come, so flat records are never walked.
    # `replace` finds rare bytes many times faster than `count` does.
    unmet = len(body) - len(body.replace(b"{", b"").replace(b"[", b""))
    level, depth = [document], 0
    while depth + unmet > settings.max_json_depth:
        children = (item.values() if isinstance(item, dict) else item for item in level)
        candidates = (child for items in children for child in items) if depth else level
        level = [item for item in candidates if isinstance(item, dict | list)]
        if not level:
            break
        depth, unmet = depth + 1, unmet - len(level)
        if depth > settings.max_json_depth:
            raise settings.exceeded("max_json_depth", _TOO_DEEP)
    return document


@asynccontextmanager
async def receive_file(
    request: Request, settings: Settings, limit: str = "max_upload_bytes"
) -> AsyncIterator[Upload]:
    """The raw body or the multipart field `file`, streamed to disk."""
    with TemporaryDirectory(prefix="fagtb-") as folder:
        path, chunks = Path(folder) / "upload", _chunks(request, settings, limit)
        if _media_type(request) == "multipart/form-data":
            name = await _save_form_file(request, chunks, path)
        else:
            name = None
            with path.open("wb") as target:
                async for chunk in chunks:
                    await asyncio.to_thread(target.write, chunk)
        yield Upload(path, name)


@asynccontextmanager
async def receive_records(
    request: Request, settings: Settings, file_limit: str = "max_upload_bytes"
) -> AsyncIterator[list[Record] | Upload]:
    """The records of a `{"records": [...]}` body, or any other body as a table file."""
    if _media_type(request) == "application/json":
        body = await read_body(request, settings)
        records = _records_in(body, settings, declared_json=True)
        if records is not None:
            yield records
            return
        with TemporaryDirectory(prefix="fagtb-") as folder:
            path = Path(folder) / "upload"
            path.write_bytes(body)
            yield Upload(path, None)
        return
    async with receive_file(request, settings, file_limit) as upload:
        # `curl -d` labels JSON as a form.
        with upload.path.open("rb") as source:
            head = source.read(64).lstrip()
        records = None
        if head.startswith(b"{") and upload.path.stat().st_size <= settings.max_json_bytes:
            records = _records_in(upload.path.read_bytes(), settings, declared_json=False)
        yield upload if records is None else records


def _records_in(body: bytes, settings: Settings, *, declared_json: bool) -> list[Record] | None:
    try:
        document = parse_json(body, settings)
    except ServiceError:
        first_line = body.partition(b"\n")[0].strip()
        json_lines = first_line.startswith(b"{") and first_line.endswith(b"}") and b"\n{" in body
        if declared_json and not json_lines:
            raise
        return None
    if isinstance(document, dict):
        if "records" not in document:
            if declared_json:
                raise InputError(f"records: the field is required; {_EXPECTED_RECORDS}")
            return None
        document = document["records"]
    if not isinstance(document, list) or not document:
        raise InputError(f"records: {_EXPECTED_RECORDS}, got {show(document)}")
    for position, record in enumerate(document):
        if type(record) is not dict:
            raise InputError(f"records[{position}]: expected an object, got {show(record)}")
        if len(record) > settings.max_columns:
            cause = f"records[{position}] has {len(record):,} columns"
            raise settings.exceeded("max_columns", cause)
    return document


def _media_type(request: Request) -> str:
    return _header(request, b"content-type").partition(";")[0].strip()


def _header(request: Request, name: bytes) -> str:
    """In lower case, or "". Starlette's own look-up raises and catches for an absent header."""
    for key, value in request.scope["headers"]:
        if key == name:
            return str(value.decode("latin-1").lower())
    return ""


async def _chunks(request: Request, settings: Settings, limit: str) -> AsyncGenerator[bytes, None]:
    most: int = getattr(settings, limit)
    declared = _header(request, b"content-length")
    if declared.isdecimal() and int(declared) > most:
        raise settings.exceeded(limit, f"the body has {int(declared):,} bytes")
    encoding = _header(request, b"content-encoding") or "identity"
    if encoding not in ("identity", "gzip", "deflate"):
        raise UnsupportedMedia(f"Content-Encoding: expected gzip or deflate, got {show(encoding)}")
    size = 0
    async for chunk in request.stream() if encoding == "identity" else _inflate(request.stream()):
        size += len(chunk)
        if size > most:
            cause = "the body has too many bytes" + (encoding != "identity") * " once decompressed"
            raise settings.exceeded(limit, cause)
        if chunk:
            yield chunk


async def _inflate(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        async for chunk in chunks:
            while chunk:
                if inflater.eof:
                    # A gzip stream may hold several members, one after another.
                    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
                yield inflater.decompress(chunk, MEGABYTE)
                chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        yield inflater.flush()
    except zlib.error as error:
        raise ServiceError(f"the body cannot be decompressed: {error}") from None
    if not inflater.eof:
        raise ServiceError("the compressed body is cut short")


async def _save_form_file(
    request: Request, chunks: AsyncGenerator[bytes, None], path: Path
) -> str | None:
    try:
        form = await MultiPartParser(request.headers, chunks, max_files=1, max_fields=20).parse()
    except LimitError:
        raise
    except (MultiPartException, ValueError) as error:
        raise ServiceError(f"the multipart body cannot be read: {error}") from None
    try:
        others = [name for name in form if name != "file"]
        file = form.get("file")
        if others or not isinstance(file, UploadFile):
            raise InputError(
                "a multipart body has one field, the table file, named 'file', and options go in "
                f"the query string; got {show(others or 'no file')}"
            )
        with path.open("wb") as target:
            await asyncio.to_thread(shutil.copyfileobj, file.file, target, MEGABYTE)
        return file.filename
    finally:
        await form.close()
