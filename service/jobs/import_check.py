"""The work of an import that runs in child processes. Only they import what reads files."""

import json
import resource
import sys
from contextlib import suppress
from pathlib import Path

from fagtb.errors import FagtbError, InputError, show
from fagtb.training.spec import TrainingSpec
from fagtb.values import Label, Labels

_TRIED_ROWS = 2000
_OUT_OF_MEMORY = ("bad_alloc", "allocate")


def check_rows(
    path: str, spec: TrainingSpec, max_groups: int
) -> tuple[TrainingSpec, Label | None, list[str]]:
    """The resolved job, its negative label and warnings."""
    from fagtb.training.checks import check_labeled
    from fagtb.training.roles import resolve
    from fagtb.training.stored_table import StoredTable

    with StoredTable(path) as table:
        label = resolve(spec.label, table.names, "label column")
        if spec.is_regression and table.column(label).nunique() == 2:
            raise InputError(f"positive_label: required, as {show(label)} has two values")
        checked = check_labeled(table, spec, max_groups)
    return checked.spec, checked.negative_label, checked.warnings


def check_file(folder: Path) -> None:
    """Read an untrusted file under caps, and leave a model of our own format and a report."""
    import lightgbm  # noqa: F401 - loaded before the caps are set
    import pandas as pd

    from fagtb.importing.options import ImportOptions
    from fagtb.importing.reading import read_foreign
    from fagtb.model.archive import write_model
    from fagtb.training.stored_table import StoredTable

    asked = json.loads((folder / "request.json").read_bytes())
    with StoredTable(asked["dataset"]) as table:
        rows = pd.DataFrame({name: table.sample(name, _TRIED_ROWS) for name in table.names})
    labels = Labels(asked["labels"][0], asked["labels"][1:]) if asked["labels"] else None
    _set_caps(asked["seconds"], asked["bytes"])
    try:
        foreign = read_foreign(asked["file"], ImportOptions(**asked["options"]), rows, labels)
        write_model(folder / "model.fagtb", foreign.model)
        report = {"format": foreign.format, "parity": foreign.parity, "warnings": foreign.warnings}
    except (FagtbError, MemoryError) as error:
        ran_out = isinstance(error, MemoryError) or isinstance(error.__cause__, MemoryError)
        ran_out |= any(sign in str(error) for sign in _OUT_OF_MEMORY)
        report = {"error": str(error), "out_of_memory": ran_out}  # type: ignore[dict-item]
    (folder / "report.json").write_text(json.dumps(report))


def _set_caps(seconds: int, most_bytes: int) -> None:
    """Both count from here. Only Linux enforces the one on memory."""
    used = int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2])) + 1
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (used + seconds, used + seconds + 1))
    with suppress(FileNotFoundError):
        held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (held + most_bytes, held + most_bytes))


if __name__ == "__main__":
    check_file(Path(sys.argv[1]))
