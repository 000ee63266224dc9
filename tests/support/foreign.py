"""Models made with other libraries, by their real converters."""

from functools import cache

import lightgbm
import numpy as np
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fagtb.datasets import make_lending

NUMBERS = ["income", "years_employed", "credit_score", "debt_ratio", "loan_amount"]
TEXTS = ["region", "occupation"]


@cache
def lending(seed=0, rows=1500):
    return make_lending(rows, random_state=seed)


def fit_pipeline(learner, label="approved", unknown="ignore"):
    prepare = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS),
        (OneHotEncoder(handle_unknown=unknown, sparse_output=False), TEXTS),
    )
    return make_pipeline(prepare, learner).fit(lending()[NUMBERS + TEXTS], lending()[label])


def pipeline_graph(pipeline, **options):
    """One input a column, as skl2onnx's own guide has it."""
    types = [(name, FloatTensorType([None, 1])) for name in NUMBERS]
    types += [(name, StringTensorType([None, 1])) for name in TEXTS]
    return to_onnx(pipeline, initial_types=types, options=options or None).SerializeToString()


def whole_number_graph(learner, name):
    return to_onnx(learner, initial_types=[(name, Int64TensorType([None, 1]))]).SerializeToString()


def with_categories(table):
    return table[NUMBERS + TEXTS].astype(dict.fromkeys(TEXTS, "category"))


def fit_lightgbm(X=None, y=None, **params):
    X = with_categories(lending()) if X is None else X
    y = lending()["approved"] == "yes" if y is None else y
    data = lightgbm.Dataset(X, y, categorical_feature=params.pop("categorical", "auto"))
    usual = {"objective": "binary", "num_leaves": 8, "min_data_per_group": 5}
    return lightgbm.train(usual | {"verbosity": -1, "num_threads": 1} | params, data, 20)


def hand_made(nodes, constants=None, outputs=("y",), domains=()):
    """A graph on the column `debt_ratio`."""
    graph = helper.make_graph(
        nodes,
        "made",
        [helper.make_tensor_value_info("debt_ratio", TensorProto.FLOAT, [None, 1])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(v), name) for name, v in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", 18), *(helper.make_opsetid(name, 1) for name in domains)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)
