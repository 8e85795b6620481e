"""Numbers as spreadsheets spell them: decimal commas, and marks between thousands."""

import re
import unicodedata

_PLAIN = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|\d+/\d+)", re.I)
_COMMA = re.compile(r"[-+]?\d*,\d+(e[-+]?\d+)?", re.I)
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other} '’]\d{{3}})+([{mark}]\d*)?") for mark, other in (".,", ",.")
}
_CELL = re.compile(r"""(?<![^\s;|"])[-+−]?\d[\d.,]*(?:[eE][-+]?\d+)?(?![^\s;|"])""")
_WORDS = {"true": "1", "false": "0"}


def readings(cell: str) -> dict[str, str]:
    """Return the plain number that a cell is under each decimal mark, "." or ",", that makes it one."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-") if not cell.isascii() else cell
    text = _WORDS.get(text.lower(), text)
    found = {}
    if _PLAIN.fullmatch(text):
        found["."] = text
    if _COMMA.fullmatch(text):
        found[","] = text.replace(",", ".")
    for mark, pattern in _GROUPED.items():
        if pattern.fullmatch(text):
            found[mark] = re.sub(rf"[^-+\d{mark}]", "", text).replace(",", ".")
    return found


def decimal_marks(rows: list[str]) -> set[str]:
    """Return the decimal marks that some cell proves to be in use. `1,234` and `1.234` prove nothing."""
    marks: set[str] = set()
    for row in rows:
        wanted = {".", ","} - marks
        if any(mark in row for mark in wanted):
            for found in map(readings, _CELL.findall(row)):
                if len(found) == 1 and "." in next(iter(found.values())):
                    marks |= found.keys()
    return marks
