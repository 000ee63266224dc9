"""Made-up decisions of a model that is served elsewhere, and reports on them."""

import numpy as np

from tests.support.log import declare, send


def counted(**groups):
    """`a=(3, 10)` is three positive decisions in ten rows of group a."""
    return [
        {"sex": group, "decision": int(row < selected)}
        for group, (selected, rows) in groups.items()
        for row in range(rows)
    ]


def drawn(rows, seed=0, **rates):
    """Records of random groups, each selected at its rate, with ids that no other seed has."""
    random = np.random.default_rng(seed)
    return [
        {
            "prediction_id": f"{seed}-{row}",
            "sex": sex,
            "decision": int(random.random() < rates[sex]),
        }
        for row, sex in enumerate(random.choice(list(rates), rows).tolist())
    ]


def model_with(api, records, **definition):
    name = declare(api, **definition)
    send(api, name, "log", records)
    return name


def report(api, name, route="", status=200, **query):
    response = api.get(f"/fairness{route}", params={"model": name, **query})
    assert response.status_code == status, response.text
    return response.json()
