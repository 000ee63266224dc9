"""From each column's survey to its type."""

from collections.abc import Collection, Iterable, Sequence

from fagtb.errors import InputError, show
from fagtb.tables.formats.source import Source
from fagtb.tables.types.conventions import own_decimal, settle_date_orders, settle_decimals
from fagtb.tables.types.plan import ColumnPlan, ColumnType
from fagtb.tables.types.survey import Family, Sighting

_FAMILIES: tuple[Family, ...] = ("number", "date", "boolean")
_NOUNS = {"number": "numbers", "date": "dates", "boolean": "true or false"}
# A file that has one of these among its numbers means "missing" by it in its text too.
_FILE_WIDE_WORDS = frozenset({"null", "(null)", "n/a", "?"})
# As categories, these are worth a warning; "unknown" or "-" is plainly what it says.
_DOUBTFUL_WORDS = _FILE_WIDE_WORDS | {"na", "nan"}


def decide(plans: Sequence[ColumnPlan], source: Source, trained_delimiter: str | None) -> None:
    """Complete the plans. Raises where the file is ambiguous or a forced type does not fit."""
    for plan in plans:
        plan.spelt_as = (_forced_number if plan.forced == "number" else _spelling)(plan, source)
    settle_decimals(
        [plan for plan in plans if plan.spelt_as == "number"], source, trained_delimiter
    )
    settle_date_orders([plan for plan in plans if plan.spelt_as == "date"])
    for plan in plans:
        plan.type = plan.forced or _type(plan, source)
    _settle_missing_words(plans, source)
    for plan in plans:
        seen = plan.survey.future_year.get(plan.date_order or "dmy")
        if seen and plan.spelt_as == "date":
            source.warnings.append(
                f"{plan.at(seen)}, whose year of two digits was read as one in the future; set the "
                "option latest_year to the last year that they can mean"
            )


def _earliest(sightings: Iterable[Sighting]) -> Sighting | None:
    return min(sightings, key=lambda seen: seen.row, default=None)


def _strays(plan: ColumnPlan, family: Family) -> list[Sighting]:
    """The values that keep a column from being of this family."""
    decimal = own_decimal(plan)
    kinds = plan.survey.kinds.items()
    fitting = (family, "missing word", "infinity" if family == "number" else family)
    strays = [seen for kind, seen in kinds if kind.family not in fitting]
    if family == "number":
        numerals = [(kind.numeral, seen) for kind, seen in kinds if kind.numeral]
        # "$5" beside "7" is fine; beside "€7" it is not, and neither is "5%" beside "7".
        unit = plan.unit = next((found.unit for found, _ in numerals if found.unit), "")
        units = (unit,) if unit == "%" else (unit, "")
        strays += (
            seen
            for found, seen in numerals
            if (decimal and decimal not in found.marks) or found.unit not in units
        )
    elif family == "date" and len(plan.survey.impossible_under) == len(plan.survey.date_orders):
        strays.append(max(plan.survey.impossible_under.values(), key=lambda seen: seen.row))
    return strays


def _forced_number(plan: ColumnPlan, source: Source) -> ColumnType:
    # A model takes a date as its seconds since 1970.
    family: Family = "date" if plan.trained.get("type") == "date" else "number"
    if stray := _earliest(_strays(plan, family)):
        fault = f"{plan.at(stray)}, but the column needs {_expected(plan, family)}"
        raise InputError("; ".join(filter(None, [fault, source.doubt_at(stray.row)])))
    if unbounded := plan.survey.infinite or plan.survey.overflow:
        raise InputError(
            f"{plan.at(unbounded)}, but the column needs finite numbers; if it stands for no "
            "value, list it in the option missing"
        )
    return "date" if family == "date" else "number"


def _expected(plan: ColumnPlan, family: Family) -> str:
    """What the column's other values are, with whatever may have made one of them a stray."""
    survey, noun = plan.survey, _NOUNS[family]
    if family == "date" and survey.impossible_under:
        return f"real {noun} in one order (see the option date_order)"
    if family == "number" and survey.count("word", "date", "boolean") == 0:
        like = f" in {plan.unit}" if plan.unit else ""
        decimal = own_decimal(plan)
        return noun + like + (f" with the decimal mark {show(decimal)}" if decimal else "")
    return noun


def _spelling(plan: ColumnPlan, source: Source) -> ColumnType:
    survey = plan.survey
    if plan.verbatim or plan.forced or plan.trained.get("type") == "text":
        return "text"
    family = max(_FAMILIES, key=survey.count)
    if survey.count(family) * 2 < survey.count(*_FAMILIES, "word") or not survey.count(family):
        return "text"
    kinds = survey.of(family)
    if family == "number" and any(found.zero_padded for found in survey.numerals):
        return "text"
    if source.keeps_types and family != "date" and not any(kind.native for kind in kinds):
        if family == "number" and (seen := _earliest(kinds.values())):
            source.warnings.append(
                f"{plan.at(seen)} as a string, so the column was read as text; if it holds "
                "amounts and not codes, store them as numbers"
            )
        return "text"
    if strays := _strays(plan, family):
        # Where a row is in doubt, one message covers all its columns.
        if stray := _earliest(seen for seen in strays if not source.doubt_at(seen.row)):
            source.warnings.append(
                f"{plan.at(stray)} among {_expected(plan, family)}, so the column was read as "
                "text; correct the value, or list it in the option missing"
            )
        return "text"
    return "number" if family == "number" else "date" if family == "date" else "boolean"


def _type(plan: ColumnPlan, source: Source) -> ColumnType:
    if plan.spelt_as != "number":
        return plan.spelt_as
    survey = plan.survey
    whole = all((plan.decimal or ".") in found.whole_under for found in survey.numerals)
    if rounded := survey.overflow or survey.past_integer or (None if whole else survey.past_float):
        source.warnings.append(
            f"{plan.at(rounded)}, which a number would round, so the column was read as text"
        )
        plan.spelt_as, plan.decimal = "text", None
        return "text"
    if survey.infinite:
        source.warnings.append(
            f"{plan.at(survey.infinite)}, which no prediction can take as an input; if it stands "
            "for no value, list it in the option missing"
        )
    return "integer" if whole and not survey.infinite else "number"


def _settle_missing_words(plans: Sequence[ColumnPlan], source: Source) -> None:
    typed = {plan.name: plan for plan in plans if _words_are_missing(plan, source)}
    file_wide = _FILE_WIDE_WORDS & {word for plan in typed.values() for word in _words_in(plan)}
    for plan in plans:
        words = _words_in(plan)
        if plan.name in typed:
            plan.missing_words = frozenset(words)
        elif plan.trained:
            plan.missing_words = frozenset(words).intersection(plan.trained.get("missing", ()))
        elif not plan.verbatim:
            plan.missing_words = file_wide.intersection(words)
            kept: Collection[str] = _DOUBTFUL_WORDS.intersection(words) - file_wide
            first_word = _earliest(plan.survey.of("word").values())
            if first_word and source.doubt_at(first_word.row):
                continue
            if seen := _earliest(words[word] for word in kept):
                source.warnings.append(
                    f"{plan.at(seen)}, which was kept as text; if it stands for no value, list "
                    "it in the option missing"
                )


def _words_in(plan: ColumnPlan) -> dict[str, Sighting]:
    return {kind.word: seen for kind, seen in plan.survey.of("missing word").items()}


def _words_are_missing(plan: ColumnPlan, source: Source) -> bool:
    """Whether the column holds numbers, dates or booleans, even if it is to be kept as text."""
    if plan.spelt_as != "text":
        return True
    if plan.verbatim or plan.trained:
        return bool(plan.trained.get("type", "text") != "text")
    survey = plan.survey
    strings = source.keeps_types and not any(kind.native for kind in survey.kinds)
    return not strings and not survey.count("word") and survey.count(*_FAMILIES) > 0
