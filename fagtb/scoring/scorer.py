"""The one scorer, behind `load_model`, the command line, scoring jobs and every served route."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fagtb.containers import index_of
from fagtb.errors import InputError
from fagtb.explain.explainer import Explainer
from fagtb.explain.reasons import reason_codes_of
from fagtb.model.archive import SavedModel, read_model
from fagtb.model.card import Card
from fagtb.model.encoder import Columns, Encoder, Row, UnseenValues, warning_of_unseen
from fagtb.model.ensemble import Ensemble
from fagtb.model.task import Task, result_columns
from fagtb.scoring.session import OnnxSession

if TYPE_CHECKING:
    import pandas as pd


def load_model(path: str | os.PathLike[str]) -> "Model":
    """Load any `.fagtb` file, ready to score. It needs neither torch nor LightGBM."""
    return Model(read_model(path))


class Scorer:
    """A model that is ready to score. Safe to share between threads."""

    def __init__(
        self, encoder: Encoder, task: Task, graph: bytes, load_explainer: Callable[[], Explainer]
    ) -> None:
        self.encoder, self.task = encoder, task
        self.scores = OnnxSession(graph, encoder.features).scores
        self._load_explainer = load_explainer

    @classmethod
    def of(cls, saved: SavedModel) -> "Scorer":
        encoder = Encoder(saved.features, saved.read_as, saved.layout)
        codes = reason_codes_of(saved.card)
        explainer = partial(
            Explainer,
            saved.terms,
            encoder.names,
            saved.reference,
            codes,
            saved.task.lower_is_better,
        )
        return cls(encoder, saved.task, saved.graph or _export(saved), explainer)

    @cached_property
    def explainer(self) -> Explainer:
        return self._load_explainer()

    def score_rows(self, rows: Sequence[Row]) -> NDArray[np.float64]:
        return self.scores(self.encoder.columns_of_rows(rows))

    def explain_rows(self, rows: Sequence[Row], scores: Sequence[float]) -> list[dict[str, Any]]:
        columns = self.encoder.columns_of_rows(rows)
        matrix = self.encoder.matrix_of_columns(columns)
        return self.explainer.explain(matrix, self.task.is_adverse(np.asarray(scores)), columns)

    def score_table(
        self, X: Any, unseen: UnseenValues, *, explain: bool = False, first_row: int = 1
    ) -> dict[str, NDArray[Any]]:
        """The columns that scoring adds to a table."""
        columns: Columns = self.encoder.columns(X, unseen, first_row)
        scores = self.scores(columns)
        added = result_columns(self.task, scores)
        if explain:
            matrix = self.encoder.matrix_of_columns(columns)
            added |= self.explainer.columns(matrix, self.task.is_adverse(scores), columns)
        return added


class Model:
    """A model from a `.fagtb` file. X is a raw table, as in training.

    `card` describes and evaluates it; it is None if nothing has evaluated it.
    """

    def __init__(self, saved: SavedModel) -> None:
        self._saved, self._scorer = saved, Scorer.of(saved)
        self.card: Card | None = saved.card

    def score(self, X: Any) -> NDArray[np.float64]:
        """Each row's score, as `/predict` gives it."""
        with warning_of_unseen() as unseen:
            return self._scorer.score_table(X, unseen)["score"]

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's decision or, for a regression model, its score."""
        with warning_of_unseen() as unseen:
            added = self._scorer.score_table(X, unseen)
        return added["decision" if self._scorer.task.labels else "score"]

    def explain(self, X: Any) -> "pd.DataFrame":
        """Each row's decision, score, reasons if it is adverse, and contributions."""
        import pandas as pd

        with warning_of_unseen() as unseen:
            return pd.DataFrame(self._scorer.score_table(X, unseen, explain=True), index_of(X))


def _export(saved: SavedModel) -> bytes:
    from fagtb.export.graph import ensemble_to_onnx

    if not isinstance(saved.terms, Ensemble):
        raise InputError("the model is damaged: it has neither a graph nor trees")
    return bytes(ensemble_to_onnx(saved.terms, saved.features).SerializeToString())
