"""Reading a model's file, of whichever kind. Nothing in it is unpickled."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fagtb.errors import InputError, show
from fagtb.explain.explainer import Explainer
from fagtb.importing.interface import as_served, export
from fagtb.importing.lightgbm_model import read_lightgbm
from fagtb.importing.onnx_model import read_onnx
from fagtb.importing.options import Foreign, ImportOptions
from fagtb.importing.safety import load_graph
from fagtb.importing.trial import agree, try_graph
from fagtb.model.archive import FilePath, read_model, reporting_damage
from fagtb.model.encoder import Encoder
from fagtb.model.ensemble import Ensemble
from fagtb.model.task import Classification
from fagtb.model.terms import Opaque
from fagtb.scoring.session import OnnxSession
from fagtb.values import Labels

_EXPLAINED_ROWS = 100
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


def read_foreign(
    path: FilePath, options: ImportOptions, table: Any, labels: Labels | None
) -> Foreign:
    """The model as it will be served, tried on `table`: a DataFrame with its inputs.

    `labels` is None for a regression. Whoever does not trust the file calls this under caps on
    time and memory.
    """
    content = Path(path).read_bytes()
    if content.startswith(_PICKLE_STARTS):
        raise InputError(
            "the file is a pickle, which is never opened, as it could run any code; send ONNX or "
            "LightGBM's text model, or let fagtb.Client.push convert the model"
        )
    with reporting_damage(path), np.errstate(all="ignore"):
        if content.startswith(b"PK"):
            foreign = _read_own(path, options, table, labels)
        elif content.removeprefix(b"\xef\xbb\xbf").split(maxsplit=1)[:1] == [b"tree"]:
            text = Path(path).read_text("utf-8-sig")
            foreign = read_lightgbm(text, options, table, labels)
        else:
            foreign = read_onnx(content, options, table, labels)
        _check_terms(foreign, table)
    return foreign


def _read_own(path: FilePath, options: ImportOptions, table: Any, labels: Labels | None) -> Foreign:
    model = read_model(path)
    task = model.task
    if isinstance(task, Classification) != (labels is not None):
        kind = (
            "a regression, so leave positive_label out of"
            if labels
            else "a classifier, so put positive_label in"
        )
        raise InputError(f"the model is {kind} spec")
    if isinstance(task, Classification) and labels is not None:
        if not options.positive_place(task.labels, labels):
            raise InputError(
                f"the model scores {show(task.positive)}, so positive_label cannot be "
                f"{show(labels.positive)}"
            )
        task = replace(task, negative=labels.negatives[0], positive=labels.positive)
    graph = model.graph
    if graph is None:
        if not isinstance(model.terms, Ensemble):
            raise ValueError("it has neither a graph nor trees")
        graph = export(model.terms, model.features, task)
    graph = as_served(load_graph(graph), model.features, task)
    if model.layout and not model.layout.named:
        raise InputError(
            "the model was fitted on columns that have no names; fit it on a DataFrame, since "
            "records are matched by name"
        )
    columns = Encoder(model.features, model.read_as).columns(table)
    parity = try_graph(graph, model.features, columns)
    return Foreign("fagtb", replace(model, task=task, graph=graph, layout=None), parity)


def _check_terms(foreign: Foreign, table: Any) -> None:
    """Reasons come from the terms and scores from the graph, so the two must be one model."""
    model = foreign.model
    assert model.graph is not None
    encoder = Encoder(model.features, model.read_as)
    columns = encoder.columns(table[:_EXPLAINED_ROWS])
    scores = OnnxSession(model.graph, model.features).scores(columns)
    if isinstance(model.terms, Opaque):
        return
    explainer = Explainer(model.terms, encoder.names, model.reference)
    parts = explainer.contributions(encoder.matrix_of_columns(columns))
    if not agree(scores, model.task.scores(parts.sum(axis=1) + explainer.base_value)):
        raise ValueError("its graph and its terms give different scores")
