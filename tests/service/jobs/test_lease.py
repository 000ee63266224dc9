"""The moments at which a worker can stall that are too short to hit with a signal."""

import pytest
from sqlalchemy import select

from service.jobs.heartbeat import beat, live_workers
from service.jobs.lease import (
    TRANSIENT_ERRORS,
    LeaseLost,
    queued_units,
    requeue_abandoned,
    take_unit,
)
from service.jobs.store import NewJob, add_job, cancel_job, get_job
from service.jobs.tables import jobs


def declare(database, **timeouts):
    with database.write() as connection:
        for worker_id, seconds in timeouts.items():
            beat(connection, worker_id, seconds)


def add_units(database, count):
    with database.write() as connection:
        job = NewJob("training", {}, unit_count=count)
        job_id = add_job(connection, job, {"model": "m", "dataset": "d"}, "test")
        return job_id, queued_units(connection, count)


def results_as_warnings(connection, job, results):
    return {"warnings": [result["by"] for result in results]}


def test_only_the_holder_of_a_unit_can_end_it(site):
    platform = site.platform()
    database = platform.database
    job_id, (first, second) = add_units(database, 2)
    declare(database, slow=3600, other=3600)
    stale = take_unit(database, "slow", first)
    requeue_abandoned(database, max_attempts=3)
    assert take_unit(database, "other", first) is None

    declare(database, slow=-1)
    for _ in range(2):
        requeue_abandoned(database, max_attempts=3)
    assert take_unit(database, "slow", first) is None
    take_unit(database, "other", second).finish({"by": "second"}, results_as_warnings)
    current = take_unit(database, "other", first)
    declare(database, slow=3600)

    before = get_job(platform, job_id)
    for write in (
        lambda: stale.report(0.5),
        lambda: stale.fail("too late"),
        lambda: stale.finish({"by": "slow"}, results_as_warnings),
        lambda: stale.with_retries(pytest.fail),
    ):
        with pytest.raises(LeaseLost):
            write()
    assert get_job(platform, job_id) == before
    assert (before.status, before.progress, before.workers_lost) == ("running", 0.5, 1)

    current.finish({"by": "first"}, results_as_warnings)
    job = get_job(platform, job_id)
    assert (job.status, job.warnings) == ("succeeded", ["first", "second"])


def test_a_job_canceled_just_before_its_result_stays_canceled(site):
    platform = site.platform()
    job_id, (unit,) = add_units(platform.database, 1)
    declare(platform.database, worker=3600)
    lease = take_unit(platform.database, "worker", unit)

    cancel_job(platform, job_id, "test")

    with pytest.raises(LeaseLost):
        lease.finish({"by": "worker"}, results_as_warnings)
    assert take_unit(platform.database, "worker", unit) is None
    assert get_job(platform, job_id).status == "canceled"


def test_a_worker_frozen_in_a_transaction_does_not_keep_its_locks(postgres_site):
    frozen = postgres_site.platform(database_timeout_seconds=0.5).database
    healthy = postgres_site.platform()
    job_id, _ = add_units(healthy.database, 1)

    def stall_while_another_cancels():
        with frozen.write() as connection:
            connection.execute(select(jobs).with_for_update())
            cancel_job(healthy, job_id, "test")
            beat(connection, "frozen", 3600)

    with pytest.raises(TRANSIENT_ERRORS):
        stall_while_another_cancels()

    assert get_job(healthy, job_id).status == "canceled"
    with frozen.read() as connection:
        assert live_workers(connection) == set()
