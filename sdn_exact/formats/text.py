"""Text files that people type."""

import unicodedata
from pathlib import Path

from sdn_exact.errors import FileError


def read_text(file: Path) -> str:
    try:
        return unicodedata.normalize("NFC", file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise FileError(f"{file} is not UTF-8 text. Save it as UTF-8; from a spreadsheet, as CSV UTF-8.") from None
