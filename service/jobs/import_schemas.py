from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from fagtb.errors import show_all
from fagtb.importing.options import ImportOptions
from service.jobs.schemas import VersionRequest
from service.web.routing import VersionNumber

GOAL_PARAMS = ("constraint", "min_ratio", "max_gap", "max_mean_gap", "max_ks", "confidence")

_Share = Annotated[float, Field(gt=0, lt=1)]


class ImportRequest(ImportOptions, VersionRequest):
    """The `spec` of an import. Of `params`, it takes those that state a goal."""

    from_version: VersionNumber | None = Field(
        None, description="In place of a file: this version, whose settings are the defaults."
    )
    threshold: _Share | None = Field(None, description="The file's own by default, or else 0.5.")
    selection_rate: _Share | None = Field(
        None, description="Set the cut-off so as to select this share of the dataset's rows."
    )

    @model_validator(mode="before")
    @classmethod
    def _predicts_numbers(cls, given: Any) -> Any:
        is_silent = all(
            given.get(n) is None for n in ("positive_label", "algorithm", "from_version")
        )
        return given | {"algorithm": "fagtb_regressor"} if is_silent else given

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        self.check_whole("from_version")
        if self.threshold and self.selection_rate:
            raise ValueError("give threshold or selection_rate, not both")
        if self.is_regression and (self.threshold or self.selection_rate):
            raise ValueError("a regression has no cut-off; a classifier needs positive_label")
        if self.from_version and (given := self.model_fields_set & set(ImportOptions.model_fields)):
            raise ValueError(
                f"{show_all(sorted(given))} describes a file, but from_version has none"
            )
        if self.from_version is None and (others := self.params.keys() - GOAL_PARAMS):
            raise ValueError(
                f"params: nothing is trained, so {show_all(sorted(others))} cannot apply; a goal "
                f"is stated by {show_all(GOAL_PARAMS)}"
            )
        return self

    @property
    def options(self) -> ImportOptions:
        return ImportOptions(**{name: getattr(self, name) for name in ImportOptions.model_fields})
