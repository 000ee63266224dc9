from typing import Any, Literal

from pydantic import BaseModel, Field

from service.web.routing import RequestBody

Scope = Literal["predict", "train", "audit", "read", "admin"]


class KeyRequest(RequestBody):
    name: str = Field(pattern=r"^[^\x00-\x1f\x7f]{1,100}$", examples=["loan-desk"])
    scopes: list[Scope] = Field(min_length=1, examples=[["predict"]])


class Key(BaseModel):
    id: str
    name: str
    scopes: list[Scope]
    created_at: str
    revoked_at: str | None


class NewKey(Key):
    key: str = Field(description="The secret. It is not stored, so it is shown only now.")


class Identity(BaseModel):
    actor: str
    scopes: list[Scope]


class Event(BaseModel):
    id: int
    at: str
    actor: str
    action: str
    subject: str
    detail: dict[str, Any]
