"""Cells as spreadsheets spell them: decimal commas, marks between thousands, and signs for no value."""

import re
import unicodedata

_PLAIN = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|\d+/\d+)", re.I)
_COMMA = re.compile(r"[-+]?\d*,\d+(e[-+]?\d+)?", re.I)
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other} '’]\d{{3}})+([{mark}]\d*)?") for mark, other in (".,", ",.")
}
_AMOUNT = re.compile(r"[-+]?inf(inity)?|[-+−(]?[$€£¥]?\s?[-−]?\d[\d.,]*\s?[-%$€£¥)]?", re.I)
_MISSING = re.compile(r"[-–—?.]*|#?n[/.]?a\.?|<na>|nan|null|#[\w/]+[!?]", re.I)
_WORDS = {"true": "1", "false": "0"}


def readings(cell: str) -> dict[str, str]:
    """Return the plain number that a cell is under each decimal mark, "." or ",", that makes it one."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-") if not cell.isascii() else cell
    text = _WORDS.get(text.lower(), text)
    found = {}
    if _PLAIN.fullmatch(text):
        found = dict.fromkeys("." if "." in text else ".,", text)
    if _COMMA.fullmatch(text):
        found[","] = text.replace(",", ".")
    for mark, pattern in _GROUPED.items():
        if pattern.fullmatch(text):
            found[mark] = re.sub(rf"[^-+\d{mark}]", "", text).replace(",", ".")
    return found


def is_amount(cell: str) -> bool:
    """Tell whether a cell is meant as a number, even one that is refused, such as `5%`, `$3` or `inf`."""
    return bool((_AMOUNT.fullmatch(cell) and not re.fullmatch(r"\d\d?\.\d\d?\.\d+", cell)) or readings(cell))


def is_missing(cell: str) -> bool:
    """Tell whether a cell is empty, or says that it has no value."""
    return bool(_MISSING.fullmatch(cell.strip()))
