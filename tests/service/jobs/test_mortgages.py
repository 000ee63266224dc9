"""On real mortgages, parity costs more than accuracy shows, and the record must say so."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.real_data import data_file
from tests.support.jobs import submit, succeeded, upload
from tests.support.models import unique_name

INPUTS = [
    *("Loan Amount", "Loan-to-Value Ratio", "Intro Rate Period", "Property Value", "Income"),
    *("Debt-to-Income Ratio", "Term 360", "Conforming", "State", "Product Type"),
]
GROUPS = ["Black", "Hispanic", "Asian", "White"]


def falls(pattern, text):
    return tuple(map(float, re.search(pattern, text).groups()))


@pytest.mark.parametrize("backend", ["sqlite"])
def test_the_record_names_what_the_fair_model_did(api):
    loans = pd.read_csv(data_file("hmda.csv.gz"))
    race = np.select([loans[group] == 1 for group in GROUPS], GROUPS, "")
    table = loans[[*INPUTS, "Low-Priced"]].assign(race=race)
    rising = {"Income": 1, "Loan-to-Value Ratio": -1, "Debt-to-Income Ratio": -1}
    request = {
        "dataset": upload(api, table[:14_000]),
        "test_dataset": upload(api, table[14_000:]),
        "model": unique_name(),
        "label": "Low-Priced",
        "positive_label": 1,
        "sensitive": ["race"],
        "params": {"selection_rate": 0.75, "monotone_constraints": rising},
        "frontier": [0.9],
    }
    job = succeeded(api, submit(api, request))
    record = api.get(f"/jobs/{job['id']}/result").text

    for text in (" ".join(job["warnings"]), record):
        before, after = falls(r"AUC falls from ([\d.]+) to ([\d.]+)", text)
        assert before == pytest.approx(0.88, abs=0.01)
        assert after < 0.82
        assert falls(r"negative rises from ([\d.]+)% to ([\d.]+)%", text)[1] > 3.5
        before, after = falls(r"from (\d+)% to (\d+)% where State is WA", text)
        assert before - after > 30
        assert re.search(r"rests on proxies.* of it is from [^.]{1,90}State", text)
