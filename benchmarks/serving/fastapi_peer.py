"""What a team would write by hand: an empty route, and LightGBM with no log."""

import os

import lightgbm
import numpy as np
import pandas as pd
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel

app = FastAPI()
booster = lightgbm.Booster(model_file=os.environ["PEER_MODEL"])
_categories = iter(booster.pandas_categorical)
_text = os.environ["PEER_TEXT_COLUMNS"].split(",")
codes = {
    name: {text: code for code, text in enumerate(next(_categories))} if name in _text else None
    for name in booster.feature_name()
}
dtypes = {name: pd.CategoricalDtype(list(known)) for name, known in codes.items() if known}


class Records(BaseModel):
    records: list[dict]


@app.post("/empty")
async def empty():
    return {}


@app.post("/pandas")
def through_pandas(body: Records):
    table = pd.DataFrame(body.records, columns=list(codes))
    return answer(table.astype(dtypes))


@app.post("/look-ups")
def through_look_ups(body: Records):
    """The same, tuned by hand."""
    rows = [
        [
            record[name] if known is None else known.get(record[name])
            for name, known in codes.items()
        ]
        for record in body.records
    ]
    return answer(np.array(rows, dtype=float))


def answer(inputs):
    scores = booster.predict(inputs, num_threads=1).tolist()
    return JSONResponse({"predictions": [{"score": s, "decision": s >= 0.5} for s in scores]})
