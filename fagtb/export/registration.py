"""Registers our converters with skl2onnx, whichever of the two is imported first.

skl2onnx has no plug-in mechanism and is slow to import, so an estimator's module only notes its
class here, and registration waits for someone to import skl2onnx.
"""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Literal, TypeVar

Kind = Literal["trees", "regression", "linear", "filter", "design"]
Estimator = TypeVar("Estimator", bound=type)

_waiting: list[tuple[type, Kind]] = []


def convertible(kind: Kind) -> Callable[[Estimator], Estimator]:
    """Mark an estimator class as one that skl2onnx converts with this kind of converter."""

    def mark(estimator: Estimator) -> Estimator:
        _waiting.append((estimator, kind))
        if sys.modules.get("skl2onnx") is not None:
            _register_waiting()
        elif _WATCHER not in sys.meta_path:
            sys.meta_path.insert(0, _WATCHER)
        return estimator

    return mark


def _register_waiting() -> None:
    from fagtb.export.converters import register

    while _waiting:
        register(*_waiting.pop())


class _ImportWatcher:
    """Leaves every import to the usual finders, and runs `_register_waiting` after skl2onnx's."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "skl2onnx":
            return None
        others = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    _register_waiting()

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


_WATCHER = _ImportWatcher()
