import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from skl2onnx import to_onnx
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, StringTensorType
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fagtb import (
    DemographicParityClassifier,
    EqualOpportunityClassifier,
    FAGTBClassifier,
    InformationFilter,
    InputError,
)
from fagtb.datasets import make_lending

TREES = {"n_estimators": 15, "learning_rate": 0.3, "n_jobs": 1, "random_state": 0}


@pytest.fixture(scope="module")
def numbers():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 4))
    X[:, 1] = X[:, 0] + random.normal(size=400) > 0
    return X, (X[:, 0] + X[:, 2] + random.normal(size=400) > 0).astype(int)


@pytest.fixture(scope="module")
def lending():
    table = make_lending(600, random_state=0)
    return table.drop(columns="approved"), table["approved"]


def run(graph, X):
    onnx.checker.check_model(graph)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    if isinstance(X, np.ndarray):
        return session.run(None, {"X": X})
    return session.run(None, {i.name: X[[i.name]].to_numpy() for i in session.get_inputs()})


def assert_same(model, graph, X, tolerance):
    labels, probabilities = run(graph, X)
    if isinstance(probabilities, list):
        probabilities = [[row[label] for label in model.classes_] for row in probabilities]
    np.testing.assert_allclose(probabilities, model.predict_proba(X), rtol=0, atol=tolerance)
    assert labels.tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize(
    "steps",
    [
        [DemographicParityClassifier(0.05, sensitive_cols=[1])],
        [EqualOpportunityClassifier(0.05, 1, sensitive_cols=1, train_sensitive_cols=True)],
        [InformationFilter([1], center=True), DemographicParityClassifier(None)],
        [FAGTBClassifier(None, sensitive_cols=[1], **TREES)],
        [InformationFilter(1), FAGTBClassifier(None, weak_learner="cart", **TREES)],
    ],
    ids=["parity", "opportunity", "filter, linear", "trees", "filter, cart"],
)
@pytest.mark.slow
def test_pipelines_on_a_matrix(numbers, steps, zipmap, dtype):
    X, y = numbers[0].astype(dtype), numbers[1]
    pipeline = make_pipeline(StandardScaler(), *steps).fit(X, y)
    graph = to_onnx(pipeline, X[:1], options=None if zipmap else {"zipmap": False})
    is_exact = dtype == np.float64 and not zipmap and not isinstance(steps[-1], FAGTBClassifier)
    assert_same(pipeline, graph, X, 1e-12 if is_exact else 1e-5)


@pytest.mark.parametrize("options", [{}, {"alpha": 0.4, "center": True}])
def test_the_filter_before_one_of_scikit_learns_models(numbers, options):
    X, y = numbers
    pipeline = make_pipeline(InformationFilter([3, 1], **options), LinearRegression()).fit(X, y)
    (predicted,) = run(to_onnx(pipeline, X[:1]), X)
    np.testing.assert_allclose(predicted[:, 0], pipeline.predict(X), atol=1e-12)


def test_a_fair_model_on_a_raw_table_needs_no_sensitive_input(lending):
    X, y = lending
    X = X.assign(owner=X["age"] > 40)
    model = FAGTBClassifier(
        sensitive_cols="sex",
        categorical_features=["late_payments"],
        pos_label="no",
        threshold=0.4,
        **TREES,
    )
    pipeline = make_pipeline(model).fit(X, y)
    probe = X.drop(columns="sex")
    graph = to_onnx(pipeline, probe[:1], options={"zipmap": False})
    assert X["years_employed"].isna().any()
    assert_same(pipeline, graph, probe, 1e-6)


def test_codes_and_missing_values_in_a_float32_matrix(numbers):
    X = numbers[0].astype(np.float32)
    X[:, 0] = np.digitize(X[:, 0], [-1, 0, 1]) * 7
    X[::9, [0, 2]] = np.nan
    model = FAGTBClassifier(None, categorical_features=[0], **TREES).fit(X, numbers[1] == 1)
    graph = to_onnx(model, initial_types=[("X", FloatTensorType([None, 4]))])
    assert_same(model, graph, X, 1e-6)


def test_a_linear_model_behind_a_column_transformer(lending):
    X, y = lending[0][["sex", "region", "income", "debt_ratio"]], lending[1]
    prepare = ColumnTransformer(
        [
            ("text", OneHotEncoder(drop="first", sparse_output=False), ["sex", "region"]),
            ("numbers", StandardScaler(), ["income", "debt_ratio"]),
        ]
    )
    X = X.astype({"income": np.float32, "debt_ratio": np.float32})
    pipeline = make_pipeline(prepare, EqualOpportunityClassifier(0.01, "yes", [0])).fit(X, y)
    assert_same(pipeline, to_onnx(pipeline, X[:1]), X, 1e-5)


def test_a_linear_model_whose_sensitive_column_is_text(lending):
    X, y = lending[0][["sex", "income", "age"]], lending[1]
    model = DemographicParityClassifier(0.01, "sex").fit(X, y)
    assert_same(model, to_onnx(model, X[:1]), X, 1e-6)


def test_three_classes(numbers):
    X, y = numbers[0], np.array(["a", "b", "c"])[np.digitize(numbers[0][:, 0], [-0.5, 0.5])]
    model = DemographicParityClassifier(0.1, [1]).fit(X, y)
    assert_same(model, to_onnx(model, X[:1], options={"zipmap": False}), X, 1e-12)
    with pytest.raises(InputError, match="ovo"):
        to_onnx(model.set_params(multi_class="ovo").fit(X, y), X[:1])


def test_inputs_that_do_not_fit_are_refused(numbers):
    model = DemographicParityClassifier(0.1, [1]).fit(*numbers)
    with pytest.raises(InputError, match="fitted on 4 columns, but the graph gives it 3"):
        to_onnx(model, initial_types=[("X", DoubleTensorType([None, 3]))])
    with pytest.raises(InputError, match="declared as numbers"):
        to_onnx(model, initial_types=[("X", StringTensorType([None, 4]))])
    stacked = FAGTBClassifier(None, weak_learner=LinearRegression(), **TREES).fit(*numbers)
    with pytest.raises(InputError, match="only trees"):
        to_onnx(stacked, numbers[0][:1])


@pytest.mark.parametrize(
    "imports",
    [
        "import skl2onnx; from fagtb import FAGTBClassifier, InformationFilter",
        "from fagtb import FAGTBClassifier; assert 'skl2onnx' not in sys.modules;"
        "importlib.util.find_spec('skl2onnx'); import skl2onnx.common.data_types;"
        "from fagtb import InformationFilter",
    ],
    ids=["skl2onnx first", "fagtb first"],
)
@pytest.mark.slow
def test_converters_are_registered_in_either_order_of_imports(imports):
    script = (
        f"import importlib.util, sys; {imports};"
        "print(*map(skl2onnx.get_model_alias, [FAGTBClassifier, InformationFilter]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["FagtbFAGTBClassifier", "FagtbInformationFilter"]
