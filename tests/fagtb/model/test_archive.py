import io
import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.tree import ExtraTreeRegressor

from fagtb import FAGTBClassifier, InputError
from fagtb.datasets import make_lending
from fagtb.errors import LimitError
from fagtb.model import archive

TABLE = make_lending(600, 0)
X, Y = TABLE.drop(columns="approved"), TABLE.approved


def fit(y=Y, **settings):
    return FAGTBClassifier(sensitive_cols="sex", n_estimators=8, random_state=0, **settings).fit(
        X, y
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.fagtb"
    fit().save(path)
    return path


def rewritten(saved, tmp_path, name, change):
    path = tmp_path / "changed.fagtb"
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "w") as target:
        for member in source.namelist():
            content = source.read(member)
            if member == f"{name}.npy":
                buffer = io.BytesIO()
                np.save(buffer, change(np.load(io.BytesIO(content))))
                content = buffer.getvalue()
            elif member == name:
                content = json.dumps(json.loads(content) | change)
            target.writestr(member, content)
    return path


@pytest.mark.parametrize(
    ("y", "settings"),
    [
        (Y, {"selection_rate": 0.3, "pos_label": "no"}),
        (Y == "yes", {"weak_learner": "cart", "class_weight": {0: 2}}),
        ((Y == "yes").astype("int8"), {"line_search": True, "class_weight": {1: 2}}),
        (np.where(Y == "yes", "007", "7"), {"weak_learner": ExtraTreeRegressor(max_depth=4)}),
    ],
)
@pytest.mark.slow
def test_a_loaded_model_is_the_saved_one(tmp_path, y, settings):
    model = fit(y, **settings)
    model.save(tmp_path / "model")
    loaded = FAGTBClassifier.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert loaded.history_ == model.history_
    assert_array_equal(loaded.feature_names_in_, X.columns)
    assert loaded.to_onnx() == model.to_onnx()
    loaded.fit(X, y)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_one_seed_gives_one_file(saved, tmp_path):
    fit().save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_only_trees_save_and_export(tmp_path):
    model = FAGTBClassifier(None, weak_learner=Ridge(), n_estimators=9).fit(X[["credit_score"]], Y)
    with pytest.raises(InputError, match=r"only trees can be saved.*Ridge"):
        model.save(tmp_path / "model")
    with pytest.raises(InputError, match="only trees can be exported"):
        model.to_onnx()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.json", {"format_version": 3}, "format version 3"),
        ("model.json", {"format": "other"}, "not a saved model"),
        ("model.json", {"features": []}, "do not agree"),
        ("model.json", {"task": {"positive": "yes"}}, "damaged"),
        ("model.json", {"task": {"negative": 0, "positive": 1, "threshold": 7}}, "do not agree"),
        ("left", np.zeros_like, "do not form trees"),
        ("right", lambda nodes: nodes + 10**6, "do not form trees"),
        ("value", lambda values: values * np.nan, "not finite"),
        ("gammas", lambda gammas: gammas[1:], "differ in length"),
        ("feature", lambda features: features - 5, "negative"),
        ("roots", lambda roots: roots + 0.5, "bad or absent array"),
        ("value", lambda values: values.astype(object), "damaged"),
    ],
)
def test_altered_files_are_refused(saved, tmp_path, name, change, message):
    with pytest.raises(InputError, match=message):
        FAGTBClassifier.load(rewritten(saved, tmp_path, name, change))


def test_cut_or_corrupted_files_never_load_as_another_model(saved, tmp_path):
    content, path = saved.read_bytes(), tmp_path / "model"
    expected = FAGTBClassifier.load(saved).predict_proba(X[:5])
    refused = 0
    for position in np.random.default_rng(0).integers(len(content), size=150):
        flipped = content[:position] + bytes([content[position] ^ 0x55]) + content[position + 1 :]
        for damaged in (content[:position], flipped):
            path.write_bytes(damaged)
            try:
                assert_array_equal(FAGTBClassifier.load(path).predict_proba(X[:5]), expected)
            except InputError:
                refused += 1
    assert refused > 250


def test_a_file_that_unpacks_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(LimitError):
        FAGTBClassifier.load(saved)
