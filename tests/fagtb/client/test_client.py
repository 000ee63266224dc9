"""Versions from Python, on a real server with its worker."""

import lightgbm
import pytest

from fagtb import FAGTBClassifier, FagtbWarning, InputError, load_model
from fagtb.client import JobError, ServiceError
from fagtb.datasets import make_lending
from tests.support.jobs import ENDLESS
from tests.support.models import unique_name

pytestmark = pytest.mark.filterwarnings("ignore::fagtb.FagtbWarning")

ROLES = {"label": "approved", "positive_label": "yes", "sensitive": ["sex"]}
TRAIN, HELD_OUT = make_lending(1000, 0), make_lending(500, 1)
INPUTS = ["income", "credit_score", "occupation"]
PLAIN = {"constraint": None, "n_estimators": 10}


def test_a_fitted_model_goes_in_and_comes_out_again(client, tmp_path):
    name, rows = unique_name(), HELD_OUT[INPUTS].astype({"occupation": "category"})
    model = lightgbm.LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1)
    model.fit(TRAIN[INPUTS].astype({"occupation": "category"}), TRAIN["approved"])
    HELD_OUT.to_csv(tmp_path / "held out.csv", sep=";", index=False)
    data = client.upload(tmp_path / "held out.csv")

    first = client.push(name, model, data, **ROLES)
    answers = client.predict(name, rows, explain=True)
    assert answers["score"].to_numpy() == pytest.approx(model.predict_proba(rows)[:, 1], abs=1e-9)
    shares = answers.filter(like="contribution:").to_numpy()
    assert shares == pytest.approx(model.predict(rows, pred_contrib=True)[:, :-1], abs=1e-9)
    assert first.card.to_frame()["sex"].tolist() == ["female", "male"]

    strict = client.new_cut_off(name, first.version, threshold=0.8)
    pulled = client.pull(name, strict.version, path=tmp_path / "strict.fagtb")
    assert ((pulled.predict(rows) == "yes") == (answers["score"] >= 0.8)).all()
    assert load_model(tmp_path / "strict.fagtb").card["threshold"] == 0.8
    assert client.push(name, pulled, data.id, **ROLES).card["threshold"] == 0.8

    compared = client.compare(name, [1, 3], data).to_frame().set_index("version")
    assert compared.loc[3, "selection_rate"] < compared.loc[1, "selection_rate"]
    assert client.versions(name).to_frame()["version"].tolist() == [1, 2, 3]
    assert client.card(name)["version"] == 1

    with pytest.raises(InputError, match="as `sample`"):
        client.push(name, model, data.id, **ROLES)


def test_a_live_model_is_replaced_only_when_asked(client):
    name, data = unique_name(), client.upload(TRAIN)
    # Both are submitted while nothing is live.
    jobs = [client.train(name, data, params=PLAIN, wait=False, **ROLES) for _ in range(2)]
    assert jobs[0].wait().deployed
    with pytest.warns(FagtbWarning, match="version 2 is not live"):
        assert not jobs[1].wait().deployed

    assert client.deploy(name, shadow=2)["live"] == 1
    client.deploy(name, live=2, dry_run=True)
    assert client.deployment(name)["live"] == 1

    ours = FAGTBClassifier(**PLAIN, n_jobs=1).fit(TRAIN[INPUTS], TRAIN["approved"])
    assert client.push(name, ours, HELD_OUT, deploy="unless_missed", **ROLES).deployed
    assert client.predict(name, HELD_OUT[INPUTS])["version"].eq(3).all()


def test_a_failed_job_raises_its_message(client, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(b"\x80\x04 not a model")
    with pytest.raises(JobError, match="the file is a pickle") as caught:
        client.push(name := unique_name(), path, HELD_OUT, **ROLES)
    assert caught.value.job.status == "failed"
    with pytest.raises(ServiceError, match=name):
        client.versions(name)


def test_a_job_can_be_left_found_again_and_canceled(client):
    job = client.train(unique_name(), TRAIN, params=ENDLESS, wait=False, **ROLES)
    try:
        with pytest.raises(TimeoutError, match=job.id):
            job.wait(timeout=0)
    finally:
        client.job(job.id).cancel()
    with pytest.raises(JobError, match="canceled"):
        job.wait()


def test_a_monitor_can_be_changed_and_removed(client, live_model):
    monitor = client.add_monitor(live_model, by="sex", where={"sex": ["female", "male"]})
    assert monitor["where"] == ["sex:female", "sex:male"]
    assert client.update_monitor(monitor.id, threshold=0.9).threshold == 0.9
    assert monitor.id in repr(client.monitors(live_model))
    assert client.alerts(live_model) == []
    client.delete_monitor(monitor.id)
    assert client.monitors(live_model) == []
