from typing import Annotated

import typer

from service.cli.storage_flags import DatabaseUrl, DataDir, StorageUrl

Host = Annotated[
    str | None,
    typer.Option(envvar="FAGTB_HOST", help="Address to listen on.", show_default="127.0.0.1"),
]
Port = Annotated[
    int | None, typer.Option(envvar="FAGTB_PORT", help="Port to listen on.", show_default="8000")
]


def serve(
    host: Host = None,
    port: Port = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    storage_url: StorageUrl = None,
    processes: Annotated[
        int | None, typer.Option(envvar="FAGTB_PROCESSES", help="API processes.", show_default="1")
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            envvar="FAGTB_WORKERS", help="Training workers; 0 for none.", show_default="1"
        ),
    ] = None,
    allow_unauthenticated: Annotated[
        bool,
        typer.Option(
            "--allow-unauthenticated",
            envvar="FAGTB_ALLOW_UNAUTHENTICATED",
            help="Listen beyond loopback although no API key exists.",
        ),
    ] = False,
) -> None:
    """Run the API, the dashboard and training workers."""
    from service.platform.settings import load_settings
    from service.server import run_server

    run_server(
        load_settings(
            host=host,
            port=port,
            data_dir=data_dir,
            database_url=database_url,
            storage_url=storage_url,
            processes=processes,
            workers=workers,
            allow_unauthenticated=allow_unauthenticated,
        )
    )
