"""Work on a table's rows, in low-priority child processes.

In a thread of the API it would compete with predictions for the interpreter, and pandas and the
work's memory would stay with the process. A child is kept for a while, as it is slow to start.
"""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from fagtb.errors import InputError, LimitError
from service.platform.errors import Unavailable
from service.platform.logs import configure_logging, describe_crash
from service.platform.processes import PARENT_VARIABLE, end_with_parent, lower_priority

logger = logging.getLogger(__name__)

_MOST_CHILDREN = 4
_IDLE_SECONDS = 60.0
_FAILURES = {
    "input": InputError,
    "limit": LimitError,
    "unavailable": Unavailable,
    "crash": RuntimeError,
}

Child = subprocess.Popen[str]


class _Children:
    def __init__(self) -> None:
        self._slots = threading.BoundedSemaphore(_MOST_CHILDREN)
        self._lock = threading.Lock()
        self._idle: dict[Child, threading.Timer] = {}

    def ask(self, question: str) -> str:
        with self._slots:
            # An idle child may have died meanwhile, so a new one gets the question after it.
            for find_child in (self._take_idle, _start):
                if child := find_child():
                    if answer := _exchange(child, question):
                        self._keep(child)
                        return answer
                    _end(child)
        raise Unavailable("the process that read the table ended; memory may have run out")

    def _take_idle(self) -> Child | None:
        with self._lock:
            if not self._idle:
                return None
            child, timer = self._idle.popitem()
        timer.cancel()
        return child

    def _keep(self, child: Child) -> None:
        timer = threading.Timer(_IDLE_SECONDS, self._dismiss, [child])
        timer.daemon = True
        with self._lock:
            self._idle[child] = timer
        timer.start()

    def _dismiss(self, child: Child) -> None:
        with self._lock:
            if self._idle.pop(child, None) is None:
                return
        _end(child)


_children = _Children()


def offload(task: str, **arguments: Any) -> Any:
    """Call a function of `service.datasets.reading`. Its arguments and result are JSON."""
    kind, value = json.loads(_children.ask(json.dumps([task, arguments])))
    if kind in _FAILURES:
        raise _FAILURES[kind](value)
    return value


def _start() -> Child:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {PARENT_VARIABLE: str(os.getpid()), "OMP_NUM_THREADS": "1"},
    )


def _exchange(child: Child, question: str) -> str | None:
    assert child.stdout is not None
    try:
        print(question, file=child.stdin, flush=True)
    except OSError:
        return None
    answer: str = child.stdout.readline()
    return answer if answer.endswith("\n") else None


def _end(child: Child) -> None:
    with suppress(OSError), child:
        child.kill()


def _answer_questions() -> None:
    lower_priority()
    configure_logging("warning")
    end_with_parent()
    # Ctrl-C reaches the whole process group, and the parent finishes its requests before it ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    from service.datasets import reading

    for question in sys.stdin:
        task, arguments = json.loads(question)
        try:
            answer = ["result", getattr(reading, task)(**arguments)]
        except Exception as error:
            answer = _failure(error)
        print(json.dumps(answer), flush=True)


def _failure(error: Exception) -> list[str]:
    if isinstance(error, InputError):
        return ["limit" if isinstance(error, LimitError) else "input", str(error)]
    if isinstance(error, MemoryError):
        return ["unavailable", "the server has too little memory for this table just now"]
    if isinstance(error, OSError) and error.strerror:
        return ["unavailable", f"the server's disk cannot be used just now ({error.strerror})"]
    logger.error(describe_crash(error))
    return ["crash", type(error).__name__]


if __name__ == "__main__":
    _answer_questions()
