"""After any mix of changes, the counts equal a recount of the rows."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from service.log.retention import apply_retention
from service.platform import clock
from tests.support.log import assert_counts_match_rows, declare, logged, stored
from tests.support.models import lending_records, register
from tests.support.variants import RACE, with_card

IDS = [f"p{number}" for number in range(150)]
SCORES = [None, 0.0, 0.05, 0.3, 0.999, 1.0, -0.5, 7.0, 1e9, -1e15, 1e300, 1e-300]
OUTCOMES = [None, 0, 2.5, -40, 1e15]
ESTIMATES = [(None, None, None), (1, 0, 0), (0.33, 0.33, 0.33), (0.1, 0.7, 0.2)]
GROUPS = [None, "F", "f", "M", "X"]
# Older than the rows of any other test that shares the database.
RETENTION_DAYS = 36_500


def estimates(pick):
    shares = zip(RACE["probabilities"].values(), pick(ESTIMATES), strict=True)
    return dict(shares) | {"county": pick([None, "Cook", "cook", "Lake"])}


class Mixer:
    """Random requests to one model. An id always has the same content, as in a retry."""

    def __init__(self, api, platform, kind):
        self.api, self.route = api, "predict" if kind == "predict" else "log"
        settings = platform.settings.model_copy(update={"retention_days": RETENTION_DAYS})
        self.platform, self.erased = replace(platform, settings=settings), {}
        pick = random.Random(0).choice
        definition = {"sensitive": ["sex", RACE], "segments": ["region"]}
        if kind == "prices":
            self.name, self.labels = declare(api, task="regression", **definition), OUTCOMES
            contents = [{"score": pick(SCORES[1:]), "outcome": pick(OUTCOMES)} for _ in IDS]
        elif kind == "log":
            self.name, self.labels = declare(api, **definition), [None, 0, 1]
            ages = [0, 1, 2, RETENTION_DAYS + 1]
            contents = [
                {
                    "timestamp": clock.rfc3339(clock.now() - pick(ages) * clock.DAY),
                    "score": (score := pick(SCORES)),
                    "decision": pick([0, 1] if score is None else self.labels),
                    "outcome": pick(self.labels),
                }
                for _ in IDS
            ]
        else:
            self.name = register(platform, *[with_card(**definition)] * 3)
            self.labels, contents = [None, "no", "yes"], lending_records(len(IDS))
            roles = {"live": 1, "canary": {"version": 2, "share": 0.3}, "shadow": 3}
            api.put(f"/models/{self.name}/deployment", json=roles).raise_for_status()
        self.records = [
            content | {"prediction_id": prediction_id, "sex": pick(GROUPS)} | estimates(pick)
            for prediction_id, content in zip(IDS, contents, strict=True)
        ]

    def step(self, rng):
        action = rng.choices(
            [self.add, self.amend, self.erase, self.expire, self.merge], [5, 4, 2, 1, 1]
        )[0]
        action(rng)

    def add(self, rng):
        kept = [r for r in self.records if self.erased.get(r["prediction_id"]) != "all"]
        records = rng.choices(
            kept if self.route == "predict" else self.records, k=rng.randint(1, 40)
        )
        self.post(self.route, {"records": records})

    def amend(self, rng):
        choices = {"outcome": self.labels, "sex": GROUPS, "region": [None, "North", "South"]}
        records = [
            {"prediction_id": prediction_id}
            | {field: rng.choice(choices[field]) for field in choices if rng.random() < 0.5}
            | rng.choice([{}, estimates(rng.choice)])
            for prediction_id in rng.choices(IDS, k=rng.randint(1, 40))
        ]
        self.post("outcomes", {"records": records})

    def erase(self, rng):
        ids, scope = rng.sample(IDS, 5), rng.choice(["groups", "all"])
        answer = self.post("erasures", {"prediction_ids": ids, "scope": scope})
        for prediction_id in set(ids) - set(answer["unknown_ids"]):
            if scope == "all" or prediction_id not in self.erased:
                self.erased[prediction_id] = scope

    def merge(self, rng):
        value, into = rng.sample(GROUPS[1:], 2)
        route, body = rng.choice([("merge", {"into": into}), ("drop", {})])
        self.post(f"values/{route}", body | {"column": "sex", "values": [value]})

    def expire(self, _):
        apply_retention(self.platform)

    def post(self, route, body):
        for _ in range(5):
            response = self.api.post(f"/models/{self.name}/{route}", json=body)
            if response.status_code != 503:
                break
        erased_meanwhile = "prediction-erased" in response.text
        assert response.status_code == 200 or erased_meanwhile, response.text
        return response.json()

    def check(self):
        assert_counts_match_rows(self.platform, self.name)
        for row in logged(self.api, self.name):
            scope = self.erased.get(row["prediction_id"])
            assert scope is None or (scope, row["groups"]) == ("groups", {"sex": None})
            assert scope is None or row.keys().isdisjoint(["probabilities", "area"])


@pytest.mark.parametrize("kind", ["log", "prices", "predict"])
@pytest.mark.parametrize("writers", [1, 4])
def test_counts_equal_a_recount(api, platform, kind, writers):
    mixer = Mixer(api, platform, kind)

    def write(seed):
        rng = random.Random(seed)
        for _ in range(10):
            mixer.step(rng)

    with ThreadPoolExecutor(writers) as pool:
        for start in range(0, 8, writers):
            list(pool.map(write, range(start, start + writers)))
            mixer.check()
    assert len(stored(platform, mixer.name)) > 50
    assert set(mixer.erased.values()) == {"groups", "all"}
