"""From the names in a file to unique column names."""

from collections.abc import Callable, Collection, Iterable, Sequence

from fagtb.errors import InputError, LimitError, show
from fagtb.tables.formulas import unguarded
from fagtb.values import clean_text, column_key, find_column

_LONGEST = 1000


def clean_name(name: str) -> str:
    if len(name) > _LONGEST:
        raise LimitError(f"the column name {show(name)} is past the limit of {_LONGEST} characters")
    if "\0" in name:
        raise InputError(f"the column name {show(name)} has a NUL character")
    # Headers are often wrapped over two lines of a cell.
    return " ".join(clean_text(unguarded(name)).split())


def column_finder(names: Iterable[str]) -> Callable[[str], str | None]:
    """`find_column` for many names, without a pass over all the columns for each."""
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(column_key(name), []).append(name)
    return lambda name: find_column(name, alike.get(column_key(name), ()))


def unique_names(names: Sequence[str], wanted: Collection[str], warnings: list[str]) -> list[str]:
    """Number the blank and repeated names, and give those in `wanted` that spelling."""
    taken, unique = set(names), {}
    for position, name in enumerate(names, 1):
        if not name or name in unique:
            stem, number = (name, 2) if name else ("column", position)
            while f"{stem}_{number}" in taken:
                number += 1
            fault = f"repeats the name {show(name)}" if name else "has no name"
            name = f"{stem}_{number}"
            warnings.append(f"column {position} {fault}, so it is called {show(name)}")
            taken.add(name)
        unique[name] = name
    find = column_finder(unique)
    for name in wanted:
        found = find(name)
        if found is not None and found not in wanted and unique[found] == found:
            unique[found] = name
    return list(unique.values())
