"""Any of the service's JSON answers as tables. It goes by their shape and copies their verdicts,
so a field that a later service adds is shown too."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

import pandas as pd

Document = Mapping[str, Any]

# Their fields are columns under their own names; any other part's get a prefix.
_MERGED = ("metrics", "evaluation", "performance")
_FIRST_FIELDS = ("status", "state", "goal_status", "goal_summary", "summary", "warnings")
_FIRST_PARTS = ("evaluation", "metrics", "conditional")
_BOUNDS = ("value", "low", "high")
_MOST_ROWS = 60


class Section(NamedTuple):
    title: str
    table: pd.DataFrame


def to_frame(part: Any) -> pd.DataFrame:
    """A row for each item of a list, for each figure of a set of figures, or else one row."""
    if isinstance(part, Mapping) and part and all(map(_is_estimate, part.values())):
        part = [{"metric": name, **figure} for name, figure in part.items()]
    records = part if isinstance(part, list) else [] if part is None else [part]
    rows = [_row(each if isinstance(each, Mapping) else {"value": each}) for each in records]
    frame = pd.DataFrame(rows)
    # A figure that is undefined in every row is still a column of numbers.
    figures = [name for name in frame if f"{name}_low" in frame and f"{name}_high" in frame]
    bounds = [f"{name}{end}" for name in figures for end in ("", "_low", "_high")]
    return frame.astype(dict.fromkeys(bounds, float))


def _row(record: Document) -> dict[str, Any]:
    fields = dict(_fields(record))
    row: dict[str, Any] = {}
    for name, value in fields.items():
        if name in ("group", "stratum") and isinstance(value, Mapping):
            row = {
                f"{name}.{k}" if k in fields.keys() - {name} else k: v for k, v in value.items()
            } | row
        elif name.endswith("interval") and isinstance(value, list):
            stem = name.removesuffix("interval")
            row[f"{stem}low"], row[f"{stem}high"] = value
        elif _is_estimate(value):
            row |= {name if key == "value" else f"{name}_{key}": value.get(key) for key in _BOUNDS}
            row |= {f"{name}_{key}": value[key] for key in ("verdict", "reason") if value.get(key)}
        else:
            row[name] = value
    return row


def _fields(record: Document, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves, of which an estimate, a group's label and a list are each one."""
    for key, value in record.items():
        if not isinstance(value, Mapping) or _is_estimate(value) or _is_label(value):
            yield prefix + key, value
        else:
            yield from _fields(value, prefix if key in _MERGED else f"{prefix}{key}.")


def _is_estimate(value: object) -> bool:
    return isinstance(value, Mapping) and "value" in value and ("low" in value or "reason" in value)


def _is_label(value: Document) -> bool:
    return bool(value) and all(isinstance(each, str) for each in value.values())


def _is_table(value: object) -> bool:
    is_records = isinstance(value, list) and all(isinstance(each, Mapping) for each in value)
    return is_records and not all(map(_is_label, value))  # type: ignore[call-overload]


def sections(document: Document, hidden: Sequence[str], title: str = "") -> Iterator[Section]:
    """Its plain fields, its figures with their verdicts, and then each of its parts."""
    plain, figures, parts = [], [], {}
    for key, value in sorted(document.items(), key=lambda field: field[0] not in _FIRST_FIELDS):
        if key in hidden or value in (None, [], {}):
            continue
        if _is_estimate(value):
            figures.append({"metric": key, **_judged(value)})
        elif _is_table(value) or (isinstance(value, Mapping) and not _is_label(value)):
            parts[key] = value
        else:
            lines = value if key == "warnings" else [value]
            plain += [{"field": key, "value": _text(line)} for line in lines]
    if plain:
        yield Section(title, pd.DataFrame(plain))
    if figures:
        yield Section("" if plain else title, _without_empty_columns(figures))
    for key in sorted(parts, key=lambda key: key not in _FIRST_PARTS):
        part, inner = parts[key], f"{title}.{key}" if title else key
        if not isinstance(part, Mapping):
            yield Section(inner, list_table(part, hidden))
        elif key == "fairness_cost":
            table = pd.DataFrame({k: {n: _text(v) for n, v in part[k].items()} for k in part})
            yield Section(inner, table.fillna("").reset_index(names="metric"))
        # A card's `reference` is its histograms; a report's is a group, and so a plain field.
        elif key != "reference":
            yield from sections(part, hidden, inner)


def _judged(figure: Document) -> dict[str, str]:
    texts = {key: _text(figure.get(key)) for key in ("threshold", "verdict")}
    summary = _text(figure.get("summary") or figure.get("reason"))
    return {"value": _number(figure), **texts, "summary": summary}


def list_table(records: Sequence[Document], hidden: Sequence[str]) -> pd.DataFrame:
    """A row a record. Tables within a record are left to `to_frame`."""
    rows = []
    for record in records:
        row = {
            name: _text(value)
            for name, value in sorted(_fields(record), key=lambda field: _place(*field))
            if not _is_table(value) and set(name.split(".")).isdisjoint(hidden)
        }
        rows.append(
            row | {"value": _number(record), "low": "", "high": ""} if _is_estimate(record) else row
        )
    return _without_empty_columns(rows)


def _place(name: str, value: object) -> int:
    """What names a row comes first, and then its verdicts, which must not scroll out of sight."""
    if name in ("group", "version", "role", "start", "input", "stratum", "name", "model", "id"):
        return 0
    is_judged = isinstance(value, Mapping) and "verdict" in value
    return 1 if name in ("state", "goal_status", "rows") else 2 if is_judged else 3


def _without_empty_columns(rows: list[dict[str, str]]) -> pd.DataFrame:
    table = pd.DataFrame(rows).fillna("")
    return table.loc[:, table.ne("").any()]


def _number(figure: Document) -> str:
    if figure["value"] is None:
        return "undefined"
    value, low, high = (_text(figure.get(key)) or "…" for key in _BOUNDS)
    # Rounding must not carry a figure onto the threshold that it misses.
    if figure.get("met") is False and value == _text(figure.get("threshold")):
        value = repr(figure["value"])
    return f"{value} ({low} to {high})"


def _text(value: Any) -> str:
    if _is_estimate(value):
        verdict = value.get("verdict")
        return _number(value) + (f" {verdict}" if verdict not in (None, "undefined") else "")
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_text(each)}" for key, each in value.items())
    if isinstance(value, list):
        is_interval = len(value) == 2 and all(isinstance(each, float) for each in value)
        return (" to " if is_interval else "; ").join(map(_text, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.4g}"
    return "" if value is None else str(value)


def as_html(parts: Sequence[Section]) -> str:
    """The classes keep a notebook from typesetting what lies between two dollar signs."""

    def cells(tag: str, values: Sequence[str]) -> str:
        opening = f'<{tag} style="text-align: left">'
        return f"<tr>{''.join(f'{opening}{escape(each)}</{tag}>' for each in values)}</tr>"

    pieces = []
    for title, table in parts:
        body = "".join(cells("td", row) for row in table.head(_MOST_ROWS).to_numpy())
        pieces.append(
            f"<p><strong>{escape(title)}</strong></p>" * bool(title)
            + f"<table><thead>{cells('th', table.columns)}</thead><tbody>{body}</tbody></table>"
            + f"<p>{_rest(table)}</p>" * bool(_rest(table))
        )
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(pieces)}</div>'


def as_text(parts: Sequence[Section]) -> str:
    blocks = []
    for title, table in parts:
        rows = [
            list(map(_printable, row)) for row in (table.columns, *table.head(_MOST_ROWS).values)
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        blocks.append("\n".join(filter(None, [_printable(title), *lines, _rest(table)])))
    return "\n\n".join(blocks)


def _rest(table: pd.DataFrame) -> str:
    more = len(table) - _MOST_ROWS
    return f"{more:,} more rows are not shown; to_frame has them all" if more > 0 else ""


def _printable(text: str) -> str:
    """A terminal would act on control characters."""
    return text if text.isprintable() else repr(text)[1:-1]
