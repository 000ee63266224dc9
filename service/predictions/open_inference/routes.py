import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request, Response

from fagtb import __version__
from service.access.guard import requires
from service.predictions.catalog import Route
from service.predictions.open_inference.inference import OPTIONS, infer
from service.predictions.open_inference.schemas import ModelMetadata, ServerMetadata, TensorMetadata
from service.predictions.open_inference.tensors import output_datatypes
from service.predictions.schemas import PredictOptions
from service.registry.summaries import describe_model
from service.web.idempotency import KEY_PARAMETER
from service.web.routing import CurrentPlatform, VersionInPath, new_router, query_parameters

router = new_router("open inference protocol")
_PREDICT = [requires("predict")]
_EXAMPLE = {
    "inputs": [
        {"name": "age", "datatype": "FP64", "shape": [1], "data": [39]},
        {"name": "workclass", "datatype": "BYTES", "shape": [1], "data": ["State-gov"]},
    ]
}
_BODY = {"content": {"application/json": {"schema": {"type": "object"}, "example": _EXAMPLE}}}
_PARAMETERS = [
    KEY_PARAMETER,
    *(p for p in query_parameters(PredictOptions) if p["name"] in OPTIONS),
]


@router.get("/v2", dependencies=_PREDICT)
async def v2_server() -> ServerMetadata:
    return ServerMetadata(name="fagtb", version=__version__, extensions=["binary_tensor_data"])


@router.get("/v2/health/live")
async def v2_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/v2/health/ready")
async def v2_ready(request: Request) -> dict[str, bool]:
    await request.app.state.revision.read()
    return {"ready": True}


async def _deployed(name: str, request: Request) -> Route:
    return await _pinned(name, 0, request)


async def _pinned(name: str, version: VersionInPath, request: Request) -> Route:
    catalog = request.app.state.predictor.catalog
    route: Route = await catalog.route(name, version or None, request.scope["revision"])
    return route


def _add_model_routes(path: str, prefix: str, choose: Callable[..., Awaitable[Route]]) -> None:
    """The protocol has each model route twice: by the deployment, and for one version."""
    chosen = Depends(choose)

    @router.get(path, dependencies=_PREDICT, name=f"{prefix}_metadata")
    async def metadata(route: Annotated[Route, chosen], platform: CurrentPlatform) -> ModelMetadata:
        """Sensitive columns, segments and `prediction_id` are further, optional inputs."""
        summary = await asyncio.to_thread(describe_model, platform.database, route.model.name)
        return ModelMetadata(
            name=summary.name,
            versions=[str(number) for number in summary.versions],
            inputs=[
                TensorMetadata(name=f.name, datatype="FP64" if f.type == "number" else "BYTES")
                for f in route.live.encoder.features
            ],
            outputs=[
                TensorMetadata(name=name, datatype=datatype)
                for name, datatype in output_datatypes(route.live.labels[1]).items()
            ],
        )

    @router.get(f"{path}/ready", dependencies=_PREDICT, name=f"{prefix}_ready")
    async def ready(route: Annotated[Route, chosen]) -> dict[str, str | bool]:
        return {"name": route.model.name, "ready": True}

    @router.post(
        f"{path}/infer",
        dependencies=_PREDICT,
        name=f"{prefix}_infer",
        openapi_extra={"requestBody": _BODY, "parameters": _PARAMETERS},
    )
    async def inference(route: Annotated[Route, chosen], request: Request) -> Response:
        """Score and log, as /predict does. Each input tensor is one column."""
        return await infer(route, request)


_add_model_routes("/v2/models/{name}", "v2_model", _deployed)
_add_model_routes("/v2/models/{name}/versions/{version}", "v2_version", _pinned)
