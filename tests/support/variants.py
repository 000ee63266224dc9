"""The lending model with another card or graph, for serving what would be slow to train."""

from dataclasses import replace

import onnx
from onnx import helper

from tests.support.models import lending_model

RACE = {"name": "race", "probabilities": {"a": "p_a", "b": "p_b", "c": "p_c"}, "area": "county"}


def with_card(model=None, **fields):
    model = model or lending_model()
    return replace(model, card=model.card | fields)


def regression_model(**fields):
    """Its scores are the classifier's, taken as predicted means."""
    labels = dict.fromkeys(("positive_label", "negative_label", "threshold"))
    task = {"task": "regression", "link": "log", "typical_score": 0.5}
    return with_card(**labels | task | {"lower_is_better": True, "exposure": None} | fields)


def brittle_model(needs):
    """Its graph gives NaN to a row in which the number `needs` is missing."""
    model = lending_model()
    proto = onnx.load_from_string(model.graph)
    score = proto.graph.output[0].name
    for node in proto.graph.node:
        for names in (node.input, node.output):
            names[:] = ["sound" if name == score else name for name in names]
    proto.graph.node.extend(
        [
            helper.make_node("Sub", [needs, needs], ["nothing"]),
            helper.make_node("Add", ["sound", "nothing"], [score]),
        ]
    )
    return replace(model, graph=proto.SerializeToString())
