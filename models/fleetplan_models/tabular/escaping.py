"""Keep users' text as text in Markdown and in a spreadsheet."""

import re

from fleetplan_models.text import plain

# Hyphens, dots, and the rest of ordinary names and figures mean nothing inside a line.
_MARKUP = re.compile(r"[\\`*_~\[\]<>&|$^{}!]|:(?=\S)|(?<=www)\.|#(?!\w)", re.IGNORECASE)
# GitHub links these after it has read the Markdown, so a backslash does not stop it. A word joiner does.
_REFERENCE = re.compile(r"[@#](?=\w)")
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
# Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
_LATER_FORMULA = re.compile(rf';(?="*{_FORMULA.pattern})')


def markdown_text(text: object) -> str:
    """Return text that is safe anywhere in a line of Markdown but its start."""
    return _REFERENCE.sub(r"\g<0>&#8288;", _MARKUP.sub(r"\\\g<0>", plain(text)))


def csv_cell(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Numbers keep their signs."""
    if not isinstance(value, str):
        return value
    text = _LATER_FORMULA.sub(";'", plain(value))
    return f"'{text}" if _FORMULA.match(value) else text
