"""Work on a large table, in a low-priority child process.

In a thread of the API it would compete with predictions for the interpreter, and its memory would
stay with the process.
"""

import importlib
import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

from fagtb.errors import InputError, LimitError
from service.datasets.background import describe_crash, lower_priority
from service.platform.errors import Unavailable
from service.platform.processes import PARENT_VARIABLE, end_with_parent

logger = logging.getLogger(__name__)

_children = threading.BoundedSemaphore(2)
_REFUSALS = {"input": InputError, "limit": LimitError, "unavailable": Unavailable}


def offload(task: Callable[..., Any], *, large: bool, **arguments: Any) -> Any:
    """Call a module's function, whose arguments and result are JSON.

    Small work runs here, since a child takes most of a second to start.
    """
    if not large:
        return task(**arguments)
    with _children:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__, task.__module__, task.__name__],
            input=json.dumps(arguments).encode(),
            capture_output=True,
            env=os.environ | {PARENT_VARIABLE: str(os.getpid()), "OMP_NUM_THREADS": "1"},
        )
    if child.returncode < 0:
        raise Unavailable("the process that read the table was ended; memory may have run out")
    if child.returncode:
        logger.error("%s failed: %s", task.__name__, child.stderr.decode(errors="replace"))
        raise RuntimeError(task.__name__)
    kind, value = json.loads(child.stdout)
    if kind in _REFUSALS:
        raise _REFUSALS[kind](value)
    return value


def _run_child(module: str, name: str) -> None:
    lower_priority()
    end_with_parent()
    task = getattr(importlib.import_module(module), name)
    try:
        answer = ["result", task(**json.load(sys.stdin))]
    except InputError as error:
        answer = ["limit" if isinstance(error, LimitError) else "input", str(error)]
    except OSError as error:
        answer = ["unavailable", f"the server's disk cannot be used just now ({error.strerror})"]
    except Exception as error:
        sys.exit(describe_crash(error))
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    _run_child(*sys.argv[1:])
