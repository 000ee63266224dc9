"""Uploading tables and running jobs over HTTP."""

import time

from fagtb.datasets import make_lending
from tests.support.models import unique_name
from tests.support.processes import wait_for

QUICK = {"n_estimators": 20}
# Far longer than any test waits.
ENDLESS = {"n_estimators": 5000, "adversary_steps": 200}


def upload(api, table, **options):
    """The id of a new dataset, from a DataFrame or a file's bytes."""
    content = table if isinstance(table, bytes) else table.to_csv(index=False).encode()
    reply = api.post("/datasets", content=content, params=options)
    assert reply.status_code == 201, reply.text
    return reply.json()["id"]


def upload_lending(api, rows=2000, seed=0):
    return upload(api, make_lending(rows, random_state=seed))


def lending_job(dataset, /, **fields):
    """A request for a quick fit under a new model name."""
    return {
        "dataset": dataset,
        "model": unique_name(),
        "label": "approved",
        "positive_label": "yes",
        "sensitive": ["sex"],
        "params": QUICK,
    } | fields


def submit(api, request, route="/jobs"):
    reply = api.post(route, json=request)
    assert reply.status_code == 202, reply.text
    return reply.json()["id"]


def wait_for_job(api, job_id, condition, seconds=300):
    """The job, once it meets the condition. It must not end before it does."""
    start = time.monotonic()

    def look():
        # On a loaded machine, eager polling would cost more than the fit.
        time.sleep(min((time.monotonic() - start) / 20, 1))
        reply = api.get(f"/jobs/{job_id}")
        if reply.status_code == 503:
            return None
        job = reply.json()
        met = condition(job)
        assert met or job["finished_at"] is None, job
        return job if met else None

    return wait_for(look, seconds, f"job {job_id}")


def finished(api, job_id):
    return wait_for_job(api, job_id, lambda job: job["finished_at"])


def succeeded(api, job_id):
    return wait_for_job(api, job_id, lambda job: job["status"] == "succeeded")


def train(api, request):
    return succeeded(api, submit(api, request))


def mid_fit(api, job_id):
    """The job, once its trees are growing."""
    return wait_for_job(api, job_id, lambda job: job["progress"] > 0.02)
