"""Every answered prediction is in the log exactly once, whatever happens to the service."""

import itertools
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import httpx
import psutil
import psycopg
import pytest

from tests.support.models import lending_records, register
from tests.support.postgres import Postgres
from tests.support.processes import wait_for
from tests.support.stored_log import counted_rows, logged_rows

RECORDS = lending_records(50)


def predictions_of(api, name, records):
    reply = api.post(f"/models/{name}/predict", json={"records": records})
    return reply.raise_for_status().json()["predictions"]


class Load:
    def __init__(self):
        self.answered, self.refusals = [], []
        self._stop, self._ids = threading.Event(), itertools.count()

    def wait_for_more(self, predictions=300):
        goal = len(self.answered) + predictions
        wait_for(lambda: len(self.answered) >= goal, what="more answers")

    @contextmanager
    def on(self, server, name):
        with ThreadPoolExecutor(6) as pool:
            url = f"{server.url}/models/{name}/predict"
            senders = [pool.submit(self._send, url, size) for size in (1, 1, 1, 1, 3, 50)]
            try:
                yield self
            finally:
                self._stop.set()
        for sender in senders:
            sender.result()

    def _send(self, url, size):
        with httpx.Client(timeout=60, trust_env=False) as client:
            while not self._stop.is_set():
                records = [r | {"prediction_id": str(next(self._ids))} for r in RECORDS[:size]]
                try:
                    response = client.post(url, json={"records": records})
                except httpx.TransportError:
                    time.sleep(0.05)
                    continue
                if response.status_code == 200:
                    self.answered += [p["prediction_id"] for p in response.json()["predictions"]]
                else:
                    self.refusals.append((response.status_code, "Retry-After" in response.headers))
                    time.sleep(0.05)

    def assert_logged(self, platform, name):
        logged = [row.prediction_id for row in logged_rows(platform, name)]
        assert set(self.answered) <= set(logged)
        assert len(logged) == len(set(logged)) == counted_rows(platform, name)
        assert set(self.refusals) <= {(503, True)}
        return logged


def test_kill_9_loses_nothing_and_scores_survive_the_restart(site):
    server, platform = site.serve(), site.platform()
    name = register(platform)

    def trial():
        path = f"/models/{name}/predict?log=false"
        return server.client.post(path, json={"records": RECORDS[:1]}).json()["predictions"][0]

    before = trial()["score"]
    with Load().on(server, name) as load:
        load.wait_for_more()
        server.kill()
        server.start()
        load.wait_for_more()

    load.assert_logged(platform, name)
    assert trial()["score"] == before


def test_sigterm_answers_every_request_that_it_logs(sqlite_site):
    server, platform = sqlite_site.serve(), sqlite_site.platform()
    name = register(platform)

    with Load().on(server, name) as load:
        load.wait_for_more()
        assert server.terminate() == 0

    assert sorted(load.assert_logged(platform, name)) == sorted(load.answered)


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs Linux's prlimit")
def test_a_full_disk_gives_503_and_service_resumes_by_itself(sqlite_site):
    server, platform = sqlite_site.serve(), sqlite_site.platform()
    name = register(platform)
    process = psutil.Process(server.process.pid)
    unlimited = process.rlimit(psutil.RLIMIT_FSIZE)

    with Load().on(server, name) as load:
        load.wait_for_more()
        process.rlimit(psutil.RLIMIT_FSIZE, (1, unlimited[1]))
        wait_for(lambda: len(load.refusals) > 10, what="refusals")
        process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
        load.wait_for_more()

    assert sorted(load.assert_logged(platform, name)) == sorted(load.answered)


def test_a_full_queue_and_a_locked_database_give_503(sqlite_site):
    server = sqlite_site.serve(max_queued_records=3, database_timeout_seconds=2)
    platform = sqlite_site.platform()
    name = register(platform)

    def post(size):
        return server.client.post(f"/models/{name}/predict", json={"records": RECORDS[:size]})

    assert post(1).status_code == 200
    with closing(sqlite3.connect(platform.database.url.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        with ThreadPoolExecutor(9) as pool:
            refusals = list(pool.map(post, [50] + [1] * 8))

    assert all(r.status_code == 503 and r.headers["Retry-After"] for r in refusals)
    # A large request and small ones each have a queue, so neither keeps the other out.
    large, *small = (r.json()["type"].rpartition(":")[2] for r in refusals)
    assert (large, set(small)) == ("unavailable", {"queue-full", "unavailable"})
    assert post(1).status_code == 200
    assert len(logged_rows(platform, name)) == 2


@pytest.mark.usefixtures("postgres")
def test_a_postgresql_crash_under_load_loses_nothing(sqlite_site):
    own = Postgres()
    try:
        url = own.new_database()
        server, platform = (
            sqlite_site.serve(database_url=url),
            sqlite_site.platform(database_url=url),
        )
        name = register(platform)

        with Load().on(server, name) as load:
            load.wait_for_more()
            own.stop()
            wait_for(lambda: load.refusals, what="refusals")
            assert server.client.get("/healthz").status_code == 200
            assert server.client.get("/readyz").status_code == 503
            own.start()
            load.wait_for_more()

        load.assert_logged(platform, name)
    finally:
        own.remove()


def test_on_postgresql_a_single_prediction_passes_a_batch_that_is_being_written(postgres_site):
    api, platform = (
        postgres_site.serve(database_timeout_seconds=60).client,
        postgres_site.platform(),
    )
    name = register(platform)
    named = [record | {"prediction_id": str(at)} for at, record in enumerate(RECORDS)]
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'transactionid'"
    post = partial(predictions_of, api, name)

    # Requests that bring new cohorts do wait for each other, so these are made first.
    first = post(RECORDS)[0]["prediction_id"]
    with (
        ThreadPoolExecutor(1) as pool,
        psycopg.connect(postgres_site.settings["database_url"]) as other,
    ):
        # The batch's insert waits to learn whether its last id is taken.
        other.execute(
            "UPDATE predictions SET prediction_id = '49' WHERE prediction_id = %s", [first]
        )
        batch = pool.submit(post, named)
        wait_for(lambda: platform.database.scalar(f"{waiting} AND datname = current_database()"))
        (last,) = post(RECORDS[-1:])
        assert not batch.done()
        other.rollback()
        assert batch.result()[-1]["score"] == last["score"]
    assert len(logged_rows(platform, name)) == counted_rows(platform, name) == 2 * len(named) + 1


def test_ids_sent_at_once_in_a_batch_and_singly_count_once(site):
    api, platform = site.serve().client, site.platform()
    name = register(platform)
    post = partial(predictions_of, api, name)

    with ThreadPoolExecutor(5) as pool:
        for turn in range(10):
            named = [r | {"prediction_id": f"{turn}-{at}"} for at, r in enumerate(RECORDS)]
            batch, *singles = pool.map(post, [named, *([record] for record in named[:4])])
            assert [single for (single,) in singles] == batch[:4]
    assert len(logged_rows(platform, name)) == counted_rows(platform, name) == 10 * len(RECORDS)


def test_replicas_share_deployments_keys_and_retries(postgres_site):
    one, two = postgres_site.serve().client, postgres_site.serve().client
    platform = postgres_site.platform()
    name = register(platform)
    path = f"/models/{name}/predict"
    bodies = [{"records": [r | {"prediction_id": str(at)}]} for at, r in enumerate(RECORDS)]

    with ThreadPoolExecutor(8) as pool:
        sent = [[pool.submit(api.post, path, json=body) for api in (one, two)] for body in bodies]
    for first, second in sent:
        assert first.result().status_code == 200
        assert first.result().json() == second.result().json()
    assert len(logged_rows(platform, name)) == counted_rows(platform, name) == len(RECORDS)

    one.put(f"/models/{name}/deployment", json={"live": None})
    assert two.post(path, json=bodies[0]).status_code == 409

    key = one.post("/keys", json={"name": "ops", "scopes": ["admin"]}).json()
    signed = {"Authorization": f"Bearer {key['key']}"}
    assert two.get("/models").status_code == 401
    assert two.delete(f"/keys/{key['id']}", headers=signed).status_code == 204
    assert one.get("/models", headers=signed).status_code == 401
