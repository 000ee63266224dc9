"""A file of decisions, read for an audit."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from fagtb.audit.sections import Section, audit_sections
from fagtb.errors import InputError, show, show_all, unknown_column
from fagtb.groups import Groups, SensitiveColumn, encode_groups, encode_strata
from fagtb.metrics.distributions import distributions_from_rows
from fagtb.metrics.intervals import Floats
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.report import report_from_rows
from fagtb.metrics.rows import Codes, Rows, holds_amounts, read_exposure, read_numbers
from fagtb.probabilities import ProbabilityColumns
from fagtb.tables.options import ReadOptions
from fagtb.tables.reader import open_table
from fagtb.values import Label, Labels, column_key, label_key, value_text

# More kinds of decision than this, and the column is surely a score or an id.
_MOST_LABELS = 20
_NO_POSITIVE_OUTCOME = "give --positive-outcome: the outcome that counts as positive"


@dataclass(frozen=True)
class Roles:
    """What the file's columns and values mean.

    Without `negative_labels`, every decision but the positive one is negative. Outcomes use the
    decisions' labels, unless `positive_outcome` is given. `count` says how many rows each line
    stands for, and `weight` only how much it matters. `given` are the columns of strata.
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
    given: Sequence[SensitiveColumn] = ()
    probabilities: ProbabilityColumns | None = None
    exposure: str | None = None
    regression: bool = False
    lower_is_better: bool = False

    def __post_init__(self) -> None:
        if not self.by and self.probabilities is None:
            raise InputError("give --by, or --probability for each group")
        if self.decision is None and self.score is None:
            raise InputError("give --decision, --score or both")
        if self.decision is not None and label_key(self.positive_label) is None:
            raise InputError("give --positive-label: the decision whose rate is compared")
        if (self.regression or self.exposure is not None) and self._has_labels:
            raise InputError(
                "--regression and --exposure are for a --score that predicts an amount, "
                "and take no decisions or labels"
            )
        if self.lower_is_better and self.score is None:
            raise InputError("--lower-is-better is about scores, so give --score")
        if label_key(self.positive_label) in map(label_key, self.negative_labels):
            raise InputError(f"{show(self.positive_label)} cannot be both positive and negative")
        if self.weight is not None and self.count is not None:
            raise InputError("give --weight or --count, not both")
        keys = [column_key(rule.column) for rule in self.by]
        if len(set(keys)) < len(keys):
            raise InputError("--by names a column twice")
        keys += [column_key(rule.column) for rule in self.given]
        if len(set(keys)) < len(keys):
            raise InputError("--given names a column twice, or one that is in --by")
        if self.given and self.probabilities:
            raise InputError("--given needs known groups; it cannot be used with --probability")

    @property
    def _has_labels(self) -> bool:
        return bool(self.decision or self.positive_label or self.positive_outcome)

    @property
    def is_regression(self) -> bool:
        hints = self.regression, self.exposure, self.outcome, self.lower_is_better
        return any(hints) and not self._has_labels

    @property
    def types(self) -> dict[str, Literal["text", "number"]]:
        rules, shares = [*self.by, *self.given], self.probabilities
        texts = [self.decision, self.outcome, *(rule.column for rule in rules)]
        texts.append(shares.area if shares else None)
        numbers = [
            self.score,
            self.weight,
            self.count,
            self.exposure,
            self.outcome if self.is_regression else None,
            *(rule.column for rule in rules if rule.bins),
            *(shares.columns if shares else ()),
        ]
        return {
            **{name: "text" for name in texts if name is not None},
            **{name: "number" for name in numbers if name is not None},
        }


class DecisionFile:
    def __init__(self, path: str | os.PathLike[str], roles: Roles, options: ReadOptions) -> None:
        try:
            table = open_table(path, options, types=roles.types, only=list(roles.types))
            names = [column.name for column in table.columns]
            absent = [name for name in roles.types if name not in names]
            batches = [] if absent else [each.select(list(roles.types)) for each in table.batches()]
        except InputError as error:
            if roles.is_regression and roles.outcome and show(roles.outcome) in str(error):
                raise InputError(
                    f"{error}. If outcomes are labels, {_NO_POSITIVE_OUTCOME}"
                ) from None
            raise
        if absent:
            raise table.explained(unknown_column(absent[0], names))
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
        roles, rows, shares = self._roles, self.rows, self._roles.probabilities
        if shares is None:
            return self._known_sections(options)
        # Beside --by, the reference that names a group of the probabilities is theirs.
        own, others = options.reference, None
        if roles.by and isinstance(own, list):
            names = set(map(label_key, shares.groups))
            others = [value for value in own if label_key(value) not in names] or None
            own = [value for value in own if label_key(value) in names] or None
        groups = shares.read(self._frame)
        report = report_from_rows(rows, groups, replace(options, reference=own), audit=True)
        known = self._known_sections(replace(options, reference=others)) if roles.by else []
        return [*known, Section(report)]

    def _known_sections(self, options: ReportOptions) -> list[Section]:
        roles, rows = self._roles, self.rows
        given = [rule.column for rule in roles.given]
        strata = encode_strata(self._frame[given], roles.given) if given else None
        return audit_sections(
            [rule.column for rule in roles.by],
            options,
            lambda by, chosen: report_from_rows(
                rows, self.groups(by), chosen, audit=True, strata=strata
            ),
            lambda by: distributions_from_rows(rows, self.groups(by)),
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
        if roles.outcome is not None and not roles.is_regression:
            outcomes = self._read_outcomes(roles.outcome, negatives)
        scores = np.full(size, np.nan)
        if roles.score is not None:
            scores = read_numbers(self._frame[roles.score], show(roles.score), size)
            if unscored := int(np.isnan(scores).sum()):
                self.warnings.append(f"there is no score in {unscored:,} of the rows")
        rows = Rows(decisions, outcomes, scores, np.ones(size), _typed(positive, negatives))
        if roles.is_regression:
            rows = self._with_numbers(scores)
        if (column := roles.weight or roles.count) is not None:
            rows = rows.weighted(self._frame[column], roles.weight is None, show(column))
            if doubt := rows.doubt_about_counts(show(column)):
                self.warnings.append(f"{doubt}; give amounts as --weight")
        return rows

    def _with_numbers(self, scores: Floats) -> Rows:
        roles, size = self._roles, len(scores)
        outcomes = exposure = None
        if roles.exposure is not None:
            exposure = read_exposure(self._frame[roles.exposure], show(roles.exposure), size)
        if roles.outcome is not None:
            outcomes = read_numbers(self._frame[roles.outcome], show(roles.outcome), size)
            if not (roles.regression or roles.exposure or holds_amounts(outcomes)):
                raise InputError(f"{_NO_POSITIVE_OUTCOME}; or --regression, if they are amounts")
        return Rows.of_numbers(scores, outcomes, exposure)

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
