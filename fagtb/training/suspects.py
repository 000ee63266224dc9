"""Columns that look like ids, dates or leaks of the label."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import InputError, show, show_all
from fagtb.training.proxies import association, coarse_codes
from fagtb.training.stored_table import Kind

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index|no|nr|number|ssn)$|^unnamed)|[a-z](Id|ID)$"
)
_DATE_TEXT = r"\d{4}[-/.]\d\d?[-/.]\d\d?(\D.*)?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})(\D.*)?"
_NUMBER_TEXT = r"[-+]?[\d.,]+"
_FEWEST_ROWS = 20
_MOSTLY = 0.95
_LEAK_AUC, _LEAK_CORRELATION = 0.995, 0.99


class Suspicion(NamedTuple):
    warning: str
    left_out: bool


def inspect_column(
    column: Any, kind: Kind, outcomes: NDArray[Any], *, chosen: bool
) -> Suspicion | None:
    """What looks wrong with a sample of a candidate feature. `chosen` is: the job named it.

    `outcomes` are 0 and 1, or a regression's labels as floats.

    Dates and texts that hardly ever repeat are left out unless chosen, since the values of a
    later applicant will all be new. Numbers and leaks may be real inputs, so they stay.
    """
    name = f"column {show(column.name)}"
    remedy = "to use it, turn it into a number such as an age in days"
    if kind == "date":
        if chosen:
            raise InputError(f"{name} holds dates, which cannot be inputs; {remedy}")
        return Suspicion(f"{name} holds dates and was left out; {remedy}", left_out=True)

    present = column.dropna()
    if kind == "text" and not chosen and (words := _words_among_numbers(present)):
        left_out = present.nunique() >= _MOSTLY * len(present)
        return Suspicion(
            f"{name} looks like numbers but also holds {show_all(words, 3)}, so it "
            f"{'was left out' if left_out else 'counts as categories'}; correct those cells, or "
            "list them in the reading option `missing`",
            left_out,
        )
    if len(present) >= _FEWEST_ROWS and (look := _look(present, kind)):
        if kind == "text" and not chosen:
            advice = "and was left out; name it in features or categorical to keep it"
            return Suspicion(f"{name} looks like {look} {advice}", left_out=True)
        advice = "exclude it unless it says something about future rows"
        return Suspicion(f"{name} looks like {look}; {advice}", left_out=False)
    if len(column) >= _FEWEST_ROWS and _gives_label_away(column, kind, outcomes):
        return Suspicion(
            f"{name} predicts the label almost perfectly, so it may be a leak; exclude it if it "
            "is not known before the decision",
            left_out=False,
        )
    return None


def _words_among_numbers(present: Any) -> list[str]:
    texts = present.drop_duplicates().astype(str)
    words = texts[~texts.str.fullmatch(_NUMBER_TEXT)]
    mostly_numbers = len(texts) >= _FEWEST_ROWS and len(words) <= (1 - _MOSTLY) * len(texts)
    return list(words) if mostly_numbers else []


def _look(present: Any, kind: Kind) -> str | None:
    is_unique = present.nunique() >= _MOSTLY * len(present)
    named_as_id = _ID_NAME.search(present.name) is not None
    if kind == "text":
        if present.iloc[:200].astype(str).str.fullmatch(_DATE_TEXT).mean() >= _MOSTLY:
            return "dates"
        repeats_little = named_as_id and present.nunique() >= len(present) / 4
        return "an id (its values hardly repeat)" if is_unique or repeats_little else None
    if kind == "number":
        numbers = present.to_numpy(np.float64)
        if np.all(numbers == np.floor(numbers)):
            month, day = numbers // 100 % 100, numbers % 100
            in_range = (numbers > 19000000) & (numbers < 21000000)
            if np.all(in_range & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)):
                return "dates written as numbers"
            is_counter = np.ptp(numbers) < 1.1 * len(numbers) or np.all(np.diff(numbers) > 0)
            if is_unique and (named_as_id or is_counter):
                return "an id (a different whole number in each row)"
    return None


def _gives_label_away(column: Any, kind: Kind, outcomes: NDArray[Any]) -> bool:
    if outcomes.dtype.kind == "f":
        return _follows_numbers(column, kind, outcomes)
    if association(coarse_codes(column), outcomes) >= _MOSTLY:
        return True
    # Bins can straddle a clean cut-off, which ranks do not miss.
    positives = int(outcomes.sum())
    if kind != "number" or min(positives, len(outcomes) - positives) < _FEWEST_ROWS / 2:
        return False
    ranks = column.rank(na_option="bottom").to_numpy(np.float64)
    auc = (ranks[outcomes == 1].mean() - (positives + 1) / 2) / (len(outcomes) - positives)
    return bool(max(auc, 1 - auc) >= _LEAK_AUC)


def _follows_numbers(column: Any, kind: Kind, labels: NDArray[np.float64]) -> bool:
    import pandas as pd

    label = pd.Series(labels, column.index)
    if association(coarse_codes(column), coarse_codes(label)) >= _MOSTLY:
        return True
    if kind != "number" or min(column.nunique(), label[column.notna()].nunique()) < 2:
        return False
    ranks = column.astype(np.float64).rank()
    return bool(abs(ranks.corr(label.rank())) >= _LEAK_CORRELATION)
