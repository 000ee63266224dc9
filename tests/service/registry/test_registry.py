from dataclasses import replace

import pytest
from sqlalchemy import func, select

from service.log.tables import predictions
from service.platform.exceptions import Conflict
from tests.support.models import lending_model, lending_records, register, unique_name
from tests.support.stored_log import logged_rows

DECLARED = {
    "positive_label": 1,
    "negative_labels": [0],
    "sensitive": ["race", {"column": "age", "bins": [25, 60]}],
}


def test_versions_count_from_one_and_are_paged(api, platform):
    name = register(platform, *[lending_model()] * 3)

    first = api.get(f"/models/{name}/versions", params={"limit": 2}).json()
    rest = api.get(f"/models/{name}/versions", params={"cursor": first["next_cursor"]}).json()

    assert [version["version"] for version in first["items"] + rest["items"]] == [1, 2, 3]
    assert rest["next_cursor"] is None
    assert rest["items"][0] == api.get(f"/models/{name}/versions/3").json()
    assert rest["items"][0]["evaluation"] == lending_model().card["evaluation"]
    assert api.get(f"/models/{name}").json()["versions"] == [1, 2, 3]
    assert api.get(f"/models/{name}/versions", params={"cursor": "WyJhIl0"}).status_code == 422


def test_a_version_with_other_labels_cannot_join_a_model(platform):
    name, trained = register(platform), lending_model()
    swapped = trained.card | {"positive_label": "no", "negative_label": "yes"}
    with pytest.raises(Conflict, match="labels"):
        register(platform, replace(trained, card=swapped), name=name)


def test_a_declared_model_may_gain_columns_but_keeps_its_labels_and_bins(api, platform):
    path = f"/models/{unique_name()}"
    assert api.put(path, json=DECLARED).status_code == 201
    assert api.put(path, json=DECLARED).status_code == 200
    assert api.put(path, json=DECLARED | {"sensitive": ["sex"]}).json()["sensitive"] == [
        *DECLARED["sensitive"],
        "sex",
    ]
    assert api.put(path, json=DECLARED | {"positive_label": 2}).status_code == 409
    rebinned = {"sensitive": [{"column": "age", "bins": [30]}]}
    assert api.put(path, json=DECLARED | rebinned).status_code == 409
    assert api.put(f"/models/{register(platform)}", json=DECLARED).status_code == 409


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sensitive": ["Score"]}, "Score"),
        ({"sensitive": ["Promoted"], "columns": {"decision": "Promoted"}}, "Promoted"),
        ({"sensitive": [{"column": "age", "bins": [60, 25]}]}, "rising"),
        ({"negative_labels": ["1"]}, "also the positive label"),
        ({"negative_labels": []}, "give both"),
        ({"sensitve": ["sex"]}, "sensitve"),
    ],
)
def test_an_ambiguous_declaration_is_refused(api, change, cause):
    path = f"/models/{unique_name()}"
    response = api.put(path, json=DECLARED | change)
    assert response.status_code == 422
    assert cause in response.json()["detail"]
    assert api.get(path).status_code == 404


def test_deleting_a_model_removes_its_log_and_files_and_frees_its_name(api, platform):
    files_before = set(platform.blobs.keys("models"))
    name = register(platform)
    files = set(platform.blobs.keys("models")) - files_before
    body = {"records": lending_records(2500)}
    api.post(f"/models/{name}/predict", json=body)
    model_id = logged_rows(platform, name)[0].model_id

    assert api.delete(f"/models/{name}").status_code == 204

    assert api.post(f"/models/{name}/predict", json=body).status_code == 404
    with platform.database.read() as connection:
        assert not connection.scalar(select(func.count()).where(predictions.c.model_id == model_id))
    assert files
    assert files.isdisjoint(platform.blobs.keys("models"))
    register(platform, name=name)
    assert api.post(f"/models/{name}/predict", json=body).status_code == 200
    assert len(logged_rows(platform, name)) == 2500
