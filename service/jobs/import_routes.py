"""A model's way in, and its way out again."""

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from fagtb.errors import InputError, show
from fagtb.model.archive import pack_model
from service.access.guard import Actor, requires
from service.jobs.import_planning import submit_import
from service.jobs.import_schemas import ImportRequest
from service.jobs.schemas import Job
from service.registry.versions import load_version
from service.web.bodies import receive_file_and_document
from service.web.idempotency import IdempotencyKey
from service.web.routing import (
    CurrentPlatform,
    ModelName,
    VersionInPath,
    file_and_document_body,
    new_router,
)

router = new_router("registry")


@router.post(
    "/models/{name}/versions",
    status_code=202,
    dependencies=[requires("train")],
    openapi_extra=file_and_document_body("spec", ImportRequest, without="model"),
)
async def import_version(
    name: ModelName,
    request: Request,
    platform: CurrentPlatform,
    actor: Actor,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Import a `.fagtb` file, an ONNX graph or a LightGBM text model, or move a cut-off."""
    receiving = receive_file_and_document(request, platform.settings, "spec", "max_model_bytes")
    async with receiving as (upload, spec):
        if spec.setdefault("model", name) != name:
            raise InputError(f"model: the path says {show(name)}, and spec {show(spec['model'])}")
        asked = ImportRequest.model_validate(spec)
        return await run_in_threadpool(
            submit_import, platform, asked, upload, idempotency_key, actor
        )


@router.get(
    "/models/{name}/versions/{version}/file",
    dependencies=[requires("train", "audit")],
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
def download_model(name: str, version: VersionInPath, platform: CurrentPlatform) -> Response:
    """The version as a `.fagtb` file, which `load_model` reads and another server imports."""
    return Response(
        pack_model(load_version(platform, name, version)),
        media_type="application/octet-stream",
        headers={"Content-Disposition": f'attachment; filename="{name}-{version}.fagtb"'},
    )
