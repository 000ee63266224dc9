"""The deployment's routes, which show it together with what the log says of it."""

from typing import Annotated

from fastapi import Header, Query, Response

from service.access.guard import Actor, requires
from service.log.query.shadows import shadow_record
from service.platform.context import Platform
from service.predictions.rollout_checks import rollout_warnings
from service.registry import deployments
from service.registry.schemas import Deployment, DeploymentState, ShadowFailures
from service.registry.store import get_model
from service.web.routing import CurrentPlatform, new_router

router = new_router("registry")


@router.get("/models/{name}/deployment", dependencies=[requires("train", "audit")])
def get_deployment(name: str, platform: CurrentPlatform, response: Response) -> DeploymentState:
    return _tagged(_checked(platform, name, deployments.get_deployment(platform, name)), response)


@router.put("/models/{name}/deployment", dependencies=[requires("train")])
def replace_deployment(
    name: str,
    body: Deployment,
    platform: CurrentPlatform,
    actor: Actor,
    response: Response,
    if_match: Annotated[str | None, Header()] = None,
    dry_run: Annotated[bool, Query(description="Check and warn, but change nothing.")] = False,
) -> DeploymentState:
    """Promote, roll back, or start a canary or a shadow. It holds everywhere once answered."""
    # Looked into first, so that nothing can fail once the change has been made.
    state = _checked(platform, name, deployments.try_deployment(platform, name, body, if_match))
    if not dry_run:
        made = deployments.replace_deployment(platform, name, body, if_match, actor)
        state = made.model_copy(
            update={"warnings": state.warnings, "shadow_failures": state.shadow_failures}
        )
    return _tagged(state, response)


def _checked(platform: Platform, name: str, state: DeploymentState) -> DeploymentState:
    incumbent = next((change.live for change in state.history if change.live), None)
    with platform.database.read() as connection:
        model = get_model(connection, name)
        if model.kind == "trained":
            state.warnings = rollout_warnings(connection, model, state, incumbent)
        if state.shadow:
            scored, failed = shadow_record(connection, model, state.shadow)
            state.shadow_failures = ShadowFailures(
                rows=failed.total(), scored_rows=scored, causes=failed
            )
    return state


def _tagged(state: DeploymentState, response: Response) -> DeploymentState:
    response.headers["ETag"] = f'"{state.revision}"'
    return state
