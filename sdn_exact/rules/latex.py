"""Rules as LaTeX, rounded, for notebooks."""

from collections.abc import Sequence
from fractions import Fraction

from sdn_exact.model.numbers import to_float
from sdn_solvers.matrix import Vector

_SHOWN_LINES = 12


def latex_row(form: Vector, strict: bool, names: Sequence[str]) -> str:
    """Write `form > 0`, or `form >= 0` unless `strict`."""
    import sympy

    symbols = {sympy.Symbol(name): _latex_name(name) for name in names}
    rounded = (int(value) if value.denominator == 1 else sympy.N(to_float(value), 4) for value in map(Fraction, form))
    total = sympy.Add(*(value * symbol for value, symbol in zip(rounded, [*symbols, 1])))
    return sympy.latex(total, symbol_names=symbols) + (" > 0" if strict else r" \geq 0")


def latex_block(title: str, lines: Sequence[str]) -> list[str]:
    """Return the first few lines as rows of an `aligned` environment, with the title beside the first."""
    rows = [f"&{line}" for line in lines[:_SHOWN_LINES]]
    if rows:
        rows[0] = rf"\text{{{title}}}\quad{rows[0]}"
    if len(lines) > _SHOWN_LINES:
        rows.append(rf"&\text{{and {len(lines) - _SHOWN_LINES} more}}")
    return rows


def _latex_name(name: str) -> str:
    """A user's name stays text: every character that TeX or a page could act on is written by its code."""
    if name[:1].isalpha() and name.isascii() and name[1:].isdecimal():
        return f"{name[0]}_{{{name[1:]}}}"
    letters = (rf"\text{{{c}}}" if c.isalnum() or c == " " else rf"\unicode{{{ord(c)}}}" for c in name)
    return "".join(letters).replace(r"}\text{", "")
