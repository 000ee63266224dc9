"""Refusals, each with a stable type. `service.web.problems` turns them into responses."""

from collections.abc import Mapping

from fagtb.errors import FagtbError


class ServiceError(FagtbError):
    """`kind` is the last part of the problem's `type`; programs may rely on it."""

    status = 400
    kind = "bad-request"

    def __init__(
        self, detail: str, *, kind: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(detail)
        self.kind = kind or self.kind
        self.headers = dict(headers or {})


class Unauthorized(ServiceError):
    status, kind = 401, "unauthorized"


class Forbidden(ServiceError):
    status, kind = 403, "forbidden"


class NotFound(ServiceError):
    status, kind = 404, "not-found"


class Conflict(ServiceError):
    status, kind = 409, "conflict"


class PreconditionFailed(ServiceError):
    status, kind = 412, "precondition-failed"


class UnsupportedMedia(ServiceError):
    status, kind = 415, "unsupported-media"


class Unavailable(ServiceError):
    """Nothing was stored, and the same request may succeed later."""

    status, kind = 503, "unavailable"


class DamagedFile(Unavailable):
    kind = "damaged-file"
