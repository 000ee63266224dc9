"""What every algorithm's parameters share."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from fagtb.errors import InputError, show


class Params(BaseModel):
    """The parameters of one algorithm; an unknown name is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate, raising an InputError that names each bad parameter."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            problems = (
                (f"{problem['loc'][0]}={show(problem['input'])}: " if problem["loc"] else "")
                + problem["msg"].removeprefix("Value error, ")
                for problem in error.errors()
            )
            raise InputError("; ".join(problems)) from None
