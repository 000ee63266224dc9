"""Files from the real converters score as their sources do, or are refused by name."""

import io
import pickle
import zipfile
from dataclasses import replace

import lightgbm
import numpy as np
import onnx
import onnxmltools
import pandas as pd
import pytest
import torch
import xgboost
from onnx import TensorProto, helper
from onnxmltools.convert.common.data_types import FloatTensorType
from scipy.special import logit
from skl2onnx import to_onnx
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression

from fagtb import FAGTBClassifier, InputError
from fagtb.errors import GraphError
from fagtb.importing.options import ImportOptions
from fagtb.importing.reading import read_foreign
from fagtb.model.archive import pack_model
from fagtb.scoring.scorer import Model
from fagtb.values import Labels
from tests.support.foreign import (
    NUMBERS,
    TEXTS,
    fit_lightgbm,
    fit_pipeline,
    hand_made,
    lending,
    pipeline_graph,
    whole_number_graph,
    with_categories,
)
from tests.support.models import lending_model

pytestmark = pytest.mark.filterwarnings("ignore::fagtb.FagtbWarning")
YES, NO = Labels("yes", ["no"]), Labels("no", ["yes"])
FULL = ["income", "credit_score", "debt_ratio", "loan_amount"]
MATRIX = [("input", FloatTensorType([None, len(NUMBERS)]))]
NEW, APPROVED = lending(2), lending()["approved"] == "yes"


@pytest.fixture
def read(tmp_path):
    def read(content, labels=YES, table=None, **options):
        content = content.SerializeToString() if isinstance(content, onnx.ModelProto) else content
        (path := tmp_path / "model").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        table = lending(1) if table is None else table
        read.foreign = read_foreign(path, ImportOptions(**options), table, labels)
        return Model(read.foreign.model)

    return read


def summed(model, table):
    return model.explain(table).filter(regex="^(contribution:|base_value)").sum(axis=1)


def floats(table, names=NUMBERS):
    return table[names].to_numpy(np.float32)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize(("labels", "place"), [(YES, 1), (NO, 0)])
def test_a_pipeline_with_an_input_a_column(read, zipmap, labels, place):
    pipeline = fit_pipeline(LogisticRegression())
    model = read(pipeline_graph(pipeline, zipmap=zipmap), labels)
    assert model.score(NEW) == pytest.approx(pipeline.predict_proba(NEW)[:, place], abs=1e-5)
    with pytest.raises(InputError, match="has no reasons"):
        model.explain(NEW)


def test_a_graphs_categories_are_its_own_and_not_the_datasets(read):
    pipeline = fit_pipeline(LogisticRegression())
    table = lending(1).replace({"region": {"west": "moon"}})
    model = read(pipeline_graph(pipeline), table=table)
    assert read.foreign.model.features[-2].categories == ("east", "north", "south", "west")
    shouted = NEW.assign(region=NEW["region"].str.upper())
    assert model.score(shouted) == pytest.approx(pipeline.predict_proba(NEW)[:, 1], abs=1e-5)


def test_boosted_trees_behind_a_pipeline_get_exact_reasons_on_the_raw_columns(read):
    model = read(pipeline_graph(fit_pipeline(GradientBoostingClassifier(n_estimators=30))))
    odd = NEW.assign(region=np.resize(["moon", None, "east"], len(NEW)), income=NEW["income"] * 3)
    for table in (NEW, odd):
        assert summed(model, table).to_numpy() == pytest.approx(logit(model.score(table)), abs=1e-4)
    adverse = model.explain(NEW).query("decision == 'no'")
    assert set(adverse["reason_1"]) <= {*NUMBERS, *TEXTS}


def test_a_forest_averages_probabilities_so_it_has_no_reasons(read):
    forest = RandomForestClassifier(10, max_depth=4).fit(
        floats(lending(), FULL), APPROVED.astype(int)
    )
    model = read(to_onnx(forest, floats(NEW, FULL)[:1]), features=FULL)
    assert model.score(NEW) == pytest.approx(
        forest.predict_proba(floats(NEW, FULL))[:, 1], abs=1e-5
    )
    with pytest.raises(InputError, match="has no reasons"):
        model.explain(NEW)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_converted_boosters(read, library):
    if library == "lightgbm":
        source = lightgbm.LGBMClassifier(n_estimators=20, verbosity=-1, n_jobs=1)
    else:
        source = xgboost.XGBClassifier(n_estimators=20, max_depth=4, n_jobs=1)
    source.fit(floats(lending()), APPROVED.astype(int))
    graph = getattr(onnxmltools, f"convert_{library}")(source, initial_types=MATRIX)
    with pytest.raises(InputError, match="'input', of 5 columns; set features in spec"):
        read(graph)
    model, expected = read(graph, features=NUMBERS), source.predict_proba(floats(NEW))[:, 1]
    assert model.score(NEW) == pytest.approx(expected, abs=1e-5)
    assert summed(model, NEW).to_numpy() == pytest.approx(logit(expected), abs=1e-3)
    turned = read(graph, NO, features=NUMBERS, positive_class=0)
    assert summed(turned, NEW).to_numpy() == pytest.approx(-logit(expected), abs=1e-3)


def test_text_in_a_matrix_needs_its_codes(read):
    order, names = ["west", "east", "north", "south"], ["debt_ratio", "region"]

    def coded(table):
        return floats(table.assign(region=table["region"].map(order.index)), names)

    source = LogisticRegression().fit(coded(lending()), lending()["approved"])
    graph = to_onnx(source, coded(NEW)[:1])
    with pytest.raises(InputError, match=r"'region' as a number.*set categories in spec"):
        read(graph, features=names)
    model = read(graph, features=names, categories={"region": order})
    assert model.score(NEW) == pytest.approx(source.predict_proba(coded(NEW))[:, 1], abs=1e-5)
    with pytest.raises(GraphError, match="no score to a row that lacks 'debt_ratio'"):
        model.score(NEW.assign(debt_ratio=np.nan))
    with pytest.raises(InputError, match="classes are 'no', 'yes'; set positive_class"):
        read(graph, Labels("good", ["bad"]), features=names, categories={"region": order})


def test_an_input_of_whole_numbers_takes_no_fraction_and_no_blank(read):
    table = lending(1).rename(columns={"late_payments": "late payments"})
    source = LogisticRegression().fit(table[["late payments"]], table["approved"])
    model = read(whole_number_graph(source, "late_payments"), table=table)
    assert model.score(table) == pytest.approx(
        source.predict_proba(table[["late payments"]])[:, 1], abs=1e-5
    )
    for value in (1.5, None):
        with pytest.raises(GraphError, match="gives no score"):
            model.score({"late payments": [1.0, value]})


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("width", "dynamo"), [(1, True), (2, False)])
def test_a_torch_export_that_gives_logits(read, tmp_path, width, dynamo):
    torch.manual_seed(0)
    names = ["debt_ratio", "late_payments", "age"]
    net = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.ReLU(), torch.nn.Linear(8, width))
    rows = torch.tensor(floats(NEW, names))
    # With no dynamic axes, as a first export has it.
    torch.onnx.export(
        net.eval(), (rows[:1],), tmp_path / "net.onnx", dynamo=dynamo, external_data=False
    )
    model = read((tmp_path / "net.onnx").read_bytes(), features=names)
    expected = net(rows).sigmoid() if width == 1 else net(rows).softmax(1)
    assert model.score(NEW) == pytest.approx(expected[:, -1].detach().numpy(), abs=1e-5)
    assert "taken as log-odds" in read.foreign.warnings[0]


def test_what_is_unclear_names_the_field_that_settles_it(read):
    both = [helper.make_node(op, ["debt_ratio"], [op]) for op in ("Sigmoid", "Tanh")]
    graph = hand_made(both, outputs=("Sigmoid", "Tanh"))
    with pytest.raises(InputError, match="'Sigmoid', 'Tanh'; set output in spec"):
        read(graph)
    assert read(graph, output="Tanh").score(NEW) == pytest.approx(
        np.tanh(NEW["debt_ratio"]), abs=1e-5
    )
    linear = hand_made(
        [helper.make_node("MatMul", ["debt_ratio", "w"], ["y"])], {"w": np.float32([[1]])}
    )
    with pytest.raises(InputError, match="set logits in spec"):
        read(linear)
    assert logit(read(linear, logits=True).score(NEW)) == pytest.approx(NEW["debt_ratio"], abs=1e-5)


@pytest.mark.parametrize(
    "learner", [LinearRegression(), GradientBoostingRegressor(n_estimators=10)]
)
def test_a_regressors_graph(read, learner):
    pipeline = fit_pipeline(learner, "age")
    model = read(pipeline_graph(pipeline), None)
    assert np.median(np.abs(model.predict(NEW) / pipeline.predict(NEW) - 1)) < 1e-6
    if hasattr(learner, "n_estimators"):
        assert summed(model, NEW).to_numpy() == pytest.approx(model.score(NEW), rel=1e-5)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"sigmoid": 0.5},
        {"objective": "cross_entropy"},
        {"objective": "multiclass", "num_class": 2},
        {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5},
        {"boosting": "dart"},
        {"min_data_in_leaf": 1000},
    ],
    ids=str,
)
def test_lightgbm_text_scores_as_lightgbm(read, params):
    booster = fit_lightgbm(**params)
    table = NEW.assign(region=np.resize(["moon", None, "east", "west"], len(NEW)))
    expected = booster.predict(with_categories(table)).reshape(len(table), -1)[:, -1]
    model = read(booster.model_to_string())
    assert model.score(table) == pytest.approx(expected, abs=1e-12)
    assert summed(model, table).to_numpy() == pytest.approx(logit(expected), abs=1e-9)


def test_lightgbm_reasons_are_its_own_shap_values_however_the_file_was_saved(read):
    booster = fit_lightgbm()
    text = "\ufeff" + booster.model_to_string().replace("\n", "\r\n")
    ours = read(text).explain(NEW).filter(like="contribution:").to_numpy()
    assert ours == pytest.approx(
        booster.predict(with_categories(NEW), pred_contrib=True)[:, :-1], abs=1e-9
    )


def test_lightgbm_columns_of_every_kind(read):
    def columns(table):
        kinds = {
            "zip code": table["late_payments"] * 7 + 100,
            "is old": table["age"] > 40,
            "grade": pd.Categorical(
                np.where(table["credit_score"] > 680, "high", "low"), ["low", "high"], True
            ),
            "band": pd.Categorical(table["credit_score"] // 50, range(20)),
        }
        return pd.DataFrame(kinds)

    booster = fit_lightgbm(columns(lending()), categorical=["band"])
    model = read(booster.model_to_string(), table=columns(lending(1)))
    assert model.score(columns(NEW)) == pytest.approx(booster.predict(columns(NEW)), abs=1e-12)

    numbers = ["zip code", "is old"]
    booster = fit_lightgbm(columns(lending())[numbers].to_numpy(float), categorical=[0])
    with pytest.raises(InputError, match="no 'Column_0', 'Column_1'; set features in spec"):
        read(booster.model_to_string(), table=columns(lending(1)))
    model = read(booster.model_to_string(), table=columns(lending(1)), features=numbers)
    expected = booster.predict(columns(NEW)[numbers].to_numpy(float))
    assert model.score(columns(NEW)) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("objective", ["regression", "poisson"])
def test_a_lightgbm_regression(read, objective):
    booster = fit_lightgbm(y=lending()["late_payments"], objective=objective)
    model = read(booster.model_to_string(), None)
    assert model.predict(NEW) == pytest.approx(booster.predict(with_categories(NEW)), rel=1e-12)
    with pytest.raises(InputError, match="leave positive_label out"):
        read(booster.model_to_string())


@pytest.mark.parametrize("params", [{"linear_tree": True}, {"zero_as_missing": True}], ids=str)
def test_lightgbm_trees_that_we_cannot_run_are_refused(read, params):
    with pytest.raises(InputError, match=next(iter(params))):
        read(fit_lightgbm(**params).model_to_string())


def test_our_own_files(read, tmp_path):
    fitted = FAGTBClassifier(n_estimators=10, sensitive_cols=["sex"], n_jobs=1)
    fitted.fit(lending().drop(columns="approved"), APPROVED.astype(int)).save(tmp_path / "own")
    expected = fitted.predict_proba(NEW.drop(columns="approved"))[:, 1]
    assert read((tmp_path / "own").read_bytes()).score(NEW) == pytest.approx(expected, abs=1e-12)

    trained = lending_model()
    with pytest.raises(InputError, match="scores 'yes', so positive_label cannot be 'no'"):
        read(pack_model(trained), NO)
    plain_graph = read(trained.graph)
    assert summed(plain_graph, NEW).to_numpy() == pytest.approx(
        logit(plain_graph.score(NEW)), abs=1e-6
    )
    lying = replace(trained, terms=replace(trained.terms, base_score=3.0))
    with pytest.raises(InputError, match="its graph and its terms give different scores"):
        read(pack_model(lying))


def _external():
    model = hand_made([helper.make_node("Add", ["debt_ratio", "w"], ["y"])], {"w": np.float32([0])})
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "weights.bin")
    return model


def _external_in_a_constant():
    tensor = _external().graph.initializer[0]
    return hand_made([helper.make_node("Constant", [], ["y"], value=tensor)])


def _branch(node):
    return helper.make_graph([node], "branch", [], [helper.make_empty_tensor_value_info("z")])


def _loop_in_a_branch():
    loop = helper.make_node(
        "Loop", ["", ""], ["z"], body=_branch(helper.make_node("Abs", ["yes"], ["z"]))
    )
    choice = helper.make_node(
        "If", ["yes"], ["y"], then_branch=_branch(loop), else_branch=_branch(loop)
    )
    return hand_made([choice], {"yes": True})


def _sized_by_a_row():
    size = helper.make_node("Cast", ["debt_ratio"], ["size"], to=TensorProto.INT64)
    return hand_made([size, helper.make_node("ConstantOfShape", ["size"], ["y"])])


def _in_our_file(graph):
    return pack_model(replace(lending_model(), graph=graph.SerializeToString()))


def _zipped_pickle():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps([]))
    return packed.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pickle.dumps(LogisticRegression()), "is a pickle"),
        (_zipped_pickle, "not a saved model"),
        (lambda: b"", "not a .fagtb file, an ONNX graph or"),
        (lambda: lending().to_csv(), "not a .fagtb file, an ONNX graph or"),
        (lambda: lending_model().graph[:2000], "cut short"),
        (lambda: fit_lightgbm().model_to_string()[:3000], "cut short"),
        (
            lambda: fit_lightgbm().model_to_string().replace("left_child=", "left_child=0 "),
            "damaged",
        ),
        (_external, "external data"),
        (_external_in_a_constant, "external data"),
        (lambda: _in_our_file(_external()), "external data"),
        (
            lambda: hand_made(
                [helper.make_node("Run", ["debt_ratio"], ["y"], domain="x")], domains=["x"]
            ),
            "custom operator 'Run'",
        ),
        (_loop_in_a_branch, "unbounded loop"),
        (_sized_by_a_row, "ConstantOfShape does, so its time and memory have no bound"),
        (
            lambda: hand_made([helper.make_node("Softmax", ["debt_ratio"], ["y"], axis=0)]),
            "with its batch",
        ),
        (
            lambda: hand_made([helper.make_node("ReduceMean", ["debt_ratio"], ["y"])]),
            "any number at once",
        ),
    ],
)
def test_a_bad_file_is_refused_by_its_cause(read, make, message):
    with pytest.raises(InputError, match=message):
        read(make())
