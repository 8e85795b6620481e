"""Small pieces of HTML for notebooks and pages. Each escapes the texts that it is given."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from typing import Any

from sdn_exact.views.style import MARKS, MUTED

MOST_ROWS = 8
_BAD, _GOOD = MARKS["island"], "#1560bd"
_VERDICTS = {"NOT ROBUST": _BAD, "VIOLATED": _BAD, "REJECTED": _BAD, "SAMPLING DIFFERS": _BAD}
_VERDICTS |= {"ROBUST": _GOOD, "HOLDS": _GOOD, "ACCEPTED": _GOOD, "SAMPLING AGREES": _GOOD}
_VERDICTS |= {"UNDECIDED": MUTED, "ESTIMATE": MUTED, "SO FAR": MUTED, "SHARE": _GOOD}
_LEFT = 'style="text-align:left"'


def asset(name: str) -> str:
    """Return a template, style sheet or script of the offline pages."""
    return (files("sdn_exact.views") / "assets" / name).read_text(encoding="utf-8")


def card(pieces: Iterable[str]) -> str:
    # The classes keep MathJax from reading a name with dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(pieces)}</div>'


def heading(text: str) -> str:
    """A verdict at the start is set on a badge."""
    verdict = re.match(rf"({'|'.join(_VERDICTS)})\b[:.]?", text)
    if verdict is None:
        return f'<p style="font-size:1.1em"><b>{escape(text)}</b></p>'
    style = f"background:{_VERDICTS[verdict[1]]};color:#fff;padding:2px 8px;border-radius:4px"
    return f'<p style="font-size:1.1em"><b style="{style}">{verdict[1]}</b> {escape(text[verdict.end() :])}</p>'


def paragraph(lines: Iterable[str], faint: bool = False) -> str:
    text = "<br>".join(escape(line) for line in lines if line)
    style = ' style="opacity:0.7;font-size:0.9em"' if faint else ""
    return f"<p{style}>{text}</p>" if text else ""


def block(text: str, most: int = 24) -> str:
    """Keep a text's own layout."""
    lines = text.splitlines()
    shown = "\n".join(lines if len(lines) <= most else [*lines[:most], f"… and {len(lines) - most:,} more lines"])
    return f'<pre style="white-space:pre-wrap;margin:0.5em 0">{escape(shown)}</pre>' if shown else ""


def table(header: Sequence[str], rows: Sequence[Sequence[Any]], total: int | None = None) -> str:
    """Each row's first cell names it. `total` counts the rows if only the first are given."""
    if not rows:
        return ""
    head = "".join(f"<th {_LEFT}>{escape(name)}</th>" for name in header)
    body = "".join(f"<tr>{''.join(map(_cell, row, ['th', *['td'] * len(row)]))}</tr>" for row in rows)
    more = paragraph([f"… and {total - len(rows):,} more"], faint=True) if total and total > len(rows) else ""
    top = f"<thead><tr>{head}</tr></thead>" if head else ""
    return f"<table>{top}<tbody>{body}</tbody></table>{more}"


def _cell(value: Any, tag: str) -> str:
    text = "–" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
    return f"<{tag} {_LEFT}>{escape(text)}</{tag}>"


def png_address(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def image(png: bytes, description: str) -> str:
    return f'<div><img alt="{escape(description)}" style="max-width:100%" src="{png_address(png)}"></div>'
