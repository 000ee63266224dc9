from pydantic import BaseModel, Field


class Logged(BaseModel):
    logged: int = Field(description="Records that this request added to the log.")
    repeated: int = Field(description="Records that were already there, and count once.")
    erased: int = Field(description="Records that were left out because they had been erased.")
    warnings: list[str]


class Updated(BaseModel):
    updated: int = Field(description="Records whose prediction is in the log.")
    changed: int = Field(description="Predictions that did not already have these values.")
    unknown: int = Field(description="Records whose prediction is not in the log.")
    unknown_ids: list[str] = Field(description="Their ids, up to FAGTB_MAX_BATCH_RECORDS of them.")
    warnings: list[str]
