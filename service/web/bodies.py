"""Request bodies, held to their limits: JSON, records, and table files."""

import asyncio
import shutil
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qs

from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from fagtb.errors import InputError, LimitError, show
from fagtb.tables.options import ReadOptions
from service.platform.exceptions import ServiceError, UnsupportedMedia
from service.platform.scratch import scratch_folder
from service.platform.settings import MEGABYTE, Settings
from service.web.json_bodies import Disputed, count_brackets, count_bytes, parse_json
from service.web.unread import pass_over, warnings_of

T = TypeVar("T")
Record = dict[str, Any]

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
# Columns that no model reads may hold objects of their own.
_OBJECTS_PER_RECORD = 10
_EXPECTED_RECORDS = 'expected {"records": [{...}, ...]} or a table file'


@dataclass(frozen=True)
class Upload:
    """A table file on disk, until the request ends. `name` is the user's text, not a path."""

    path: Path
    name: str | None


async def read_body(request: Request, settings: Settings) -> bytes:
    """The whole of a body that is parsed in memory."""
    return b"".join([chunk async for chunk in _chunks(request, settings, "max_json_bytes")])


async def _read_batch(request: Request, settings: Settings) -> bytes:
    """Counts a large body's objects as they come, so that a swarm is never held whole."""
    declared = header(request, b"content-length")
    small = min(settings.max_json_bytes, settings.max_batch_records)
    if declared.isdecimal() and int(declared) <= small and not header(request, b"content-encoding"):
        return await request.body()
    chunks, objects = [], 0
    async for chunk in _chunks(request, settings, "max_json_bytes"):
        chunks.append(chunk)
        objects += count_brackets(chunk)
        _check_batch_objects(objects, settings)
    return b"".join(chunks)


async def off_loop_if_large(parse: Callable[[], T], body: bytes) -> T:
    return parse() if len(body) <= MEGABYTE else await asyncio.to_thread(parse)


@asynccontextmanager
async def receive_file(
    request: Request, settings: Settings, limit: str = "max_upload_bytes"
) -> AsyncIterator[Upload]:
    """The raw body or the multipart field `file`, streamed to disk."""
    with ExitStack() as files:
        yield await _save_file(request, settings, limit, files)


@asynccontextmanager
async def receive_file_and_document(
    request: Request, settings: Settings, field: str, limit: str
) -> AsyncIterator[tuple[Upload | None, dict[str, Any]]]:
    """The multipart field `file`, if any, and the JSON object in `field` or in a plain body."""
    with scratch_folder() as folder:
        upload, text = None, b""
        if _media_type(request) == "multipart/form-data":
            async with _form(request, _chunks(request, settings, limit), files=2) as form:
                names = [name for name, _ in form.multi_items()]
                if sorted(names) not in ([field], ["file", field]):
                    raise InputError(
                        f"expected the multipart fields file and {field}, got {show(names)}"
                    )
                part = form[field]
                text = part.encode() if isinstance(part, str) else await part.read(MEGABYTE + 1)
                if "file" in form:
                    upload = await _save(form["file"], folder / "upload")
        elif _media_type(request) == "application/x-www-form-urlencoded":
            body = await read_body(request, settings)
            # `curl -d` labels JSON as a form, and HTTP libraries send a form that has no file so.
            text = parse_qs(body).get(field.encode(), [body])[0]
        else:
            text = await read_body(request, settings)
        if len(text) > MEGABYTE:
            raise LimitError(f"{field} has more than {MEGABYTE:,} bytes")
        try:
            document = parse_json(text, settings, warnings_of(request))
        except ServiceError as error:
            raise InputError(f"{field}: {error}") from None
        if not isinstance(document, dict):
            raise InputError(f"{field}: expected a JSON object, got {show(document)}")
        yield upload, document


@asynccontextmanager
async def receive_records(
    request: Request, settings: Settings, file_limit: str = "max_upload_bytes"
) -> AsyncIterator[list[Record] | Upload]:
    """The records of a `{"records": [...]}` body, or any other body as a table file."""
    with ExitStack() as files:
        received = await _receive(request, settings, file_limit, False, files)
        yield received if isinstance(received, Upload) else _open(request, received, ())[0]


async def receive_batch(
    request: Request, settings: Settings, options: Collection[str], files: ExitStack
) -> tuple[list[Record] | Upload, dict[str, Any]]:
    """As `receive_records`, for one batch that is held in memory, with the `options` beside it.

    A file lasts until `files` is closed, which costs a prediction less than an `async with`.
    """
    received = await _receive(request, settings, "max_json_bytes", True, files)
    return (received, {}) if isinstance(received, Upload) else _open(request, received, options)


async def _save_file(request: Request, settings: Settings, limit: str, files: ExitStack) -> Upload:
    path = files.enter_context(scratch_folder()) / "upload"
    chunks = _chunks(request, settings, limit)
    if _media_type(request) == "multipart/form-data":
        return Upload(path, await _save_form_file(request, chunks, path))
    with path.open("wb") as target:
        async for chunk in chunks:
            await asyncio.to_thread(target.write, chunk)
    return Upload(path, None)


def _open(
    request: Request, envelope: dict[str, Any], options: Collection[str]
) -> tuple[list[Record], dict[str, Any]]:
    records = envelope.pop("records")
    given = {name: envelope.pop(name) for name in options if name in envelope}
    pass_over(request, "body fields", envelope, options)
    if request.scope["query_string"]:
        query = request.query_params
        for_files = {name: query[name] for name in ReadOptions.model_fields if name in query}
        pass_over(request, "options for files", for_files)
    return records, given


async def _receive(
    request: Request, settings: Settings, file_limit: str, one_batch: bool, files: ExitStack
) -> dict[str, Any] | Upload:
    declared_json = _media_type(request) == "application/json"
    parse = partial(_envelope_in, settings, warnings_of(request), declared_json)
    if declared_json:
        body = await (_read_batch if one_batch else read_body)(request, settings)
        if envelope := await off_loop_if_large(partial(parse, body), body):
            return envelope
        path = files.enter_context(scratch_folder()) / "upload"
        path.write_bytes(body)
        return Upload(path, None)
    upload = await _save_file(request, settings, file_limit, files)
    # `curl -d` labels JSON as a form.
    with upload.path.open("rb") as source:
        head = source.read(64).removeprefix(b"\xef\xbb\xbf").lstrip()
    if head.startswith(b"{") and upload.path.stat().st_size <= settings.max_json_bytes:
        body = upload.path.read_bytes()
        if one_batch:
            _check_batch_objects(await asyncio.to_thread(count_brackets, body), settings)
        return await off_loop_if_large(partial(parse, body), body) or upload
    return upload


def _envelope_in(
    settings: Settings, warnings: list[str], declared_json: bool, body: bytes
) -> dict[str, Any] | None:
    """The object that holds the records, or None if the body is a table file."""
    if len(body) > settings.max_batch_records:
        _refuse_swarms(body, settings)
    try:
        document = parse_json(body, settings, warnings, allow_disputed=True)
    except ServiceError:
        first_line = body.partition(b"\n")[0].strip()
        json_lines = first_line.startswith(b"{") and first_line.endswith(b"}") and b"\n{" in body
        if declared_json and not json_lines:
            raise
        return None
    envelope = document if isinstance(document, dict) else {"records": document}
    if "records" not in envelope:
        if declared_json:
            raise InputError(f"records: the field is required; {_EXPECTED_RECORDS}")
        return None
    for name, value in envelope.items():
        if type(value) is Disputed:
            raise InputError(f"the key {show(name)} is repeated with different values")
    records = envelope["records"]
    if not isinstance(records, list) or not records:
        raise InputError(f"records: {_EXPECTED_RECORDS}, got {show(records)}")
    for position, record in enumerate(records):
        if type(record) is not dict:
            raise InputError(f"records[{position}]: expected an object, got {show(record)}")
        if len(record) > settings.max_columns:
            cause = f"records[{position}] has {len(record):,} columns"
            raise settings.exceeded("max_columns", cause)
    return envelope


def _refuse_swarms(body: bytes, settings: Settings) -> None:
    """Counts before parsing, since a few bytes of JSON can become a far larger object."""
    # A value without a key stands in an array, where only records belong.
    if (items := count_bytes(body, b",") - count_bytes(body, b":")) > settings.max_json_objects:
        raise settings.exceeded("max_json_objects", f"the JSON's arrays hold over {items:,} items")


def _check_batch_objects(objects: int, settings: Settings) -> None:
    if objects > (most := _OBJECTS_PER_RECORD * settings.max_batch_records):
        cause = f"the request has over {most:,} objects and arrays"
        raise settings.exceeded("max_batch_records", cause)


def _media_type(request: Request) -> str:
    return header(request, b"content-type").partition(";")[0].strip().lower()


def header(request: Request, name: bytes) -> str:
    """Its value, or "". Starlette's own look-up raises and catches for an absent header."""
    for key, value in request.scope["headers"]:
        if key == name:
            return str(value.decode("latin-1"))
    return ""


async def _chunks(request: Request, settings: Settings, limit: str) -> AsyncGenerator[bytes, None]:
    most: int = getattr(settings, limit)
    declared = header(request, b"content-length")
    if declared.isdecimal() and int(declared) > most:
        raise settings.exceeded(limit, f"the body has {int(declared):,} bytes")
    encoding = header(request, b"content-encoding").lower() or "identity"
    if encoding not in ("identity", "gzip", "deflate"):
        raise UnsupportedMedia(f"Content-Encoding: expected gzip or deflate, got {show(encoding)}")
    size = 0
    async for chunk in request.stream() if encoding == "identity" else _inflate(request, settings):
        size += len(chunk)
        if size > most:
            cause = "the body has too many bytes" + (encoding != "identity") * " once decompressed"
            raise settings.exceeded(limit, cause)
        if chunk:
            yield chunk


async def _inflate(request: Request, settings: Settings) -> AsyncIterator[bytes]:
    inflater, limits = zlib.decompressobj(_GZIP_OR_ZLIB), settings.table_limits
    packed = decoded = 0
    try:
        async for chunk in request.stream():
            packed += len(chunk)
            while chunk:
                if inflater.eof:
                    # A gzip stream may hold several members, one after another.
                    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
                yield (piece := inflater.decompress(chunk, MEGABYTE))
                decoded += len(piece)
                limits.check_decoded(decoded, packed, "the body")
                chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        yield inflater.flush()
    except zlib.error as error:
        raise ServiceError(f"the body cannot be decompressed: {error}") from None
    if not inflater.eof:
        raise ServiceError("the compressed body is cut short")


async def _save_form_file(
    request: Request, chunks: AsyncGenerator[bytes, None], path: Path
) -> str | None:
    async with _form(request, chunks, files=1) as form:
        others = [name for name in form if name != "file"]
        if others or not isinstance(form.get("file"), UploadFile):
            raise InputError(
                "a multipart body has one field, the table file, named 'file', and options go in "
                f"the query string; got {show(others or 'no file')}"
            )
        return (await _save(form["file"], path)).name


@asynccontextmanager
async def _form(
    request: Request, chunks: AsyncGenerator[bytes, None], files: int
) -> AsyncIterator[FormData]:
    try:
        form = await MultiPartParser(
            request.headers, chunks, max_files=files, max_fields=20
        ).parse()
    except LimitError:
        raise
    except (MultiPartException, ValueError) as error:
        raise ServiceError(f"the multipart body cannot be read: {error}") from None
    try:
        yield form
    finally:
        await form.close()


async def _save(part: UploadFile | str, path: Path) -> Upload:
    if isinstance(part, str):
        raise InputError("the multipart field 'file' must be sent as a file, as by curl -F file=@")
    with path.open("wb") as target:
        await asyncio.to_thread(shutil.copyfileobj, part.file, target, MEGABYTE)
    return Upload(path, part.filename)
