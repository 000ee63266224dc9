"""Models served elsewhere, and a recount of the log to check its counts against."""

import json
import math
from collections import Counter, defaultdict

import pytest
from sqlalchemy import select

from fagtb.tables.options import ReadOptions
from fagtb.values import label_key
from service.log.ingest.decisions import log_records
from service.log.probabilities import area_key
from service.log.tables import (
    cohort_values,
    cohorts,
    counts,
    predictions,
    probability_counts,
    score_bins,
)
from service.registry.store import get_model
from service.web.bodies import Upload
from tests.support.models import unique_name

_DAY = 86_400_000_000


def declare(api, **definition):
    """Declare a model, by default with labels 1 and 0 and groups by sex, and return its name."""
    name = unique_name()
    defaults = {"positive_label": 1, "negative_labels": [0], "sensitive": ["sex"]}
    if definition.get("task") == "regression":
        defaults = {"sensitive": ["sex"]}
    response = api.put(f"/models/{name}", json=defaults | definition)
    assert response.status_code == 201, response.text
    return name


def send(api, name, route, records, status=200, **options):
    """Post a list of records, or a file's text or bytes, and return the answer."""
    body = {"json": {"records": records}} if isinstance(records, list) else {"content": records}
    response = api.post(f"/models/{name}/{route}", **body, **options)
    assert response.status_code == status, response.text
    return response.json()


def log_here(platform, name, records, key=None):
    """Log records, or the file at a path, from the test's own process: a second replica."""
    received = records if isinstance(records, list) else Upload(records, None)
    return log_records(platform, name, received, ReadOptions(), key)


def erase(api, name, ids, scope="all"):
    response = api.post(f"/models/{name}/erasures", json={"prediction_ids": ids, "scope": scope})
    assert response.status_code == 200, response.text
    return response.json()


def logged(api, name, **query):
    """The first page of the log."""
    response = api.get(f"/models/{name}/predictions", params={"limit": 1000} | query)
    assert response.status_code == 200, response.text
    return response.json()["items"]


def stored(platform, name, table=predictions):
    with platform.database.read() as connection:
        query = select(table).filter_by(model_id=get_model(connection, name).id)
        return connection.execute(query.order_by(*table.primary_key)).all()


def assert_counts_match_rows(platform, name):
    by_decision, by_bin, by_area = defaultdict(list), defaultdict(list), defaultdict(list)
    rows = stored(platform, name)
    for row in rows:
        roles = [
            (0, row.version, row.decision, row.score),
            (1, row.shadow_version, row.shadow_decision, row.shadow_score),
            (2, row.failed_version, row.failed_cause, None),
        ]
        for role, version, decision, score in roles:
            if version is None:
                continue
            key = (role, row.decided_at // _DAY, version, row.cohort_id, row.outcome)
            outcome = None if role == 2 else row.outcome_value
            error = None if None in (score, outcome) else score - outcome
            by_decision[*key, decision].append((score, outcome, error))
            if score is not None:
                bin_ = -1 if score < 0 else 20 if score > 1 else min(19, math.floor(score * 20))
                by_bin[*key, bin_].append(score)
            if row.probabilities and role != 2:
                by_area[*key, decision, area_key(row.area)].append(json.loads(row.probabilities))
    expected = {}
    for key, amounts in by_decision.items():
        known = [[n for n in column if n is not None] for column in zip(*amounts, strict=True)]
        sums = (_total(column, power) for column in known for power in (1, 2))
        expected[key] = (len(amounts), len(known[0]), *sums)
    assert {row[1:7]: row[7:] for row in stored(platform, name, counts)} == expected
    parts = stored(platform, name, probability_counts)
    assert {(row[1:8], row.rows) for row in parts} == {(k, len(v)) for k, v in by_area.items()}
    # A cell's sums start with those of the first group's probability times each one.
    assert {row[1:8]: row.sum_1 for row in parts if row.part == 0} == {
        key: _total([p[0] * p[1] / sum(p) ** 2 for p in each], 1) for key, each in by_area.items()
    }
    expected = {key: (len(scores), _total(scores, 1)) for key, scores in by_bin.items()}
    assert {row[1:7]: row[7:] for row in stored(platform, name, score_bins)} == expected
    assert {row.cohort_id for row in rows} <= {row.id for row in stored(platform, name, cohorts)}
    uses = Counter(
        (column, label_key(value), value)
        for row in stored(platform, name, cohorts)
        for column, value in (row.groups | row.segments).items()
    )
    values = [row for row in stored(platform, name, cohort_values) if row.cohorts or not row.pinned]
    assert {(row.name, row.key, row.value): row.cohorts for row in values} == uses


def _total(scores, power):
    if any(abs(score) > 1e140 for score in scores):
        return math.inf
    return pytest.approx(math.fsum(score**power for score in scores), rel=1e-7, abs=1e-7)
