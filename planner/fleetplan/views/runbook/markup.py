"""The little Markdown that a runbook needs."""

import re
from collections.abc import Sequence

from fleetplan_models.text import plain

# A list of more lines than this is folded away.
_MOST_OPEN_LINES = 30


def code(text: object) -> str:
    """Quote text so that none of it is read as Markdown, HTML or a mention."""
    shown = plain(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", shown)), default=0))
    pad = " " if "`" in shown or shown != shown.strip() else ""
    return f"{fence}{pad}{shown}{pad}{fence}"


def cell(text: object) -> str:
    """Quote text for a table, where a bar would end the cell even inside a quotation."""
    return code(text).replace("|", "\\|")


def foldable(lines: Sequence[str], summary: str) -> str:
    """Join some lines, behind a summary if they are many."""
    body = "\n".join(lines)
    return body if len(lines) <= _MOST_OPEN_LINES else f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"
