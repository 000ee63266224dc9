"""Keeping users' text from running as a spreadsheet formula, in a way that can be undone."""

import re

# These patterns keep to what both `re` and RE2 accept. Text that already starts with the guard
# is guarded again, so that taking one guard off always gives the text back.
_TRIGGER = r"'*(?:[\t\r\n]|[ \xa0]*[-=+@＝＋－＠])"
FORMULA = rf"^{_TRIGGER}"
GUARDED = rf"^'({_TRIGGER})"
SIGNED_NUMBER = r"^[-+][0-9]+(?:\.[0-9]+)?$"


def safe_cell(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would take it for a formula."""
    risky = re.match(FORMULA, text) and not re.fullmatch(SIGNED_NUMBER, text)
    return "'" + text if risky else text


def unguarded(text: str) -> str:
    return re.sub(GUARDED, r"\1", text)
