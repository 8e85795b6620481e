"""A program's formula in words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sdn_exact.model.box import Box
from sdn_exact.model.numbers import exact_text
from sdn_exact.specs.meaning.form import ONE, Form

if TYPE_CHECKING:
    from sdn_exact.specs.meaning.program import ProgramClaim

_LONGEST, _LONGEST_ARGUMENTS = 600, 60


def formula_text(claim: ProgramClaim) -> str:
    """Write the violation, without the bounds that the whole space meets. A long formula is cut in the middle."""
    names, texts = _value_names(claim), list[str]()
    for kind, forms, parts, _ in claim.program.truths:
        if forms:
            texts.append(_cut(_comparison(forms[0], kind, names, claim.space), _LONGEST))
            continue
        shown = [texts[part] for part in parts if (kind, texts[part]) != ("and", "true")]
        joined = f" {kind} ".join(shown) or str(kind == "and").lower()
        texts.append(_cut(joined if len(shown) < 2 else f"({joined})", _LONGEST))
    return texts[-1]


def _value_names(claim: ProgramClaim) -> list[str]:
    names, plain = list(claim.space.input_names), tuple(map(Form.variable, range(len(claim.space))))
    for position, step in enumerate(claim.program.steps):
        if results := range(step.results(claim.network)):
            arguments = _cut(", ".join(_sum(form, names) for form in step.forms), _LONGEST_ARGUMENTS)
            if step.kind == "relu":
                names.append(f"relu({arguments})")
            elif step.kind == "run" and step.forms == plain:
                names += [f"y{index}" for index in results]
            else:
                names += [f"{'f' if step.kind == 'run' else f'g{position}'}({arguments})[{index}]" for index in results]
    return names


def _comparison(form: Form, kind: str, names: Sequence[str], space: Box) -> str:
    read = form.variables
    if len(read) == 1 and read[0] < len(space):
        least = min(form.at(space.lower), form.at(space.upper))
        if least > 0 or (least == 0 and kind == ">="):
            return "true"
    if read and form[read[0]] < 0:
        form, kind = -form, kind.replace(">", "<")
    return f"{_sum(form - form[ONE], names)} {kind} {exact_text(-form[ONE])}"


def _sum(form: Form, names: Sequence[str]) -> str:
    factors = [f"{exact_text(form[v])}·" for v in form.variables]
    terms = [{"1·": "", "-1·": "-"}.get(factor, factor) + names[v] for factor, v in zip(factors, form.variables)]
    return " + ".join(terms + [exact_text(form[ONE])] * (ONE in form.terms or not terms)).replace("+ -", "- ")


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"
