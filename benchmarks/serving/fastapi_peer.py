"""What a team would write by hand: an empty route, and LightGBM behind pandas with no log."""

import os

import lightgbm
import pandas as pd
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel

app = FastAPI()
booster = lightgbm.Booster(model_file=os.environ["PEER_MODEL"])


class Records(BaseModel):
    records: list[dict]


@app.post("/empty")
async def empty():
    return {}


@app.post("/predict")
def predict(body: Records):
    table = pd.DataFrame(body.records)[booster.feature_name()]
    text = table.select_dtypes(exclude="number").columns
    scores = booster.predict(table.astype(dict.fromkeys(text, "category")), num_threads=1).tolist()
    return JSONResponse({"predictions": [{"score": s, "decision": s >= 0.5} for s in scores]})
