import json
import zipfile

import fairlearn.metrics
import numpy as np
import onnx
import pytest
from scipy.special import logit

from fagtb import InputError
from fagtb.datasets import make_grouped, make_lending
from fagtb.explain.explainer import Explainer
from fagtb.groups import encode_groups
from fagtb.linear import design
from fagtb.model.archive import read_model, write_model
from fagtb.model.encoder import Encoder
from fagtb.scoring.session import OnnxSession
from fagtb.training import importance
from fagtb.training.evaluation import Judged
from fagtb.training.pipeline import train_model
from fagtb.training.rows import split_rows
from fagtb.training.spec import TrainingSpec, Valuation, settings_like
from fagtb.training.targets import Targets

JOB = {"label": "approved", "positive_label": "yes", "sensitive": ["sex"]}
SMALL = {"n_estimators": 30, "learning_rate": 0.2, "n_jobs": 1}
PLAIN = {**SMALL, "constraint": None}
ALGORITHMS = ["fagtb", "demographic_parity_linear", "equal_opportunity_linear"]
TABLE, TEST = make_lending(3000, random_state=0), make_lending(4000, random_state=1)


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def train(table=TABLE, test=None, *, progress=None, plain_baseline=False, **job):
        table.to_parquet(folder / "table")
        if test is not None:
            test.to_parquet(folder / "test")
        return train_model(
            folder / "table",
            TrainingSpec(**JOB | job),
            test_path=None if test is None else folder / "test",
            progress=progress,
            plain_baseline=plain_baseline,
        )

    return train


@pytest.fixture(scope="module", params=ALGORITHMS)
def model(request, train):
    params = SMALL if request.param == "fagtb" else {}
    return train(test=TEST, algorithm=request.param, params=params, plain_baseline=True)


def inputs(model, table):
    return Encoder(model.features).columns(table)


def explanations(model, table, scores):
    encoder = Encoder(model.features)
    explainer = Explainer(model.terms, encoder.names, model.reference)
    return explainer.explain(encoder.matrix(table), scores < 0.5, encoder.columns(table))


def scores_of(model, table):
    return OnnxSession(model.graph, model.features).scores(inputs(model, table))


@pytest.mark.slow
def test_the_evaluation_is_what_fairlearn_finds_from_the_graphs_decisions(model):
    pair = TEST["approved"] == "yes", scores_of(model, TEST) >= model.card["threshold"]
    evaluation = model.card["evaluation"]
    metrics = {name: figure["value"] for name, figure in evaluation["metrics"].items()}
    assert (evaluation["rows"], evaluation["positive_label"]) == (4000, "yes")
    assert metrics["accuracy"] == pytest.approx(np.mean(pair[0] == pair[1]))
    assert metrics["p_rule"] == pytest.approx(
        fairlearn.metrics.demographic_parity_ratio(*pair, sensitive_features=TEST["sex"])
    )


def test_fairness_is_bought_with_a_little_accuracy(model):
    cost = model.card["fairness_cost"]
    if model.card["algorithm"] == "equal_opportunity_linear":
        assert cost["fair"]["fnr_difference"] < 0.05 < cost["plain"]["fnr_difference"]
    else:
        assert cost["plain"]["p_rule"] < 0.8
        assert cost["fair"]["p_rule"] > 0.85
    assert -0.05 < cost["difference"]["accuracy"] < 0


def test_the_card_describes_the_model(model):
    card = model.card
    assert json.loads(json.dumps(card, allow_nan=False)) == card
    assert card["proxies"][0]["column"] == "occupation"
    assert card["importance"][0]["column"] == "credit_score"
    assert {entry["column"]: entry for entry in card["importance"]}["region"]["importance"] < 0.005
    histograms = {g["group"]["sex"]: sum(g["score_histogram"]) for g in card["reference"]["groups"]}
    assert histograms == TEST["sex"].value_counts().to_dict()
    assert TrainingSpec(**card["settings"]).params["random_state"] == 0


def test_every_algorithm_has_the_same_interface(model):
    graph = onnx.load_from_string(model.graph)
    onnx.checker.check_model(graph, full_check=True)
    assert [given.name for given in graph.graph.input] == [*TABLE.columns.drop(["sex", "approved"])]
    assert [output.name for output in graph.graph.output] == ["score"]
    assert {entry.key: entry.value for entry in graph.metadata_props}["negative_label"] == '"no"'


def test_a_rows_score_does_not_depend_on_its_batch(model):
    scorer, columns = OnnxSession(model.graph, model.features), inputs(model, TEST)
    together = scorer.scores(columns)
    for size in range(1, 41):
        rows = slice(50 * size, 51 * size)
        assert scorer.scores([c[rows] for c in columns]).tolist() == together[rows].tolist()


def test_contributions_sum_to_the_served_score_and_give_the_obvious_reason(model):
    rows = TEST[:60].assign(region=["", "unseen", "north"] * 20)
    rows.loc[:19, "credit_score"] = 400
    rows.loc[40:, ["income", "years_employed"]] = np.nan
    scores = scores_of(model, rows)
    explained = explanations(model, rows, scores)
    totals = [each["base_value"] + sum(each["contributions"].values()) for each in explained]
    np.testing.assert_allclose(totals, logit(scores), atol=1e-9)
    assert [bool(each["reasons"]) for each in explained] == (scores < 0.5).tolist()
    firsts = [each["reasons"][0] for each in explained[:20] if each["reasons"]]
    assert np.mean([reason["feature"] == "credit_score" for reason in firsts]) > 0.7
    means = model.card["explanation_reference"]["mean_contributions"]
    assert firsts[0]["reference"] == means[firsts[0]["feature"]]


def test_a_model_survives_its_file(model, tmp_path):
    write_model(tmp_path / "model", model)
    loaded = read_model(tmp_path / "model")
    assert (loaded.card, loaded.graph, loaded.task) == (model.card, model.graph, model.task)
    rows = TEST[:20]
    assert explanations(loaded, rows, np.zeros(20)) == explanations(model, rows, np.zeros(20))


def test_other_files_are_refused(tmp_path):
    (tmp_path / "text").write_text("sex,age")
    with pytest.raises(InputError, match="is not a saved model"):
        read_model(tmp_path / "text")
    with zipfile.ZipFile(tmp_path / "later", "w") as archive:
        archive.writestr("format.json", '{"version": 2}')
    with pytest.raises(InputError, match="format version 2"):
        read_model(tmp_path / "later")


def test_evaluation_rows_are_not_trained_on(train):
    noise = TABLE[:1500].assign(approved=np.random.default_rng(0).choice(["yes", "no"], 1500))
    memorising = PLAIN | {"num_leaves": 200, "min_samples_leaf": 1, "learning_rate": 1}
    model = train(noise, params=memorising)
    assert np.mean((scores_of(model, noise) >= 0.5) == (noise["approved"] == "yes")) > 0.8
    assert model.card["evaluation"]["metrics"]["accuracy"]["value"] < 0.6
    assert (model.card["training_rows"], model.card["evaluation"]["rows"]) == (1200, 300)


@pytest.mark.slow
def test_one_job_gives_one_model_and_its_baseline_is_the_plain_jobs_model(train):
    fractions = []
    fair = train(params=SMALL, plain_baseline=True, progress=fractions.append)
    assert train(params=SMALL).graph == fair.graph
    assert fair.card["fairness_cost"]["plain"] == train(params=PLAIN).card["fairness_cost"]["fair"]
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)


def test_a_missed_goal_is_reported_with_both_figures(train):
    card = train(test=make_lending(2000, random_state=1, drift=1), params=SMALL).card
    evaluation = card["evaluation"]
    assert (evaluation["goal_met"], evaluation["goal_verdict"]) == (False, "breach")
    assert "at least 0.9" in card["warnings"][0]
    assert f"{evaluation['metrics']['p_rule']['value']:.3f}" in card["warnings"][0]


@pytest.mark.parametrize("algorithm", ALGORITHMS[:2])
def test_an_exception_from_progress_stops_training(train, algorithm):
    def cancel(fraction):
        if fraction > 0.1:
            raise KeyboardInterrupt(fraction)

    with pytest.raises(KeyboardInterrupt) as stopped:
        train(algorithm=algorithm, params=PLAIN if algorithm == "fagtb" else {}, progress=cancel)
    assert stopped.value.args[0] < 0.5


@pytest.mark.parametrize("algorithm", ALGORITHMS[:2])
@pytest.mark.slow
def test_awkward_columns_train_and_serve(train, algorithm):
    table = TABLE[:800].rename(columns={"income": "a:b", "debt_ratio": "score", "region": "x0"})
    table = table.assign(
        approved=(table["approved"] == "yes") * 1,
        owner=(table["age"] > 40).astype("boolean").mask(table["age"] > 60),
        late_payments=table["late_payments"].astype("Int64").mask(table["age"] < 25),
        probabilities=1e300 * (table["age"] % 3),
        empty=None,
        ref=[f"R{row}" for row in range(800)],
    )
    model = train(
        table,
        positive_label=0,
        sensitive=["sex", {"column": "age", "bins": [40]}],
        categorical=["late_payments"],
        algorithm=algorithm,
        params=SMALL if algorithm == "fagtb" else {},
    )
    features = {feature.name: feature for feature in model.features}
    assert not {"age", "ref"} & set(features)
    assert features["late_payments"].categories[:2] == ("0", "1")
    assert (model.card["positive_label"], model.card["negative_label"]) == (0, 1)
    assert model.card["evaluation"]["groups"][0]["group"] == {"sex": "female", "age": "<40"}
    assert np.mean((scores_of(model, table) >= 0.5) == (table["approved"] == 0)) > 0.7


def test_a_linear_model_keeps_only_the_commonest_of_many_categories(train, monkeypatch):
    monkeypatch.setattr(design, "_MOST_INDICATORS", 40)
    table = make_grouped(2000, random_state=0, n_categories=60)[
        ["group", "district", "skill_0", "label"]
    ]
    job = {"label": "label", "positive_label": 1, "sensitive": "group"}
    model = train(table, **job, algorithm="demographic_parity_linear", params={"penalty": "l2"})
    probe = table.drop_duplicates("district").assign(skill_0=0.0)
    scores = scores_of(model, probe)
    assert (len(scores), len(set(scores))) == (60, 41)
    explained = explanations(model, probe, scores)
    totals = [each["base_value"] + sum(each["contributions"].values()) for each in explained]
    np.testing.assert_allclose(totals, logit(scores), atol=1e-9)


@pytest.mark.slow
def test_weights_and_constraints_reach_the_model(train):
    favouring = np.where(TABLE["approved"] == "yes", 6, 1)
    plain = scores_of(train(params=PLAIN), TEST).mean()
    weighted = train(TABLE.assign(w=favouring), params=PLAIN, sample_weight="w")
    assert "w" not in [feature.name for feature in weighted.features]
    assert scores_of(weighted, TEST).mean() > plain + 0.15
    assert scores_of(train(params=PLAIN | {"class_weight": {"no": 6}}), TEST).mean() < plain - 0.15

    contrary = train(params=PLAIN | {"monotone_constraints": {"Income": -1}, "selection_rate": 0.2})
    scores = scores_of(contrary, TEST)
    assert (scores_of(contrary, TEST.assign(income=TEST["income"] * 2)) <= scores).all()
    assert np.mean(scores >= contrary.card["threshold"]) == pytest.approx(0.2, abs=0.03)


def test_the_trainers_warnings_and_the_test_datasets_reach_the_card(train):
    table = TABLE[:600].copy()
    table.loc[table.index[table["approved"] == "no"][:60], "sex"] = "other"
    params = SMALL | {"constraint": "equalized_odds"}
    warnings = train(table, TEST.assign(region="abroad"), params=params).card["warnings"]
    assert any("sex=other" in warning and "no positive" in warning for warning in warnings)
    assert any(warning.startswith("test dataset: 'region'") for warning in warnings)


def test_text_that_only_the_evaluation_rows_have_counts_as_missing(train):
    table = TABLE[:300].assign(note=np.array([None] * 300), approved="yes")
    table.loc[:149, "approved"] = "no"
    targets = Targets(
        (table["approved"] == "yes").to_numpy(np.int8), encode_groups(table["sex"]), None
    )
    table.loc[split_rows(targets, seed=0)[1][0], "note"] = "urgent"
    model = train(table, params=PLAIN)
    assert model.features[-1].categories == ()
    assert model.card["evaluation"]["rows"] == 60


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.slow
def test_the_smallest_table_trains(train, algorithm):
    table = TABLE[:10].assign(approved=["yes", "no"] * 5, sex=np.repeat(["f", "m"], 5))
    card = train(table, algorithm=algorithm, params={"n_jobs": 1}, plain_baseline=True).card
    assert json.loads(json.dumps(card, allow_nan=False))["evaluation"]["rows"] == 2


def test_skipping_unlabeled_rows_gives_the_model_of_the_table_without_them(train):
    table, test = TABLE[:900].copy(), TEST[:300].copy()
    table.loc[::9, "approved"], table.loc[1, "approved"], test.loc[:9, "approved"] = None, " ", None
    with pytest.raises(InputError, match=r"data row 1; .* skip_unlabeled"):
        train(table, params=PLAIN)

    skipped = train(table, test, params=PLAIN, skip_unlabeled=True)

    clean = train(
        table.drop(1).dropna(subset="approved", ignore_index=True), test[10:], params=PLAIN
    )
    assert (skipped.graph, skipped.card["evaluation"]) == (clean.graph, clean.card["evaluation"])
    assert skipped.card["unlabeled_rows"] == 101
    assert "test dataset: 10 rows have no label and were left out" in skipped.card["warnings"]


@pytest.mark.slow
def test_small_groups_are_named_as_unchecked_until_they_are_merged(train):
    table, test = TABLE.copy(), TEST.copy()
    table.loc[:19, "sex"], table.loc[20:29, "sex"], test.loc[:3, "sex"] = "x", "y", "X"
    linear = {"algorithm": ALGORITHMS[1], "params": {}}
    apart = train(table, test, params=SMALL).card["evaluation"]
    assert apart["unchecked_groups"] == [{"sex": "X"}, {"sex": "y"}]
    assert apart["goal_status"] != "confirmed"
    judged = apart["goal_figures"]["p_rule"]["value"]
    assert judged > apart["metrics"]["p_rule"]["value"]
    assert f"the p-rule is {judged:.3f}" in apart["goal_summary"]

    rule = {"column": "sex", "merge": {"female": ["x", "Y", "z"]}}
    card = train(table, test, sensitive=[rule], **linear).card
    assert [entry["group"]["sex"] for entry in card["evaluation"]["groups"]] == ["female", "male"]
    assert (card["sensitive"], card["warnings"]) == ([rule], ["merge: no row of 'sex' has 'z'"])


@pytest.mark.parametrize(
    ("stated", "changed"),
    [
        ({"params": {"min_ratio": 0.95}}, {"params": {"min_ratio": 0.95, "threshold": 0.3}}),
        (
            {"params": {"selection_rate": 0.2}},
            {"params": {"min_ratio": 0.8, "selection_rate": 0.2}},
        ),
        ({"params": {"constraint": None}}, {"params": {"constraint": None, "threshold": 0.3}}),
        ({"algorithm": ALGORITHMS[1]}, {"algorithm": ALGORITHMS[1], "params": {}}),
        ({"exclude": ["Age"]}, {"exclude": ["Age"], "features": ["income"]}),
    ],
)
def test_like_keeps_what_is_neither_stated_nor_contradicted(stated, changed):
    earlier = JOB | {"features": ["age", "income"], "params": {"min_ratio": 0.8, "threshold": 0.3}}
    settings = earlier | {"params": TrainingSpec(**earlier).checked_params()}
    assert TrainingSpec(**settings_like(settings, stated)) == TrainingSpec(**earlier | changed)


def test_importance_is_the_same_from_the_terms_as_from_the_graph(model, monkeypatch):
    rows, encoder = TEST[:250], Encoder(model.features)
    score, outcomes = OnnxSession(model.graph, model.features).scores, rows["approved"] == "yes"
    targets = Targets(outcomes.to_numpy(np.int8), encode_groups(rows["sex"]), None)
    judged = Judged(score(encoder.columns(rows)), model.task, targets, Valuation())
    arguments = score, model.terms, encoder, encoder.columns(rows), judged
    by_graph = importance.permutation_importance(*arguments)
    monkeypatch.setattr(importance, "_MOST_INPUTS_BY_GRAPH", 0)
    assert importance.permutation_importance(*arguments) == by_graph
    assert by_graph[0]["changed_decisions"] > 0.1
