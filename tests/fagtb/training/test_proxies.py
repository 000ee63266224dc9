import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association as cramers_v
from scipy.stats.contingency import crosstab

from fagtb.groups import SensitiveColumn
from fagtb.training.proxies import association, find_proxies


def test_on_many_rows_the_association_is_cramers_v():
    random = np.random.default_rng(0)
    first = random.integers(3, size=50_000)
    second = (first + random.integers(4, size=50_000)) % 5
    expected = cramers_v(crosstab(first, second).count)
    assert association(first, second) == pytest.approx(expected, abs=1e-3)


def test_proxies_are_ranked_and_chance_is_not_mistaken_for_one():
    random = np.random.default_rng(0)
    female, age = random.random(2000) < 0.5, random.integers(18, 80, 2000)
    frame = pd.DataFrame(
        {
            "sex": np.where(female, "F", "M"),
            "age": age,
            "title": np.where(female, "Ms", "Mr"),
            "height": random.normal(size=2000) - female,
            "pension": np.where(age >= 60, random.random(2000), np.nan),
            "postcode": random.integers(300, size=2000).astype(str),
            "name": np.arange(2000).astype(str),
            "constant": 1,
            "day": pd.date_range("2020-01-01", periods=2000, tz="UTC"),
        }
    )
    found = find_proxies(frame, ["sex", SensitiveColumn("age", (60,))], frame.columns)
    summary = [(proxy["column"], proxy["sensitive"], proxy["level"]) for proxy in found]
    assert summary[:3] == [
        ("title", "sex", "strong"),
        ("pension", "age", "strong"),
        ("height", "sex", "moderate"),
    ]
    assert found[0]["strength"] == 1
    assert len(found) == 7
    assert all(proxy["strength"] < 0.15 for proxy in found[3:])
