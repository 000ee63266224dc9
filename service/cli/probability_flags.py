"""`--probability` and `--area`, for groups that are known only as probabilities."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import typer

from service.cli.common import option

if TYPE_CHECKING:
    from fagtb.probabilities import ProbabilityColumns


def probability_option(panel: str) -> Any:
    text = "A group's probabilities, as in black=p_black. Give one for every group."
    return option(panel, "GROUP=COLUMN", text)


def area_option(panel: str) -> Any:
    return option(panel, "COLUMN", "The area that the probabilities were made from.")


def probability_entry(entries: Sequence[str], area: str | None) -> "ProbabilityColumns | None":
    """A column without `GROUP=` is its own group's name."""
    from fagtb.probabilities import ProbabilityColumns

    if not entries:
        if area is not None:
            raise typer.BadParameter("it needs --probability", param_hint="--area")
        return None
    pairs = [entry.split("=", 1) for entry in entries]
    groups, columns = (tuple(pair[side].strip() for pair in pairs) for side in (0, -1))
    return ProbabilityColumns("group", groups, columns, area)
