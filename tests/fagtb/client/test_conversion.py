"""Converted models against their sources, on rows that the conversion's own check never saw."""

import sys

import lightgbm
import numpy as np
import onnx
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, linear_model, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from fagtb import DemographicParityClassifier, FAGTBClassifier, FagtbWarning, InputError
from fagtb.client.conversion.files import convert
from fagtb.datasets import make_lending
from fagtb.importing.options import ImportOptions
from fagtb.importing.reading import read_foreign
from fagtb.scoring.scorer import Model
from fagtb.values import Labels

NUMBERS = ["income", "years employed", "credit_score", "debt_ratio"]
CODES = ["occupation", "region", "branch", "owner"]
YES = {"positive_label": "yes"}
BOOSTER = {"n_estimators": 15, "n_jobs": 1}


def applications(rows, seed):
    table = make_lending(rows, seed).rename(columns={"years_employed": "years employed"})
    rng = np.random.default_rng(seed)
    return table.assign(
        occupation=table["occupation"].mask(rng.random(rows) < 0.1),
        region=" " + table["region"],
        branch=np.where(rng.random(rows) < 0.1, np.nan, rng.choice([3, 7, 40], rows)),
        owner=table["age"] > 40,
    ).astype({"occupation": "category"})


TRAIN, CHECKED = applications(600, 0), applications(200, 1)
FRESH = applications(1500, 2).replace({"branch": {7: 8}})
FRESH["occupation"] = FRESH["occupation"].cat.rename_categories({"care": "pilot"})
X, Y = TRAIN.drop(columns="approved"), TRAIN["approved"]


def prepared(*steps, encoder=None, **options):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler())
    encoder = encoder or preprocessing.OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((numbers, NUMBERS), (encoder, CODES), **options)
    return make_pipeline(columns, *steps)


def with_gaps(model, **options):
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer(("passthrough", NUMBERS), (encoder, CODES), **options)
    return make_pipeline(columns, model)


def untouched(model):
    columns = make_column_transformer(("passthrough", [*NUMBERS, "occupation", "owner"]))
    return make_pipeline(columns.set_output(transform="pandas"), model)


def served(model, tmp_path, fields=YES, rows=CHECKED):
    path, spec = convert(model, rows, fields, tmp_path)
    options = ImportOptions(**{k: v for k, v in spec.items() if k in ImportOptions.model_fields})
    labels = Labels(spec["positive_label"], ["other"]) if "positive_label" in spec else None
    return Model(read_foreign(path, options, rows, labels).model), spec


def logistic():
    return linear_model.LogisticRegression()


def imputed_text():
    encoder = preprocessing.OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=4, drop="first"
    )
    texts = make_pipeline(SimpleImputer(strategy="most_frequent"), encoder)
    logs = preprocessing.FunctionTransformer(np.log1p)
    chosen = make_column_selector("occupation|region")
    columns = make_column_transformer(
        (texts, chosen), (logs, ["income"]), ("passthrough", ["owner"])
    )
    return make_pipeline(columns, logistic())


ORDINAL = {"handle_unknown": "use_encoded_value", "unknown_value": -1, "encoded_missing_value": -2}
CLASSIFIERS = {
    "logistic": lambda: prepared(logistic()),
    "imputed text": imputed_text,
    "target codes": lambda: prepared(logistic(), encoder=preprocessing.TargetEncoder()),
    "search": lambda: GridSearchCV(prepared(SelectKBest(), logistic()), {"selectkbest__k": [6]}),
    "calibrated margins": lambda: prepared(CalibratedClassifierCV(LinearSVC(), cv=2)),
    "calibrated pipeline": lambda: CalibratedClassifierCV(prepared(logistic()), cv=2),
    "isotonic lightgbm": lambda: prepared(
        CalibratedClassifierCV(
            lightgbm.LGBMClassifier(**BOOSTER, verbose=-1), method="isotonic", cv=2
        )
    ),
    "boosting": lambda: prepared(
        ensemble.GradientBoostingClassifier(n_estimators=15),
        encoder=preprocessing.OrdinalEncoder(**ORDINAL),
    ),
    "forest with gaps": lambda: with_gaps(ensemble.RandomForestClassifier(6), sparse_threshold=0),
    "histograms": lambda: with_gaps(
        ensemble.HistGradientBoostingClassifier(max_iter=15), sparse_threshold=0
    ),
    "lightgbm on categories": lambda: untouched(lightgbm.LGBMClassifier(**BOOSTER, verbose=-1)),
    "ours": lambda: untouched(FAGTBClassifier(constraint=None, threshold=0.6, **BOOSTER)),
    "lightgbm": lambda: prepared(lightgbm.LGBMClassifier(**BOOSTER, verbose=-1)),
}


@pytest.mark.filterwarnings("ignore:Found unknown categories", "ignore::fagtb.FagtbWarning")
class TestScores:
    @pytest.mark.parametrize("name", CLASSIFIERS)
    def test_a_pipeline_keeps_its_scores_and_decisions(self, name, tmp_path):
        model = CLASSIFIERS[name]().fit(X, Y)
        ours, spec = served(model, tmp_path)
        scores = ours.score(FRESH)
        assert scores == pytest.approx(model.predict_proba(FRESH)[:, 1], abs=1e-6)
        assert ((scores >= spec["threshold"]) == (model.predict(FRESH) == "yes")).all()

    @pytest.mark.parametrize("sparse_threshold", [0, 1])
    def test_xgboost_reads_zeros_as_it_did_in_the_fit(self, sparse_threshold, tmp_path):
        model = with_gaps(xgboost.XGBClassifier(**BOOSTER), sparse_threshold=sparse_threshold)
        model.fit(X, Y == "yes")
        scores = served(model, tmp_path)[0].score(FRESH)
        assert scores == pytest.approx(model.predict_proba(FRESH)[:, 1], abs=1e-6)

    @pytest.mark.parametrize(
        "regressor",
        [
            linear_model.Ridge(),
            ensemble.ExtraTreesRegressor(3),
            ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=10),
            lightgbm.LGBMRegressor(objective="poisson", **BOOSTER, verbose=-1),
            xgboost.XGBRegressor(objective="reg:tweedie", **BOOSTER),
        ],
        ids=lambda regressor: type(regressor).__name__,
    )
    def test_a_regressor_keeps_its_predictions(self, regressor, tmp_path):
        model = prepared(regressor, sparse_threshold=0).fit(X, X["loan_amount"])
        scores = served(model, tmp_path, {})[0].score(FRESH)
        assert scores == pytest.approx(model.predict(FRESH), rel=1e-5)

    @pytest.mark.parametrize(
        "model",
        [
            lightgbm.LGBMClassifier(**BOOSTER, verbose=-1, min_data_per_group=5),
            ensemble.HistGradientBoostingClassifier(max_iter=15),
        ],
        ids=lambda model: type(model).__name__,
    )
    @pytest.mark.parametrize("positive", ["yes", "no"])
    def test_categorical_columns_and_either_class(self, model, positive, tmp_path):
        def inputs(table):
            return table[[*NUMBERS, "occupation"]].astype({"occupation": "category"})

        model.fit(inputs(X), Y)
        scores = served(model, tmp_path, {"positive_label": positive})[0].score(FRESH)
        expected = model.predict_proba(inputs(FRESH))[:, int(positive == "yes")]
        assert scores == pytest.approx(expected, abs=1e-9)

    def test_a_model_without_names_needs_features(self, tmp_path):
        names = ["debt_ratio", "credit_score"]
        booster = lightgbm.train({"objective": "binary", "verbose": -1}, matrix(names), 5)
        for model in (booster, logistic().fit(X[names].to_numpy(), Y)):
            with pytest.raises(InputError, match="set features to the model's 2 columns"):
                convert(model, CHECKED, YES, tmp_path)
            scores = served(model, tmp_path, YES | {"features": names})[0].score(FRESH)
            own = getattr(model, "predict_proba", model.predict)(FRESH[names].to_numpy())
            assert scores == pytest.approx(own.reshape(len(FRESH), -1)[:, -1], abs=1e-9)


def matrix(names):
    return lightgbm.Dataset(X[names].to_numpy(), Y == "yes")


def test_columns_that_the_model_drops_are_no_inputs(tmp_path):
    def inputs(model, rows):
        path, _ = convert(model, rows, YES, tmp_path)
        return {each.name for each in onnx.load(path).graph.input}

    assert inputs(prepared(logistic()).fit(X, Y), CHECKED) == {*NUMBERS, *CODES}
    rows = TRAIN[["debt_ratio", "age"]].assign(female=(TRAIN["sex"] == "female") * 1.0)
    fair = DemographicParityClassifier(0.05, sensitive_cols=["female"]).fit(rows, Y)
    assert inputs(fair, rows) == {"debt_ratio", "age"}


@pytest.mark.parametrize(("positive", "threshold"), [("yes", 0.7), ("no", 0.3)])
def test_the_models_own_cut_off_is_kept(positive, threshold, tmp_path):
    model = FixedThresholdClassifier(prepared(logistic()), threshold=0.7).fit(X, Y)
    _, spec = convert(model, CHECKED, {"positive_label": positive}, tmp_path)
    assert spec["threshold"] == pytest.approx(threshold)


def test_decisions_that_no_cut_off_gives_are_named(tmp_path):
    model = prepared(logistic()).fit(X, Y)
    model.predict = lambda rows: np.full(len(rows), "yes")
    with pytest.warns(FagtbWarning, match="decisions differ from the model's own"):
        convert(model, CHECKED, YES, tmp_path)


@pytest.mark.parametrize("dtype", ["category", "str"])
@pytest.mark.parametrize("kind", ["lightgbm", "pipeline"])
def test_another_spelling_of_a_category_is_named_and_not_refused(kind, dtype, tmp_path):
    if kind == "lightgbm":
        model = lightgbm.LGBMClassifier(**BOOSTER, verbose=-1).fit(X[["occupation", "age"]], Y)
    else:
        model = prepared(logistic()).fit(X, Y)
    rows = CHECKED.astype({"occupation": "str"})
    rows.loc[:2, "occupation"] = "Engineering"
    with pytest.warns(FagtbWarning, match="'Engineering' as 'engineering'.* 3 of 200 rows"):
        convert(model, rows.astype({"occupation": dtype}), YES, tmp_path)


def test_other_scores_are_refused(tmp_path):
    class Adjusted(ensemble.RandomForestClassifier):
        def predict_proba(self, X):
            return super().predict_proba(X) + np.outer(np.arange(len(X)) == 17, [-2e-5, 2e-5])

    model = prepared(Adjusted(2)).fit(X, Y)
    with pytest.raises(InputError, match=r"other scores on 1 of 200 rows.* At index 17 "):
        convert(model, CHECKED, YES, tmp_path)


@pytest.mark.parametrize(
    ("make", "fields", "message"),
    [
        (lambda: {"weights": 1}, YES, "expected a file's path"),
        (logistic, YES, "is not fitted"),
        (lambda: prepared(LinearSVC()).fit(X, Y), YES, "has no predict_proba"),
        (lambda: prepared(logistic()).fit(X, X["region"]), YES, "must have two classes"),
        (lambda: prepared(logistic()).fit(X, Y), {}, "positive_label is needed"),
        (lambda: prepared(logistic()).fit(X, Y), {"positive_label": "ok"}, "set positive_class"),
        (lambda: prepared(linear_model.Ridge()).fit(X, X["age"]), YES, "leave positive_label out"),
        (lambda: logistic().fit(pd.DataFrame({"ages": X["age"]}), Y), YES, "did you mean 'age'"),
        (
            lambda: prepared(preprocessing.FunctionTransformer(abs), logistic()).fit(X, Y),
            YES,
            "FunctionTransformer cannot be converted",
        ),
        (
            lambda: prepared(preprocessing.SplineTransformer(), logistic()).fit(X, Y),
            YES,
            "SplineTransformer cannot be converted",
        ),
        (
            lambda: prepared(logistic()).fit(X.astype({"branch": str}), Y),
            YES,
            "'branch' as .* the rows hold numbers|cannot score the rows",
        ),
    ],
)
def test_a_refusal_names_its_cause(make, fields, message, tmp_path):
    with pytest.raises(InputError, match=message):
        convert(make(), CHECKED, fields, tmp_path)


def test_xgboost_without_onnxmltools_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxmltools", None)
    model = xgboost.XGBClassifier(**BOOSTER).fit(X[NUMBERS], Y == "yes")
    with pytest.raises(InputError, match="pip install onnxmltools"):
        convert(model, CHECKED, YES, tmp_path)
