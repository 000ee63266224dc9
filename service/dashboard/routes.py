"""The dashboard's files. They hold no data: the page fetches that with the user's key."""

import base64
import hashlib
import re
from pathlib import Path

from fastapi.responses import FileResponse

from service.platform.exceptions import NotFound
from service.web.routing import new_router

router = new_router("dashboard")

_STATIC = Path(__file__).parent / "static"
_FILES = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*.*")}
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def _content_security_policy() -> str:
    page = _FILES["index.html"].read_text(encoding="utf-8")
    [import_map] = re.findall(r'<script type="importmap">(.*?)</script>', page, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode()
    return (
        f"default-src 'self'; script-src 'self' 'sha256-{digest}'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )


_HEADERS = {"Cache-Control": "no-cache", "Content-Security-Policy": _content_security_policy()}


@router.get("/docs", include_in_schema=False)
@router.get("/", include_in_schema=False)
async def dashboard() -> FileResponse:
    return await dashboard_file("index.html")


@router.get("/static/{name:path}", include_in_schema=False)
async def dashboard_file(name: str) -> FileResponse:
    if name not in _FILES:
        raise NotFound("the dashboard has no such file")
    path = _FILES[name]
    return FileResponse(path, headers=_HEADERS, media_type=_MEDIA_TYPES.get(path.suffix))
