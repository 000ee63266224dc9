"""/fairness on a real server at 1M and 10M logged rows, beside Fairlearn's MetricFrame.

Both logs span the same year, with ten groups. Fairlearn gets the smaller log's rows already in
memory and computes no intervals; /fairness is timed over HTTP, with its intervals and verdicts.
An audit is set beside the plain way to its figures in SQL, which reads the rows twice.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from bisect import bisect_right
from contextlib import ExitStack
from itertools import accumulate, product
from pathlib import Path

from sqlalchemy import func, select, text

from fagtb.metrics.audit_figures import midpoint
from fagtb.metrics.bins import BIN_STARTS
from service.log.codes import EXTERNAL_VERSION
from service.log.cohorts import Cohort, intern_cohorts
from service.log.tables import predictions
from service.platform import clock
from service.platform.context import open_platform
from service.platform.settings import Settings
from service.registry.store import get_model
from tests.support.processes import Server

RESULTS = Path(__file__).parent / "results"
DAYS = 365
MOST_GROWTH, LEAST_SPEED_UP = 2, 50

# Squaring modulo a prime gives each row its own draws for the score, the group and the outcome.
_ROWS = """
INSERT INTO predictions (model_id, prediction_id, decided_at, version, score, decision, outcome,
                         cohort_id, features, fingerprint)
WITH RECURSIVE numbers(n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM numbers WHERE n < {last}),
seeds AS (SELECT n, CAST(n AS BIGINT) * 1327217885 % 2147483647 AS seed FROM numbers),
draws AS (SELECT n, seed * seed % 2147483647 AS draw FROM seeds)
SELECT {model_id}, '000000000000000000000' || CAST(10000000000 + n AS TEXT),
       {start} + CAST(n - {first} AS BIGINT) * {spacing}, {version}, draw / 2147483647.0,
       CASE WHEN draw > 1500000000 THEN 1 ELSE 0 END,
       CASE WHEN draw % 1009 * 2128329 < draw THEN 1 ELSE 0 END,
       CASE draw % {cohorts} {cohort_cases} END, :features, 0
FROM draws
"""
_OF_THE_DAY = """
FROM predictions WHERE model_id = {model_id} AND decided_at >= {start} AND decided_at < {end}
GROUP BY 5, 6, 7
"""
_COUNTS = """
INSERT INTO counts (model_id, role, day, version, cohort_id, outcome, decision, rows, scored,
                    score_sum, score_square_sum)
SELECT {model_id}, 0, {day}, {version}, cohort_id, outcome, decision, count(*), count(*),
       sum(score), sum(score * score)
"""
_BINS = """
INSERT INTO score_bins (model_id, role, day, version, cohort_id, outcome, bin, rows, score_sum)
SELECT {model_id}, 0, {day}, {version}, cohort_id, outcome, {bin}, count(*), sum(score)
"""


def fill_log(platform, name, rows, features=None):
    """Give a model with an empty log `rows` labeled rows and their counts, over the last year.

    `features` is the JSON array that every row holds, for rows of a realistic size.
    """
    database = platform.database
    with database.write() as connection:
        model = get_model(connection, name)
        columns = [rule.column for rule in model.sensitive]
        groups = product("ab", *["vwxyz"] * (len(columns) - 1))
        wanted = [Cohort(dict(zip(columns, group, strict=True)), {}) for group in groups]
        cohort_ids = intern_cohorts(connection, model.id, wanted)
    shared = {
        "model_id": model.id,
        "version": EXTERNAL_VERSION if model.kind == "external" else 1,
        "cohorts": len(cohort_ids),
        "cohort_cases": " ".join(f"WHEN {n} THEN {id_}" for n, id_ in enumerate(cohort_ids)),
        "bin": "CAST(score * 20 AS INTEGER)" if database.is_sqlite else "floor(score * 20)",
        "spacing": clock.DAY // (rows // DAYS + 1),
    }
    for number in range(DAYS):
        day = clock.now() // clock.DAY - DAYS + number
        values = shared | {"day": day, "start": day * clock.DAY, "end": (day + 1) * clock.DAY}
        values |= {"first": rows * number // DAYS + 1, "last": rows * (number + 1) // DAYS}
        with database.write() as connection:
            for statement in (_ROWS, _COUNTS + _OF_THE_DAY, _BINS + _OF_THE_DAY):
                connection.execute(text(statement.format(**values)), {"features": features})


def serve_log(stack, rows):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    server = Server(folder / "server.log", {"data_dir": folder}).start()
    stack.callback(server.kill)
    definition = {"positive_label": 1, "negative_labels": [0], "sensitive": ["sex", "race"]}
    server.client.put("/models/loans", json=definition).raise_for_status()
    platform = stack.enter_context(open_platform(Settings(data_dir=folder)))
    print(f"Filling a log of {rows:,} rows", file=sys.stderr)
    fill_log(platform, "loans", rows)
    return server, platform


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def request_seconds(server, path, query):
    seconds, response = timed(lambda: server.client.get(path, params={"model": "loans", **query}))
    response.raise_for_status()
    return seconds


def fairlearn_seconds(platform, report):
    """The best of three runs, once its figures are seen to equal the report's."""
    import pandas as pd
    from fairlearn import metrics

    with platform.database.read() as connection:
        columns = predictions.c
        rows = pd.read_sql(select(columns.cohort_id, columns.decision, columns.outcome), connection)
    rates = {
        "selection_rate": metrics.selection_rate,
        "tpr": metrics.true_positive_rate,
        "fpr": metrics.false_positive_rate,
    }

    def frame():
        return metrics.MetricFrame(
            metrics=rates,
            y_true=rows.outcome,
            y_pred=rows.decision,
            sensitive_features=rows.cohort_id,
        )

    runs = [timed(frame) for _ in range(3)]
    for rate, theirs in runs[0][1].by_group.items():
        ours = [group[rate]["value"] for group in report["groups"]]
        assert abs(theirs - ours).max() < 1e-12, f"{rate} differs from Fairlearn's"
    return min(seconds for seconds, _ in runs)


def two_pass_seconds(platform, name, audit, histogram):
    """Sort the bins that hold the median, then count the rows above it. The figures must agree."""
    columns, reached = predictions.c, [0, *accumulate(histogram)]
    ranks = (reached[-1] - 1) // 2, reached[-1] // 2
    first, last = (bisect_right(reached, rank) - 1 for rank in ranks)

    def passes(connection):
        own = columns.model_id == get_model(connection, name).id
        in_bins = columns.score >= BIN_STARTS[first], columns.score < BIN_STARTS[last + 1]
        query = select(columns.score, func.count()).where(own, *in_bins)
        passed, middle = reached[first], []
        with connection.execute(query.group_by(columns.score).order_by(columns.score)) as ranked:
            for score, rows in ranked:
                passed += rows
                middle += [score for rank in ranks[len(middle) :] if passed > rank]
                if len(middle) == 2:
                    break
        median = midpoint(*middle)
        query = select(func.count()).where(own, columns.score > median)
        by_cohort = query.group_by(columns.cohort_id).order_by(columns.cohort_id)
        return median, connection.scalars(by_cohort).all()

    with platform.database.read() as connection:
        runs = [timed(lambda: passes(connection)) for _ in range(3)]
    median, above = runs[0][1]
    ours = [round(group["scoring_rate"]["value"] * group["scored"]) for group in audit["groups"]]
    assert (median, sorted(above)) == (audit["median_score"], sorted(ours)), "the audits differ"
    return statistics.median(seconds for seconds, _ in runs)


def peak_megabytes(server):
    """Linux only."""
    status = Path(f"/proc/{server.process.pid}/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) // 1024 for line in lines if "VmHWM" in line), None)


def measure(sizes):
    noon = clock.now() // clock.DAY * clock.DAY + clock.DAY // 2
    since, until = (clock.rfc3339(noon - days * clock.DAY) for days in (200, 10))
    requests = {
        "whole days": ("/fairness", {}, 51),
        "a window with two partial days": ("/fairness", {"since": since, "until": until}, 11),
        "a series of 365 days": ("/fairness", {"interval": "day"}, 11),
        "score distributions": ("/fairness/scores", {}, 5),
        "Prometheus gauges": ("/metrics", {}, 11),
        "audit=true": ("/fairness", {"audit": True}, 3),
        "the audit as HTML": ("/fairness/audit", {}, 1),
    }
    with ExitStack() as stack:
        servers, platforms = zip(*(serve_log(stack, rows) for rows in sizes), strict=True)
        reports = [server.client.get("/fairness?model=loans").json() for server in servers]
        assert [report["rows"] for report in reports] == list(sizes)
        seconds = {}
        for title, (path, query, repeats) in requests.items():
            # Turn about, so that a slow spell of the machine falls on both sizes.
            runs = [[request_seconds(s, path, query) for s in servers] for _ in range(repeats)]
            seconds[title] = [statistics.median(times) for times in zip(*runs, strict=True)]
        audit, scores = (
            servers[-1].client.get(path).json()
            for path in ("/fairness?model=loans&audit=true", "/fairness/scores?model=loans")
        )
        return {
            "rows": sizes,
            "two_pass_seconds": two_pass_seconds(
                platforms[-1], "loans", audit, scores["score_histogram"]
            ),
            "seconds": seconds,
            "fairlearn_seconds": fairlearn_seconds(platforms[0], reports[0]),
            "server_peak_mb": [peak_megabytes(server) for server in servers],
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small logs, to see that it works")
    quick = parser.parse_args().quick
    small, large = (10_000, 100_000) if quick else (1_000_000, 10_000_000)
    results = measure((small, large))

    print(f"| request | ms at {small:,} rows | ms at {large:,} rows | ratio |")
    print("| --- | --- | --- | --- |")
    for title, (few, many) in results["seconds"].items():
        print(f"| {title} | {1000 * few:,.1f} | {1000 * many:,.1f} | {many / few:.2f} |")
    (few, many), peer = results["seconds"]["whole days"], results["fairlearn_seconds"]
    print(
        f"\nOver whole days, ten times the rows take {many / few:.2f} times as long (target: at "
        f"most {MOST_GROWTH}). MetricFrame takes {1000 * peer:,.0f} ms on {small:,} rows, "
        f"{peer / few:,.0f} times as long as /fairness (target: at least {LEAST_SPEED_UP}). "
        "The servers' peak memory was {} MB and {} MB.".format(*results["server_peak_mb"])
    )
    series, audit = (results["seconds"][key][-1] for key in ("a series of 365 days", "audit=true"))
    print(
        f"At {large:,} rows, the series takes {series / many:.1f} times as long as one report, and "
        f"audit=true takes {audit / results['two_pass_seconds']:.2f} of the time of two passes in "
        "SQL, with the same figures."
    )
    if not quick:
        RESULTS.mkdir(exist_ok=True)
        (RESULTS / "fairness_speed.json").write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
