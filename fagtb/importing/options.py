"""What a model's file may leave unsaid, and what reading it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from fagtb.errors import InputError, show, show_all
from fagtb.model.archive import SavedModel
from fagtb.model.card import Parity
from fagtb.model.features import MAX_CATEGORIES
from fagtb.training.spec import ColumnName, ColumnNames
from fagtb.values import Label, Labels, Matcher

DEFAULT_THRESHOLD = 0.5


class ImportOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    features: ColumnNames | None = Field(
        default=None, description="The columns, in order, where the file does not name them."
    )
    categories: dict[ColumnName, Annotated[list[Label], Field(max_length=MAX_CATEGORIES)]] = Field(
        default={}, description="For a column that the model takes as codes: its values, in order."
    )
    output: str | None = Field(default=None, description="The graph's output that is the score.")
    positive_class: Label | None = Field(
        default=None, description="The model's own class that stands for `positive_label`."
    )
    logits: StrictBool | None = Field(
        default=None, description="Whether the model gives log-odds and not probabilities."
    )

    def positive_place(self, classes: Sequence[Label], labels: Labels) -> int:
        """Which of a model's classes is the positive label."""
        places = Matcher((label, place) for place, label in enumerate(classes))
        if self.positive_class is not None:
            place = places.find(self.positive_class)
        elif len(classes) == 2:
            place = places.find(labels.positive)
            # Evaluation refuses the scores if this usual coding has them the wrong way round.
            place = 1 if place is None and list(classes) in ([0, 1], [-1, 1]) else place
        else:
            place = None
        if place is None:
            raise InputError(
                f"the model's classes are {show_all(classes)}; set positive_class in spec to the "
                f"one that stands for {show(labels.positive)}"
            )
        return place


@dataclass(frozen=True)
class Foreign:
    """A model that has been read and checked. Its graph has the interface of a served one."""

    format: Literal["fagtb", "lightgbm", "onnx", "version"]
    model: SavedModel
    parity: Parity
    warnings: list[str] = field(default_factory=list)
