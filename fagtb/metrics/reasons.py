"""Why a figure is withheld. Code decides by the reason's code; its text is for people."""

from enum import Enum, auto
from typing import NamedTuple


class ReasonCode(Enum):
    NO_ROWS = auto()
    NO_OUTCOMES = auto()
    SELECTIVE_OUTCOMES = auto()
    TOO_FEW_SCORES = auto()
    SCORES_TOO_LARGE = auto()
    TOO_FEW_GROUPS = auto()
    EXCLUDED = auto()
    NO_REFERENCE = auto()
    ZERO_RATE = auto()
    NO_DECISIONS = auto()
    NO_SCALE = auto()
    WEAK_PROBABILITIES = auto()


class Reason(NamedTuple):
    code: ReasonCode
    text: str
