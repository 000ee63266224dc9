"""Running a graph from outside as it will be served, before anything relies on it."""

import time
from collections.abc import Sequence

import numpy as np

from fagtb.errors import InputError, LimitError
from fagtb.model.card import Parity
from fagtb.model.encoder import Columns
from fagtb.model.features import Feature
from fagtb.model.task import Scores
from fagtb.scoring.session import ROWS_PER_RUN, OnnxSession

TOLERANCE = 1e-5
# Small predictions of all models share a thread, so a slow model would hold up the rest.
MAX_SECONDS_A_ROW = 0.05
_SINGLE_ROWS = 50


def agree(scores: Scores, others: Scores) -> bool:
    """To float32's precision, on the scale of the scores."""
    return bool(np.abs(scores - others).max() <= TOLERANCE * max(np.abs(scores).max(), 1))


def try_graph(graph: bytes, features: Sequence[Feature], columns: Columns) -> Parity:
    """A row must get the same score alone as among others, and get it quickly."""
    score = OnnxSession(graph, features).scores
    rows, start, alone = min(len(columns[0]), _SINGLE_ROWS), time.thread_time(), []
    for row in range(rows):
        alone.append(score([column[row : row + 1] for column in columns])[0])
        if time.thread_time() - start > rows * MAX_SECONDS_A_ROW:
            raise LimitError(f"the graph takes more than {MAX_SECONDS_A_ROW} s to score one row")
    # As many rows as a run ever has, however few the dataset holds.
    together = score([np.resize(column, ROWS_PER_RUN) for column in columns])[:rows]
    largest = float(np.abs(together - alone).max())
    if not agree(together, np.array(alone)):
        raise InputError(
            f"a row's score changes by up to {largest:.3g} with its batch or from run to run; "
            "export the model for inference, as after torch's model.eval()"
        )
    return {"rows": rows, "largest_difference": largest}
