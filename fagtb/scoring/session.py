"""Running an exported graph."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from fagtb.errors import GraphError, InputError, show_all
from fagtb.model.encoder import Columns
from fagtb.model.features import Feature

# Keeps the graph's intermediate matrix small, however large the batch.
ROWS_PER_RUN = 1024


def open_session(graph: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    # More threads would make a row's score depend on its batch, and spin while idle.
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # An arena keeps its largest batch's memory for as long as the model is loaded.
    options.enable_cpu_mem_arena = False
    options.enable_mem_pattern = False
    # Its messages can quote a row's values, and reach the caller as exceptions anyway.
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:
        # onnxruntime's errors share no base class.
        raise InputError(f"the model's graph is damaged: {str(error)[:300]}") from error


def run_session(session: Any, names: Sequence[str], columns: Columns) -> NDArray[Any]:
    """The graph's first output."""
    feed = {name: column[:, None] for name, column in zip(names, columns, strict=True)}
    try:
        output: NDArray[Any] = session.run(None, feed)[0]
    except Exception as error:
        cause = str(error).rpartition("Status Message: ")[2].strip()[-200:]
        raise GraphError(f"the model's graph failed on these inputs: {cause}") from None
    return output


class OnnxSession:
    """Runs a served graph. Safe to share between threads."""

    def __init__(self, graph: bytes, features: Sequence[Feature]) -> None:
        self._session = open_session(graph)
        self._inputs = [feature.name for feature in features]
        if {each.name for each in self._session.get_inputs()} != set(self._inputs):
            raise InputError("the model's graph is damaged: its inputs are not the features")
        if [each.type for each in self._session.get_outputs()] != ["tensor(double)"]:
            raise InputError("the model's graph is damaged: its output is not one score")

    def scores(self, columns: Columns) -> NDArray[np.float64]:
        """Each row's score, or a GraphError."""
        rows = len(columns[0])
        if rows > ROWS_PER_RUN:
            parts = (slice(start, start + ROWS_PER_RUN) for start in range(0, rows, ROWS_PER_RUN))
            return np.concatenate([self.scores([c[part] for c in columns]) for part in parts])
        if rows == 0:
            return np.empty(0)
        scores = run_session(self._session, self._inputs, columns).ravel()
        if len(scores) != rows:
            raise GraphError(f"the model's graph gave {len(scores):,} scores for {rows:,} rows")
        if not math.isfinite(scores[0] if rows == 1 else scores.sum()):
            raise GraphError(self._why_no_score(columns, int(np.isfinite(scores).argmin())))
        return scores

    def _why_no_score(self, columns: Columns, row: int) -> str:
        values = zip(self._inputs, (column[row] for column in columns), strict=True)
        if missing := [name for name, value in values if value == "" or value != value]:
            return f"the model's graph gives no score to a row that lacks {show_all(missing)}"
        return (
            "the model's graph gives no score to a row; a number may be too large for it, or be "
            "a fraction where it takes whole numbers"
        )
