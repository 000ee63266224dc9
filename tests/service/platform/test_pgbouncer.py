from concurrent.futures import ThreadPoolExecutor

from tests.support import jobs
from tests.support.log import assert_counts_match_rows, erase, send
from tests.support.models import lending_records
from tests.support.pgbouncer import pgbouncer


def test_the_whole_service_works_behind_a_pooler_in_transaction_mode(postgres_site):
    with pgbouncer(postgres_site.settings["database_url"]) as url:
        settings = {"database_url": url, "database_prepared_statements": False}
        server = postgres_site.serve(workers=1, training_threads=1, **settings)
        api = server.client
        request = jobs.lending_job(jobs.upload_lending(api, 600), deploy=True)
        name, job = request["model"], jobs.submit(api, request)
        done = jobs.wait_for_job(api, job, lambda job: job["finished_at"])
        assert done["status"] == "succeeded", done

        def predict(numbered):
            number, record = numbered
            send(api, name, "predict", [record | {"prediction_id": f"p{number}"}])
            send(api, name, "outcomes", [{"prediction_id": f"p{number}", "outcome": "yes"}])

        with ThreadPoolExecutor(6) as pool:
            list(pool.map(predict, enumerate(lending_records(60))))
        erase(api, name, ["p0"])
        report = api.get("/fairness", params={"model": name, "audit": True}).raise_for_status()
        assert report.json()["rows"] == 59
        assert "prepared statement" not in server.log
        server.kill()
    assert_counts_match_rows(postgres_site.platform(), name)
