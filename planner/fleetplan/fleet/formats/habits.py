"""Name what broke a file where the parser's own words would not: each returns a clause for the message, or nothing."""

import unicodedata


def pasted(text: str, position: int) -> str:
    """What a web page or a word processor leaves, which looks right or does not show at all."""
    line = text[text.rfind("\n", 0, position) + 1 :].partition("\n")[0][:1000]
    if line.startswith("```"):
        return "; remove the Markdown fences"
    if "\0" in line:
        return "; it is not UTF-8 text, so save it with the encoding UTF-8"
    if text.startswith(("\u201c", "\u201d", "\u2018", "\u2019"), position):
        return "; use straight quotes, not curly ones"
    unseen = next((each for each in line if not each.isascii() and not each.isprintable()), None)
    return f"; the line holds an invisible {unicodedata.name(unseen, 'character').lower()}" if unseen else ""


def json_habit(text: str, position: int) -> str:
    if text.startswith(("//", "/*", "#"), position):
        return "; JSON has no comments"
    # Python points at the comma from 3.13 on, and at the bracket before that.
    before, after = text[: position + 1].rstrip("]}").rstrip(), text[position:].removeprefix(",").lstrip()
    if before.endswith(",") and after.startswith(("]", "}")):
        return "; JSON allows no comma before a closing bracket"
    if text.startswith("'", position):
        return "; JSON takes double quotes only"
    return pasted(text, position)


def yaml_habit(text: str, position: int) -> str:
    if text.startswith("\t", position):
        return "; YAML is indented with spaces, not tabs"
    # A key that is not followed by a plain space runs on, and fails on the next line.
    return pasted(text, position) or pasted(text, max(0, text.rfind("\n", 0, position)))
