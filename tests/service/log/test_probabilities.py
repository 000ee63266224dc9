import io

import numpy as np
import pandas as pd
import pytest

from fagtb import GroupProbabilities, fairness_report
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.probability_report import report_from_probability_cells
from service.log.query import probabilities as queries
from service.log.query.feed import read_latest
from service.log.query.scope import resolve_scope
from service.log.tables import probability_counts
from service.platform import clock
from service.registry.store import get_model
from tests.compatibility.test_stored_data import assert_holds
from tests.support.log import assert_counts_match_rows, declare, erase, logged, send, stored
from tests.support.models import lending_records, register, unique_name
from tests.support.variants import RACE, with_card

COLUMNS = list(RACE["probabilities"].values())
EVEN = dict(zip(COLUMNS, (0.5, 0.25, 0.25), strict=True))
START = pd.Timestamp("2024-03-01", tz="UTC")


def read(platform, name, query, *arguments, **narrowed):
    with platform.database.read() as connection:
        scope = resolve_scope(connection, get_model(connection, name), ["race"], **narrowed)
        found = query(connection, scope, *arguments)
        return scope, found if isinstance(found, np.ndarray) else list(found)


def assert_same_figures(scope, cells, table):
    options = scope.report_options(ReportOptions())
    found = report_from_probability_cells(cells, "race", list("abc"), options)
    shares = table[COLUMNS].set_axis(list("abc"), axis=1)
    groups = GroupProbabilities(shares, table["county"], name="race")
    given = {"y_pred": table.get("decision"), "regression": options.regression}
    expected = fairness_report(
        **given, y_true=table["outcome"], scores=table["score"], sensitive_features=groups
    )
    assert expected["groups"][0]["mean_score"]["value"] is not None
    for part in ("rows", "groups", "unknown_group"):
        assert_holds(found[part], expected[part], part)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_counts_give_the_figures_of_the_rows(api, platform, task):
    random, rows = np.random.default_rng(0), 1500
    table = pd.DataFrame(random.dirichlet([0.3] * 3, rows).round(2), columns=COLUMNS)
    table = table.mask(pd.Series(random.random(rows) < 0.1), axis=0).assign(
        county=random.choice([*(f"{n:05}" for n in range(30)), None], rows),
        site=random.choice(["north", "south"], rows),
        timestamp=START + pd.to_timedelta(random.integers(0, 96, rows), unit="h"),
        score=random.random(rows),
        outcome=random.choice([0, 1, np.nan], rows) * (1 if task == "classification" else 7.5),
    )
    if task == "classification":
        table["decision"] = (table["score"] > 0.5).astype(int)
    name = declare(api, task=task, sensitive=[RACE], segments=["site"])
    send(api, name, "log", table.to_csv(index=False))

    assert_same_figures(*read(platform, name, queries.read_probability_cells), table)
    since, until = START + pd.Timedelta(hours=5), START + pd.Timedelta(hours=80)
    window = {"since": clock.to_micros(since), "until": clock.to_micros(until)}
    inside = table[table["timestamp"].between(since, until, "left") & (table["site"] == "north")]
    narrowed = read(platform, name, queries.read_probability_cells, where=["site:north"], **window)
    assert_same_figures(*narrowed, inside)
    second_day = table[table["timestamp"].dt.day == 2]
    for query, *arguments in (
        [queries.read_daily_probability_cells],
        [queries.read_timed_probability_cells, clock.DAY],
    ):
        scope, dated = read(platform, name, query, *arguments, **window)
        day = clock.to_micros(START) + clock.DAY
        assert_same_figures(scope, [cell for at, cell in dated if at == day], second_day)

    cells = len(stored(platform, name, probability_counts))
    send(api, name, "log", table.to_csv(index=False))
    assert len(stored(platform, name, probability_counts)) == cells


def test_served_probabilities_are_logged_amended_exported_and_erased(api, platform):
    name = register(platform, with_card(sensitive=[RACE], segments=[]))
    first, second = (
        r | {"prediction_id": i} for r, i in zip(lending_records(2), "ab", strict=True)
    )
    answer = send(api, name, "predict", [first | EVEN | {"county": "Cook"}, second])
    assert answer["warnings"] == ["these columns were ignored: 'sex'"]
    bad = send(api, name, "predict", [lending_records(1)[0] | EVEN | {"p_a": 0.9}], 422)
    assert bad["detail"].startswith("records[0]: the probabilities")

    assert send(api, name, "outcomes", [{"prediction_id": "b", "p_b": 1}])["changed"] == 1
    assert [(row["probabilities"], row.get("area")) for row in logged(api, name)] == [
        ({"a": 0.5, "b": 0.25, "c": 0.25}, "Cook"),
        ({"a": 0, "b": 1, "c": 0}, None),
    ]
    export = api.get(f"/models/{name}/predictions?format=csv").content
    assert pd.read_csv(io.BytesIO(export))["p_b"].tolist() == [0.25, 1]
    assert send(api, name, "outcomes", export)["changed"] == 0

    erase(api, name, ["a"], "groups")
    again = send(api, name, "outcomes", [{"prediction_id": "a"} | EVEN])
    assert "since theirs were erased" in again["warnings"][0]
    _, fed = read(platform, name, lambda c, s: read_latest(c, s, list(s.cohorts), False, 9))
    fed = np.sort(fed, order="seq")
    np.testing.assert_array_equal(fed["probabilities"], [[np.nan] * 3, [0, 1, 0]])
    assert fed["area"].tolist() == [0, 0]
    _, by_version = read(platform, name, queries.read_version_probability_cells)
    assert {(version, cell.area, cell.rows) for version, cell in by_version} == {
        (1, None, 1),
        (1, "", 1),
    }
    assert_counts_match_rows(platform, name)


@pytest.mark.parametrize("backend", ["sqlite"])
def test_bad_probabilities_and_declarations_are_refused(api):
    name = declare(api, sensitive=["sex", RACE])
    for fields, message in (
        ({"p_a": 0.1}, "must sum to 1"),
        ({"p_a": 50}, "'p_a' must be from 0 to 1"),
        ({"p_a": "likely"}, "'p_a' needs a number"),
        ({"county": ["Cook"]}, "'county': expected a string"),
    ):
        assert message in send(api, name, "log", [{"score": 1} | EVEN | fields], 422)["detail"]
    record = {"prediction_id": "a", "score": 1} | EVEN
    send(api, name, "log", [record])
    send(api, name, "log", [record | {"p_a": 0.25, "p_b": 0.5}], 409)
    assert len(logged(api, name)) == 1

    joined = api.get("/fairness", params={"model": name, "by": ["sex", "race"]})
    assert "only as probabilities" in joined.json()["detail"]
    labels = {"positive_label": 1, "negative_labels": [0]}
    moved = api.put(f"/models/{name}", json=labels | {"sensitive": [RACE | {"area": "zip"}]})
    assert moved.status_code == 409
    for definition in (
        {"sensitive": [RACE, RACE | {"name": "other"}]},
        {"sensitive": [RACE, "race"]},
        {"sensitive": [RACE], "features": ["P_A"]},
        {"sensitive": [RACE | {"probabilities": {"a": "p", "b": "p"}}]},
        {"sensitive": [RACE | {"probabilities": {"a": "p", "A": "q"}}]},
    ):
        assert api.put(f"/models/{unique_name()}", json=definition).status_code == 422
