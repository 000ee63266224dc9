"""Real workers, killed, stalled and cut off in the middle of real fits."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import insert, select

from fagtb.errors import FagtbError
from service.datasets.tables import datasets
from service.jobs.queue_storage import prepare_queue
from service.jobs.tables import jobs, units, workers
from service.platform.database import Database
from service.platform.settings import Settings
from tests.support.jobs import (
    ENDLESS,
    QUICK,
    finished,
    lending_job,
    mid_fit,
    submit,
    succeeded,
    upload_lending,
    wait_for_job,
)
from tests.support.models import unique_name
from tests.support.postgres import Postgres
from tests.support.processes import wait_for

# A few seconds' fit: long enough to be caught in the middle.
SLOW = {"n_estimators": 100, "adversary_steps": 40}
# Each worker declares its own timeout, so only those that a test silences need a short one.
SOON_MISSED = {"worker_timeout_seconds": 4}


def start_worker(site, **settings):
    return site.worker(training_threads=1, **settings)


def versions_of(api, job):
    return api.get(f"/models/{job['model']}").json()["versions"]


def test_a_restarted_service_finishes_the_job_of_a_killed_one(sqlite_site):
    first = sqlite_site.serve(workers=1, training_threads=1, **SOON_MISSED)
    request = lending_job(upload_lending(first.client), params=SLOW)
    job_id = mid_fit(first.client, submit(first.client, request))["id"]

    first.kill()
    api = sqlite_site.serve(workers=1, training_threads=1).client

    job = succeeded(api, job_id)
    assert job["workers_lost"] >= 1
    assert (job["version"], versions_of(api, job)) == (1, [1])


def test_a_stalled_worker_that_wakes_changes_nothing(postgres_site):
    api, blobs = postgres_site.serve().client, postgres_site.platform().blobs
    stalled = start_worker(postgres_site, **SOON_MISSED)
    job_id = mid_fit(api, submit(api, lending_job(upload_lending(api), params=SLOW)))["id"]

    stalled.process.send_signal(signal.SIGSTOP)
    start_worker(postgres_site)
    job = succeeded(api, job_id)
    before = job, api.get(f"/models/{job['model']}").json(), blobs.keys()
    given_up = stalled.log.count("gave up unit")
    stalled.process.send_signal(signal.SIGCONT)
    wait_for(lambda: stalled.log.count("gave up unit") > given_up)

    assert versions_of(api, job) == [1]
    assert (
        succeeded(api, job_id),
        api.get(f"/models/{job['model']}").json(),
        blobs.keys(),
    ) == before


def test_a_job_that_keeps_losing_its_worker_fails_and_the_queue_moves_on(sqlite_site):
    api = sqlite_site.serve().client
    dataset = upload_lending(api)
    deadly = submit(api, lending_job(dataset, params=ENDLESS))

    for _ in range(2):
        worker = start_worker(sqlite_site, **SOON_MISSED)
        wait_for(lambda worker=worker: f"started training unit {deadly}" in worker.log)
        worker.kill()
    behind = submit(api, lending_job(dataset, params=QUICK | {"constraint": None}))
    start_worker(sqlite_site, max_job_attempts=2)

    job = finished(api, deadly)
    assert job["status"] == "failed"
    assert "its worker died or stalled on each of 2 attempts" in job["error"]
    assert succeeded(api, behind)["version"] == 1


def test_a_stopped_worker_hands_its_job_on_at_no_cost(sqlite_site):
    api = sqlite_site.serve().client
    # Nothing but an orderly hand-over could free the job in time.
    settings = {"worker_timeout_seconds": 3600, "max_job_attempts": 1}
    leaving = start_worker(sqlite_site, **settings)
    job_id = mid_fit(api, submit(api, lending_job(upload_lending(api), params=ENDLESS)))["id"]
    niceness = os.getpriority(os.PRIO_PROCESS, leaving.process.pid)

    assert leaving.terminate() == 0

    assert niceness >= min(os.nice(0) + 10, 19)
    assert "has stopped" in [json.loads(line) for line in leaving.log.splitlines()][-1]["message"]
    assert api.get(f"/jobs/{job_id}").json()["waiting_for_worker"]
    successor = start_worker(sqlite_site, **settings)
    wait_for(lambda: f"started training unit {job_id}" in successor.log)
    job = api.get(f"/jobs/{job_id}").json()
    assert (job["status"], job["workers_lost"]) == ("running", 0)


def test_a_queue_file_that_is_damaged_under_a_worker_is_rebuilt(sqlite_site):
    server = sqlite_site.serve(workers=1, training_threads=1)
    wait_for(lambda: "is ready" in server.log.partition("worker")[2])
    (sqlite_site.folder / "data" / "fagtb-queue.sqlite").write_bytes(b"damage" * 10_000)
    linear = {"algorithm": "demographic_parity_linear", "params": {}}

    job_id = submit(server.client, lending_job(upload_lending(server.client, 200), **linear))

    assert succeeded(server.client, job_id)["version"] == 1
    assert server.log.count("is being rebuilt") == 1


def test_a_role_without_the_create_right_is_told_what_to_grant(postgres):
    url, role = postgres.new_database(), unique_name()
    settings = Settings(database_url=url.replace("fagtb@", f"{role}@"))
    with psycopg.connect(url, autocommit=True) as owner, closing(Database(settings)) as database:
        owner.execute(f'CREATE ROLE "{role}" LOGIN')
        for preparation in ("SELECT 1", "CREATE SCHEMA dbos"):
            owner.execute(preparation)
            with pytest.raises(FagtbError, match="CREATE right") as refusal:
                prepare_queue(database)
            owner.execute(str(refusal.value).partition("run: ")[2])
            assert role in prepare_queue(database)


@pytest.fixture
def own_postgres(postgres):
    """A server that can be stopped without disturbing other tests."""
    server = Postgres()
    yield server
    server.remove()


def test_a_job_outlives_a_restart_of_postgresql(own_postgres, sqlite_site):
    site = sqlite_site
    site.settings["database_url"] = own_postgres.new_database()
    api, worker = site.serve().client, start_worker(site)
    dataset = upload_lending(api)
    job_id = mid_fit(api, submit(api, lending_job(dataset, params=SLOW)))["id"]

    own_postgres.stop()
    wait_for(lambda: "a job is waiting" in worker.log, what="the fit to end")
    own_postgres.start()

    job = succeeded(api, job_id)
    assert versions_of(api, job) == [1]
    assert worker.log.count("started training unit") == 1
    assert succeeded(api, submit(api, lending_job(dataset)))["version"] == 1


def test_a_frontier_spreads_over_two_workers(postgres_site):
    api = postgres_site.serve().client
    pair = [start_worker(postgres_site) for _ in range(2)]
    wait_for(lambda: all("is ready" in worker.log for worker in pair))

    request = lending_job(upload_lending(api), frontier=[0.9, 0.8, 0.7])
    job = succeeded(api, submit(api, request))

    def taken():
        return [worker.log.count("started training unit") for worker in pair]

    wait_for(lambda: sum(taken()) == 4, what="the logs to be written")
    assert min(taken()) >= 1
    stored = api.get(f"/models/{job['model']}/versions").json()["items"]
    assert [v["goal"] and v["goal"]["min_ratio"] for v in stored] == [0.9, 0.8, 0.7, None]


def test_our_tables_alone_carry_a_half_done_frontier_to_another_database(sqlite_site, postgres):
    site = sqlite_site
    server, worker = site.serve(), start_worker(site, **SOON_MISSED)
    request = lending_job(upload_lending(server.client), params=SLOW, frontier=[0.9, 0.8])
    job_id = submit(server.client, request)
    wait_for_job(server.client, job_id, lambda job: job["candidates"][1]["progress"] > 0)
    worker.kill()
    server.kill()

    source = site.platform().database
    site.settings["database_url"] = postgres.new_database()
    with source.read() as old, site.platform().database.write() as new:
        for table in (datasets, jobs, units, workers):
            new.execute(insert(table), old.execute(select(table)).mappings().all())
    api, successor = site.serve().client, start_worker(site)

    job = succeeded(api, job_id)
    assert versions_of(api, job) == [1, 2, 3]
    assert f"unit {job_id}-000" not in successor.log


@pytest.mark.slow
def test_a_worker_does_not_import_the_trainers_libraries_until_it_fits():
    look = "import sys, service.worker; print(*{'torch', 'lightgbm', 'sklearn'} & {*sys.modules})"

    imported = subprocess.run([sys.executable, "-c", look], capture_output=True, check=True)

    assert imported.stdout.split() == []
