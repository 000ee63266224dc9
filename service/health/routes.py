from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from service.access.guard import requires
from service.monitors.gauges import FairnessGauges
from service.platform.telemetry import replica_registry
from service.web.routing import CurrentPlatform, new_router

router = new_router("health")


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def liveness() -> dict[str, str]:
    """The process is up. It stays so during a database outage."""
    return {"status": "ok"}


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
async def readiness(request: Request) -> dict[str, str]:
    """The database takes writes, so predictions can be logged."""
    await request.app.state.revision.check_writable()
    return {"status": "ready"}


@router.get(
    "/metrics",
    dependencies=[requires("audit")],
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
)
def metrics(request: Request, platform: CurrentPlatform) -> Response:
    """Prometheus metrics: this replica's traffic, and each monitor's fairness figures."""
    gauges = FairnessGauges(platform, is_away="database_away" in request.scope)
    text = generate_latest(replica_registry()) + generate_latest(gauges)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
