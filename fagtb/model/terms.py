"""What a model is made of, as far as its reasons need to know."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

from fagtb.model.ensemble import Ensemble
from fagtb.model.linear_terms import LinearTerms

TermsKind = Literal["trees", "linear", "opaque"]


@dataclass(frozen=True)
class Opaque:
    """An imported graph that we can run, but cannot take apart."""

    def fits(self, n_features: int) -> bool:
        return True

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Opaque":
        return cls()


Terms = Ensemble | LinearTerms | Opaque
TERMS: dict[TermsKind, type[Terms]] = {"trees": Ensemble, "linear": LinearTerms, "opaque": Opaque}


def kind_of(terms: Terms) -> TermsKind:
    return next(kind for kind, made_of in TERMS.items() if isinstance(terms, made_of))
