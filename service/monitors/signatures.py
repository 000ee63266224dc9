"""Secrets and signatures, as the Standard Webhooks specification gives them."""

import hmac
import secrets
from base64 import b64decode, b64encode

_SECRET_PREFIX = "whsec_"


def new_secret() -> str:
    return _SECRET_PREFIX + b64encode(secrets.token_bytes(32)).decode()


def sign(secret: str, content: str) -> str:
    key = b64decode(secret.removeprefix(_SECRET_PREFIX))
    return "v1," + b64encode(hmac.digest(key, content.encode(), "sha256")).decode()
