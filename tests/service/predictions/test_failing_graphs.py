import asyncio
from dataclasses import replace

import pytest

from fagtb.errors import GraphError
from fagtb.model.terms import Opaque
from service.platform.revision import read_revision
from service.predictions.predictor import Call, Predictor
from tests.support.log import logged, send
from tests.support.models import lending_model, lending_records, register
from tests.support.variants import brittle_model

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])

GOOD = lending_records(1)[0]
BAD = GOOD | {"income": None}


@pytest.mark.parametrize("size", [3, 50])
def test_the_record_that_a_graph_cannot_score_is_named(api, platform, size):
    name = register(platform, brittle_model("income"))
    detail = send(api, name, "predict", [GOOD] * (size - 2) + [BAD, GOOD], 422)["detail"]
    assert f"version 1 of '{name}' cannot score records[{size - 2}]" in detail
    assert "'income'" in detail
    assert logged(api, name) == []


def test_a_failure_harms_no_other_request_in_its_batch(api, platform):
    live = register(platform, brittle_model("income"))
    shadowed = register(platform, lending_model(), brittle_model("income"))
    api.put(f"/models/{shadowed}/deployment", json={"live": 1, "shadow": 2}).raise_for_status()
    with platform.database.read() as connection:
        revision = read_revision(connection)

    async def together():
        predictor = Predictor(platform)
        routes = [await predictor.catalog.route(name, None, revision) for name in (live, shadowed)]
        for route in routes:
            # With their cohort known, the requests below reach the writer in one turn.
            await predictor.predict(Call(route, [GOOD]))
        calls = [Call(route, [record]) for route in routes for record in (GOOD, BAD, GOOD)]
        results = await asyncio.gather(*map(predictor.predict, calls), return_exceptions=True)
        await predictor.close()
        return results

    assert list(map(type, asyncio.run(together()))) == [list, GraphError, *[list] * 4]
    assert len(logged(api, live)) == 3
    assert [row["shadow"] is None for row in logged(api, shadowed)] == [False, False, True, False]
    failures = api.get(f"/models/{shadowed}/deployment").json()["shadow_failures"]
    assert failures == {"rows": 1, "scored_rows": 3, "causes": {"graph": 1}}


def test_a_version_without_reasons_says_so_and_logs_nothing(api, platform):
    name = register(platform, replace(lending_model(), terms=Opaque()))
    refusal = send(api, name, "predict?explain=true", [GOOD], 422)
    assert "has no reasons" in refusal["detail"]
    assert logged(api, name) == []
    (answer,) = send(api, name, "predict", [GOOD])["predictions"]
    past = api.get(f"/models/{name}/predictions/{answer['prediction_id']}?explain=true")
    assert (past.status_code, past.json()["detail"]) == (422, refusal["detail"])
