"""Settling what one value cannot show: is 1,234 above a thousand, and is 01/02/2024 in January?

The caller's option decides, or else the column's other values, then the file's other columns,
then the way the training file was read.
"""

from collections import Counter
from collections.abc import Sequence

from fagtb.errors import InputError, show
from fagtb.parsing.dates import DateOrder
from fagtb.parsing.numerals import DecimalMark, other_mark
from fagtb.tables.formats.source import Source
from fagtb.tables.types.plan import ColumnPlan
from fagtb.tables.types.survey import Sighting


def own_decimal(plan: ColumnPlan) -> DecimalMark | None:
    """The decimal mark that the caller gave, or that most of the column's telling values have."""
    votes: Counter[DecimalMark] = Counter()
    for kind, seen in plan.survey.kinds.items():
        if kind.numeral and len(kind.numeral.marks) == 1:
            votes[max(kind.numeral.marks)] += seen.count
    return plan.given_decimal or max(votes, key=votes.__getitem__, default=None)


def settle_decimals(
    plans: Sequence[ColumnPlan], source: Source, trained_delimiter: str | None
) -> None:
    for plan in plans:
        plan.decimal = own_decimal(plan)
    shown = {plan.decimal: plan for plan in plans if plan.decimal}
    if len(shown) == 2:
        source.warnings.append(
            f"column {show(shown[','].name)} was read with decimal commas, but column "
            f"{show(shown['.'].name)} with decimal points"
        )
    undecided = {plan.name: found for plan in plans if (found := _two_way_number(plan))}
    file_wide = next(iter(shown)) if len(shown) == 1 else None
    delimiter = source.read_as.get("delimiter")
    for plan in plans:
        if plan.name not in undecided:
            plan.decimal = plan.decimal or file_wide
            continue
        separator, seen = undecided[plan.name]
        # Spreadsheets turn to semicolons where the comma is the decimal mark.
        customary = "," if delimiter == ";" else "."
        trained = plan.trained.get("decimal")
        plan.decimal = file_wide or trained
        sure = plan.decimal in (separator, customary) or (
            plan.decimal == trained and delimiter == trained_delimiter
        )
        if plan.decimal is None and separator == customary == ".":
            plan.decimal, sure = ".", True
        elif plan.decimal is None:
            sure = plan.trained.get("type") == "integer"
            grouped = any(_is_grouped(other, separator, delimiter) for other in plans)
            if not sure and not grouped:
                raise InputError(
                    f"{plan.at(seen)}, where {show(separator)} may mark thousands or decimals; "
                    "set the option decimal to point or comma"
                )
            plan.decimal = other_mark(separator)
        if not sure:
            source.warnings.append(
                f"{plan.at(seen)}, where {show(separator)} was taken to mark thousands; if it "
                "marks decimals, set the option decimal"
            )


def _two_way_number(plan: ColumnPlan) -> tuple[DecimalMark, Sighting] | None:
    if not plan.decimal:
        for kind, seen in plan.survey.kinds.items():
            if kind.numeral and kind.numeral.separator:
                return ("." if kind.numeral.separator == "." else ","), seen
    return None


def _is_grouped(plan: ColumnPlan, separator: str, delimiter: str | None) -> bool:
    """Whether a column reads like 950 beside 12,500.

    A format that gave 12,500 three decimals would have given 950 three as well. Between commas
    the last zero is not needed, since decimal commas are rare there.
    """
    numerals = [kind.numeral for kind in plan.survey.kinds if kind.numeral and not kind.native]
    marked = [found for found in numerals if found.separator == separator]
    padded = any(found.ends_in_zero for found in marked) or delimiter == separator
    return bool(marked) and padded and any(len(found.whole_under) == 2 for found in numerals)


def settle_date_orders(plans: Sequence[ColumnPlan]) -> None:
    for plan in plans:
        survey = plan.survey
        possible = [order for order in survey.date_orders if order not in survey.impossible_under]
        plan.date_order = possible[0] if len(possible) == 1 else None
    shown = {plan.date_order for plan in plans} - {None}
    file_wide = shown.pop() if len(shown) == 1 else None
    for plan in plans:
        seen = plan.survey.two_way_date
        if plan.date_order or not seen:
            continue
        # No country that writes its dates with points puts the month first.
        dotted: DateOrder | None = "dmy" if "." in str(seen.value)[:3] else None
        plan.date_order = dotted or file_wide or plan.trained.get("date_order")
        if plan.date_order is None:
            raise InputError(
                f"{plan.at(seen)}, which may have the day or the month first; set the option "
                "date_order to dmy or mdy"
            )
