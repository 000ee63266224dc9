"""The flags that say where the service keeps its state."""

from pathlib import Path
from typing import Annotated

import typer

DataDir = Annotated[
    Path | None,
    typer.Option(
        envvar="FAGTB_DATA_DIR",
        help="Folder for the SQLite database and stored files.",
        show_default="fagtb-data",
    ),
]
DatabaseUrl = Annotated[
    str | None,
    typer.Option(envvar="FAGTB_DATABASE_URL", help="postgresql://... or sqlite:///..., instead."),
]
StorageUrl = Annotated[
    str | None,
    typer.Option(envvar="FAGTB_STORAGE_URL", help="A folder or s3://BUCKET/PREFIX, instead."),
]
