from fastapi import Response

from service.access.guard import Actor, requires
from service.registry import store, summaries, versions
from service.registry.schemas import Definition, ModelSummary, Version
from service.web.paging import Page, Paging
from service.web.routing import CurrentPlatform, ModelName, VersionInPath, new_router

router = new_router("registry")
_READ = [requires("train", "audit")]


@router.get("/models", dependencies=_READ)
def list_models(platform: CurrentPlatform, paging: Paging) -> Page[ModelSummary]:
    return summaries.list_models(platform.database, paging)


@router.get("/models/{name}", dependencies=_READ)
def get_model(name: str, platform: CurrentPlatform) -> ModelSummary:
    return summaries.describe_model(platform.database, name)


@router.put(
    "/models/{name}", dependencies=[requires("train")], responses={201: {"model": ModelSummary}}
)
def declare_model(
    name: ModelName, body: Definition, platform: CurrentPlatform, actor: Actor, response: Response
) -> ModelSummary:
    """Declare a model that is served elsewhere. Later calls add columns; labels and bins stay."""
    if store.declare_model(platform.database, name, body, actor):
        response.status_code = 201
    return summaries.describe_model(platform.database, name)


@router.get("/models/{name}/versions", dependencies=_READ)
def list_versions(name: str, platform: CurrentPlatform, paging: Paging) -> Page[Version]:
    return versions.list_versions(platform, name, paging)


@router.get("/models/{name}/versions/{version}", dependencies=_READ)
def get_version(name: str, version: VersionInPath, platform: CurrentPlatform) -> Version:
    return versions.get_version(platform, name, version)


@router.get(
    "/models/{name}/versions/{version}/onnx",
    dependencies=_READ,
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
def download_graph(name: str, version: VersionInPath, platform: CurrentPlatform) -> Response:
    """The served graph, which plain onnxruntime runs."""
    return Response(
        versions.read_graph(platform, name, version),
        media_type="application/octet-stream",
        headers={"Content-Disposition": f'attachment; filename="{name}-{version}.onnx"'},
    )
