"""The FastAPI application."""

import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import SimpleNamespace
from typing import Any, cast

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.datastructures import State
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from fagtb import __version__
from service.access.guard import Guard, cors_origins, security_of
from service.access.routes import router as access
from service.dashboard.routes import router as dashboard
from service.datasets.routes import router as datasets
from service.deletion import routes as deletion
from service.deletion.log_routes import router as log_deletion
from service.health.routes import router as health
from service.jobs.import_routes import router as imports
from service.jobs.routes import router as jobs
from service.log.routes import router as log
from service.monitors.routes import router as monitors
from service.platform.context import open_platform
from service.platform.json_logging import JsonLog, configure_logging
from service.platform.processes import end_with_parent
from service.platform.revision import RevisionWatch
from service.platform.settings import Settings, load_settings
from service.predictions.open_inference.routes import router as open_inference
from service.predictions.predictor import Predictor
from service.predictions.retraining import router as retraining
from service.predictions.rollouts import router as rollouts
from service.predictions.routes import answer_directly, match_prediction
from service.predictions.routes import router as predictions
from service.registry.routes import router as registry
from service.reports.routes import router as reports
from service.web.gateway import Gateway, route_path
from service.web.problems import ProblemDocument, problem_response
from service.web.unread import WARNING_HEADER

ROUTERS = (
    datasets,
    jobs,
    registry,
    imports,
    deletion.models_router,
    deletion.datasets_router,
    predictions,
    rollouts,
    retraining,
    log,
    log_deletion,
    reports,
    monitors,
    open_inference,
    access,
    health,
    dashboard,
)

_EXPOSED_HEADERS = (
    "Content-Disposition",
    "ETag",
    "Location",
    "Retry-After",
    "X-Request-ID",
    WARNING_HEADER,
)

_DESCRIPTION = """\
Upload a table, train a fair model on it or bring your own, serve it, and score its log.

Errors are RFC 9457 problem documents. Times are RFC 3339, and UTC when they have no zone.
Once an API key exists, every route that holds data needs `Authorization: Bearer KEY`.
"""


class _App(FastAPI):
    def __init__(self, origins: list[str], request_log: JsonLog | None, **options: Any) -> None:
        super().__init__(**options)
        # Starlette's own class raises and catches an error at each look-up.
        self.state = cast(State, SimpleNamespace())
        self.add_middleware(Gateway, log=request_log)
        self._predictions = Gateway(answer_directly, request_log, checks_revision=True)
        self._entry: ASGIApp = self._dispatch
        if origins:
            self._entry = CORSMiddleware(
                self._dispatch,
                allow_origins=origins,
                allow_methods=["*"],
                allow_headers=["*"],
                expose_headers=_EXPOSED_HEADERS,
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._entry(scope, receive, send)

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        # FastAPI's middleware, routing and dependencies cost more than a prediction does.
        if match_prediction(scope):
            scope["app"] = self
            await self._predictions(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["schemas"]["ProblemDocument"] = ProblemDocument.model_json_schema()
        for route in (route for router in ROUTERS for route in router.routes):
            if isinstance(route, APIRoute) and route.include_in_schema:
                for method in route.methods or ():
                    operation = document["paths"][route.path_format][method.lower()]
                    if security := security_of(route, method):
                        operation["security"] = security
        return document


def create_app(settings: Settings, request_log: JsonLog | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with open_platform(settings) as platform:
            app.state.platform = platform
            app.state.guard = Guard(platform.reserved)
            app.state.guard.check_address()
            app.state.revision = RevisionWatch(platform.database)
            app.state.predictor = Predictor(platform.reserved)
            yield
            await app.state.predictor.close()

    app = _App(
        cors_origins(settings),
        request_log,
        title="fagtb",
        version=__version__,
        description=_DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        exception_handlers={HTTPException: _as_problem, RequestValidationError: _as_problem},
    )
    for router in ROUTERS:
        app.include_router(router)
    return app


def create_served_app() -> FastAPI:
    """The application for a process that does nothing else, with settings from the environment."""
    settings = load_settings()
    json_log = configure_logging(settings.log_level)
    end_with_parent()
    app = create_app(settings, json_log if settings.log_level in ("debug", "info") else None)
    # A thread that wants the interpreter waits this long for a busy one; the default is 5 ms.
    sys.setswitchinterval(0.0005)
    # Collections then skip everything that start-up made, and do not start inside every batch.
    gc.freeze()
    gc.set_threshold(20_000)
    return app


async def _as_problem(request: Request, error: Exception) -> Response:
    return problem_response(error, route_path(request.scope))
