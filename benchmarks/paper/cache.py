"""Results on disk, each stamped with the code, settings and data that produced it."""

import ast
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "benchmarks" / "results" / "paper"

Record = dict[str, Any]


@dataclass(frozen=True)
class Task:
    """One unit of work; an interrupted run loses at most the tasks in hand."""

    path: Path
    key: str
    compute: Callable[[], Record]

    @property
    def folder(self) -> str:
        return self.path.parent.name

    def stored(self) -> Record | None:
        """The last result, even if the code has changed since."""
        return json.loads(self.path.read_text()) if self.path.exists() else None

    def is_current(self) -> bool:
        return (self.stored() or {}).get("key") == self.key

    def run(self) -> None:
        started = time.process_time()
        with threadpool_limits(1):
            record = self.compute()
        record |= {"key": self.key, "cpu_seconds": time.process_time() - started}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = self.path.with_suffix(f".{os.getpid()}.tmp")
        unfinished.write_text(json.dumps(record))
        unfinished.replace(self.path)


def fingerprint(sources: Iterable[str], *settings: object, root: Path = ROOT) -> str:
    """A digest of the settings, and of the code in the files that match the `sources` patterns."""
    digests = []
    for pattern in sources:
        paths = sorted(root.glob(pattern))
        if not paths:
            raise FileNotFoundError(f"no source file matches {pattern}")
        digests += [_code_digest(path.read_text(encoding="utf-8")) for path in paths]
    return hashlib.sha256(repr((digests, settings)).encode()).hexdigest()


@cache
def _code_digest(source: str) -> str:
    """Comments, docstrings and layout are left out: rewording them should rerun nothing."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = ast.Constant(None)
    return hashlib.sha256(ast.unparse(tree).encode()).hexdigest()
