"""What POST /jobs refuses, and what holds for a job that no worker has taken."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fagtb.datasets import make_lending
from tests.support.jobs import lending_job, submit, upload, upload_lending
from tests.support.models import register, unique_name


@pytest.fixture(scope="module")
def awkward_dataset(shared_services):
    table = make_lending(1000, random_state=0)
    table["country"], table["grade"] = "CH", ["a", "b", "c", "a"] * 250
    table["branch"] = [f"b{row % 250}" for row in range(1000)]
    return upload(shared_services("sqlite")[0].client, table)


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"label": "aproved"}, "did you mean 'approved'"),
        ({"sensitive": ["gender"]}, "'gender'"),
        ({"exclude": ["shoe_size"]}, "'shoe_size'"),
        ({"label": "grade", "positive_label": "a"}, "'grade'"),
        ({"label": "country", "positive_label": "CH"}, "'country'"),
        ({"positive_label": "maybe"}, "'maybe'"),
        ({"positive_label": 10**30}, "positive_label"),
        ({"positive_label": None}, "positive_label"),
        ({"sensitive": ["country"]}, "one group"),
        ({"sensitive": ["branch"]}, "limit of 200"),
        ({"sensitive": [{"column": "region", "bins": [1]}]}, "'region'"),
        ({"dataset": "nothing"}, "dataset: there is no dataset"),
        ({"test_dataset": "nothing"}, "test_dataset: there is no dataset"),
        ({"model": "../up"}, "model"),
        ({"algorithm": "magic"}, "algorithm"),
        ({"deploy": "yes"}, "deploy"),
        ({"like": True}, "like"),
        ({"sensitive": [{"column": "age", "bins": [True]}]}, "true"),
        ({"sensitive": [{"column": "region", "merge": {"a": ["x"], "b": ["x"]}}]}, "two groups"),
        ({"sensitve": ["sex"]}, "sensitve"),
        ({"params": {"min_ratio": "high"}}, "min_ratio='high'"),
        ({"params": {"trees": 5}}, "'trees'"),
        ({"params": {"monotone_constraints": {"region": 1}}}, "'region'"),
        ({"params": {"n_estimators": 5001}}, "FAGTB_MAX_ESTIMATORS"),
        ({"params": {"num_leaves": 1025}}, "FAGTB_MAX_LEAVES"),
        ({"params": {"adversary_steps": 201}}, "FAGTB_MAX_ADVERSARY_STEPS"),
        ({"frontier": [0.5 + n / 100 for n in range(13)]}, "FAGTB_MAX_FRONTIER_GOALS"),
        ({"frontier": [0.9, 1.5]}, "1.5"),
        ({"frontier": True, "params": {"constraint": None}}, "a frontier needs a constraint"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_job_is_refused_and_stores_nothing(api, awkward_dataset, fields, cause):
    request = lending_job(awkward_dataset, **fields)

    reply = api.post("/jobs", json=request)

    assert reply.status_code == 422
    assert cause in reply.json()["detail"]
    assert api.get("/jobs", params={"model": request["model"]}).json()["items"] == []
    assert api.get(f"/models/{request['model']}").status_code == 404


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_test_dataset_must_have_the_features(api, awkward_dataset):
    test_dataset = upload(api, make_lending(100, random_state=1).drop(columns="income"))

    reply = api.post("/jobs", json=lending_job(awkward_dataset, test_dataset=test_dataset))

    assert reply.status_code == 422
    assert reply.json()["detail"].startswith("test dataset: column 'income'")


def test_a_job_cannot_change_what_a_model_means(api, platform):
    dataset, trained, external = upload_lending(api), register(platform), unique_name()
    api.put(f"/models/{external}", json={"sensitive": ["sex"]})
    clashes = {
        "definition-changed": [
            {"model": trained, "positive_label": "no"},
            {"model": trained, "label": "sex", "positive_label": "male", "sensitive": ["region"]},
        ],
        "wrong-model-kind": [{"model": external}],
    }

    for kind, requests in clashes.items():
        for fields in requests:
            reply = api.post("/jobs", json=lending_job(dataset, **fields))
            assert (reply.status_code, reply.json()["type"].rpartition(":")[2]) == (409, kind)


def test_waiting_jobs_on_two_replicas(postgres_site):
    replicas = [postgres_site.serve().client for _ in range(2)]
    api = replicas[0]
    dataset, test_dataset = upload_lending(api), upload_lending(api, 200, seed=1)
    by_age = [{"column": "age", "bins": [40]}]
    request = lending_job(dataset, test_dataset=test_dataset, sensitive=by_age)

    def post(replica, body=request):
        return replica.post("/jobs", json=body, headers={"Idempotency-Key": "once"})

    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(post, replicas * 3))
    assert {reply.status_code for reply in replies} == {202}
    [job] = api.get("/jobs").json()["items"]
    assert {reply.json()["id"] for reply in replies} == {job["id"]}
    assert (job["status"], job["progress"], job["waiting_for_worker"]) == ("queued", 0, True)
    assert post(api, request | {"deploy": True}).status_code == 409

    other_bins = api.post("/jobs", json=request | {"sensitive": [{"column": "age", "bins": [30]}]})
    assert other_bins.status_code == 409
    assert "[40.0]" in other_bins.json()["detail"]
    for needed in (dataset, test_dataset):
        refusal = replicas[1].delete(f"/datasets/{needed}")
        assert refusal.status_code == 409
        assert job["id"] in refusal.json()["detail"]
    assert api.delete(f"/jobs/{job['id']}").status_code == 409

    later = submit(api, lending_job(test_dataset, params={"max_depth": 11}))
    assert "FAGTB_MAX_LEAVES" in api.get(f"/jobs/{later}").json()["warnings"][-1]
    for _ in range(2):
        assert replicas[1].post(f"/jobs/{job['id']}/cancel").json()["status"] == "canceled"
    listed = {
        status: [item["id"] for item in api.get("/jobs", params={"status": status}).json()["items"]]
        for status in ("queued", "canceled")
    }
    assert listed == {"queued": [later], "canceled": [job["id"]]}
    assert api.delete(f"/datasets/{dataset}").status_code == 204
    assert post(api).json()["id"] == job["id"]
    assert api.delete(f"/jobs/{job['id']}").status_code == 204
    assert api.get(f"/jobs/{job['id']}").status_code == 404
