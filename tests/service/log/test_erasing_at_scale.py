"""Erasures beside a long log, and beside other writers."""

import random
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import event

from service.log import erasures
from service.log.schemas import Erasure
from service.platform import clock
from service.registry.schemas import Definition
from service.registry.store import declare_model
from tests.support.log import assert_counts_match_rows, erase, log_here, send, stored
from tests.support.models import lending_records, register


def test_sqlites_work_follows_the_ids_and_comes_in_pieces(sqlite_site):
    platform, rng = sqlite_site.platform(), random.Random(0)
    declare_model(platform.database, "m", Definition(sensitive=["a", "b"]), "test")
    records = [
        {"prediction_id": n, "timestamp": clock.rfc3339(rng.randrange(1400) * clock.DAY)}
        | {"score": rng.random(), "a": rng.randrange(40), "b": rng.randrange(40)}
        for n in range(4_000)
    ]
    log_here(platform, "m", records)
    steps = []

    def count_steps(connection, *_):
        steps.append(0)
        connection.set_progress_handler(lambda: steps.append(steps.pop() + 1), 100)

    def work(ids):
        """Hundreds of SQLite's instructions: in all, and in the longest transaction."""
        steps.clear()
        request = Erasure(prediction_ids=list(ids), scope="all")
        assert erasures.erase(platform, "m", request, "test", lambda _: None).erased == len(ids)
        return sum(steps), max(steps)

    event.listen(platform.database.engine, "checkout", count_steps)
    (few, _), (many, longest) = work(range(20)), work(range(20, 2_020))
    assert many < 150 * few
    assert longest < many / 3
    assert few < 100
    assert len(stored(platform, "m")) == 1_980
    assert_counts_match_rows(platform, "m")


def test_a_cohort_that_is_erased_beside_its_batches_fails_none(api, platform):
    name, records = register(platform), lending_records(40)

    def predict_and_erase(writer):
        for turn in range(8):
            ids = [f"{writer}-{turn}-{at}" for at in range(40 if turn % 2 else 2)]
            batch = [r | {"prediction_id": i, "sex": "Rare"} for r, i in zip(records, ids)]  # noqa: B905
            send(api, name, "predict", batch)
            assert erase(api, name, ids, "groups" if turn % 4 == 3 else "all")["erased"] == len(ids)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(predict_and_erase, range(3)))
    assert len(stored(platform, name)) == 3 * 2 * 40
    assert "Rare" not in api.get(f"/models/{name}/values").text
    assert_counts_match_rows(platform, name)
