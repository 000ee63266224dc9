"""A file of decisions, read for an audit."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from fagtb.audit.sections import Section, audit_sections
from fagtb.errors import InputError, show, show_all, unknown_column
from fagtb.groups import Groups, SensitiveColumn, encode_groups
from fagtb.metrics.distributions import distributions_from_rows
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.report import report_from_rows
from fagtb.metrics.rows import Codes, Rows, read_numbers
from fagtb.tables.options import ReadOptions
from fagtb.tables.reader import open_table
from fagtb.values import Label, Labels, column_key, label_key, value_text

# More kinds of decision than this, and the column is surely a score or an id.
_MOST_LABELS = 20


@dataclass(frozen=True)
class Roles:
    """What the file's columns and values mean.

    Without `negative_labels`, every decision but the positive one is negative. Outcomes use the
    decisions' labels, unless `positive_outcome` is given. `count` says how many rows each line
    stands for, and `weight` only how much it matters.
    """

    by: Sequence[SensitiveColumn]
    decision: str | None = None
    positive_label: str | None = None
    negative_labels: Sequence[str] = ()
    score: str | None = None
    outcome: str | None = None
    positive_outcome: str | None = None
    unknown_values: Sequence[str] = ()
    weight: str | None = None
    count: str | None = None

    def __post_init__(self) -> None:
        if self.decision is None and self.score is None:
            raise InputError("give --decision, --score or both")
        if self.decision is not None and label_key(self.positive_label) is None:
            raise InputError("give --positive-label: the decision whose rate is compared")
        if self.outcome is not None and not (self.positive_outcome or self.positive_label):
            raise InputError("give --positive-outcome: the outcome that counts as positive")
        if label_key(self.positive_label) in map(label_key, self.negative_labels):
            raise InputError(f"{show(self.positive_label)} cannot be both positive and negative")
        if self.weight is not None and self.count is not None:
            raise InputError("give --weight or --count, not both")
        keys = [column_key(rule.column) for rule in self.by]
        if len(set(keys)) < len(keys):
            raise InputError("--by names a column twice")

    @property
    def types(self) -> dict[str, Literal["text", "number"]]:
        texts = [self.decision, self.outcome, *(rule.column for rule in self.by)]
        numbers = [
            self.score,
            self.weight,
            self.count,
            *(rule.column for rule in self.by if rule.bins),
        ]
        return {
            **{name: "text" for name in texts if name is not None},
            **{name: "number" for name in numbers if name is not None},
        }


class DecisionFile:
    def __init__(self, path: str | os.PathLike[str], roles: Roles, options: ReadOptions) -> None:
        table = open_table(path, options, types=roles.types, only=list(roles.types))
        names = [column.name for column in table.columns]
        for name in roles.types:
            if name not in names:
                raise table.explained(unknown_column(name, names))
        batches = [batch.select(list(roles.types)) for batch in table.batches()]
        self._frame, self._roles = pa.Table.from_batches(batches).to_pandas(), roles
        self.warnings = list(table.warnings)
        self.rows = self._read_rows()
        for rule in roles.by:
            if not rule.bins:
                self._warn_of_lookalikes(rule.column)

    def groups(self, by: Sequence[str]) -> Groups:
        roles = self._roles
        return encode_groups(
            self._frame[list(by)], binned=roles.by, unknown_values=roles.unknown_values
        )

    def sections(self, options: ReportOptions) -> list[Section]:
        return audit_sections(
            [rule.column for rule in self._roles.by],
            options,
            lambda by, chosen: report_from_rows(self.rows, self.groups(by), chosen, audit=True),
            lambda by: distributions_from_rows(self.rows, self.groups(by)),
        )

    def _warn_of_lookalikes(self, column: str) -> None:
        """A stray full stop or accent splits a group, but only the user can say so."""
        alike: dict[str, list[str]] = {}
        for (name,) in self.groups([column]).values:
            letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name)))
            if letters.isalpha():
                alike.setdefault(letters.casefold(), []).append(name)
        self.warnings += [
            f"{show_all(names)} in {show(column)} look alike, but count as different groups"
            for names in alike.values()
            if len(names) > 1
        ][:_MOST_LABELS]

    def _read_rows(self) -> Rows:
        roles, size = self._roles, len(self._frame)
        decisions = outcomes = np.full(size, -1, dtype=np.int8)
        positive, negatives = roles.positive_label, list(roles.negative_labels)
        if roles.decision is not None:
            positive, others = self._labels(roles.decision, positive)
            negatives = negatives or self._assume_negative(roles.decision, others)
            decisions = self._codes(roles.decision, positive, negatives)
            if undecided := int(np.count_nonzero(decisions < 0)):
                self.warnings.append(
                    f"there is no decision in {undecided:,} of the rows; they are left out of "
                    "selection rates unless --blank-as-negative is given"
                )
        if roles.outcome is not None:
            outcomes = self._read_outcomes(roles.outcome, negatives)
        scores = np.full(size, np.nan)
        if roles.score is not None:
            scores = read_numbers(self._frame[roles.score], show(roles.score), size)
            if unscored := int(np.isnan(scores).sum()):
                self.warnings.append(f"there is no score in {unscored:,} of the rows")
        rows = Rows(decisions, outcomes, scores, np.ones(size), _typed(positive, negatives))
        if (column := roles.weight or roles.count) is not None:
            rows = rows.weighted(self._frame[column], roles.weight is None, show(column))
            if doubt := rows.doubt_about_counts(show(column)):
                self.warnings.append(f"{doubt}; give amounts as --weight")
        return rows

    def _read_outcomes(self, column: str, negatives: Sequence[str]) -> Codes:
        roles = self._roles
        try:
            positive, others = self._labels(column, roles.positive_outcome or roles.positive_label)
            if roles.positive_outcome or not negatives:
                negatives = others[:1]
            return self._codes(column, positive, negatives)
        except InputError as error:
            raise InputError(
                f"{error}. If outcomes have labels of their own, give --positive-outcome; "
                "if a value means that there is no outcome, give --missing"
            ) from None

    def _labels(self, column: str, positive: str | None) -> tuple[str | None, list[str]]:
        """The positive label in the file's spelling, and the other labels, commonest first."""
        labels: dict[str | None, str] = {}
        for value in self._frame[column].value_counts().index:
            labels.setdefault(label_key(value), value_text(value) or "")
        labels.pop(None, None)
        found = labels.pop(label_key(positive), None)
        if found is None:
            absent = f"{show(positive)} is not in the column {show(column)}"
            if len(labels) > 1:
                raise InputError(f"{absent}, which holds {show_all(labels.values())}")
            self.warnings.append(absent)
        return found or positive, list(labels.values())

    def _assume_negative(self, column: str, others: list[str]) -> list[str]:
        if len(others) >= _MOST_LABELS:
            raise InputError(
                f"{show(column)} holds {len(others) + 1:,} different values, too many for "
                "decisions; give a column of numbers as --score"
            )
        if len(others) > 1:
            self.warnings.append(
                f"{show_all(others, _MOST_LABELS)} in {show(column)} all count as negative "
                "decisions; --negative-label refuses any that it does not list"
            )
        return others

    def _codes(self, column: str, positive: str | None, negatives: Sequence[str]) -> Codes:
        labels = Labels(positive or "", negatives)
        return labels.encode_column(self._frame[column], f"column {show(column)}")


def _typed(positive: str | None, negatives: Sequence[str]) -> Label | None:
    """Labels are read as text; a report gives them the type that JSON would have given them."""
    if positive is None:
        return None
    labels = [positive, *negatives]
    if all(label.casefold() in ("true", "false") for label in labels):
        return positive.casefold() == "true"
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", label) for label in labels):
        return int(positive)
    return positive
