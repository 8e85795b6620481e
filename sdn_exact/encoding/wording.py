"""A program's formula, and a record, in words."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cache, partial

from sdn_exact.encoding.form import ONE, Form
from sdn_exact.encoding.steps import Step
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text, shown
from sdn_exact.model.wording import input_texts, listed, name_text

_LONGEST_VALUE, _LONGEST_TRUTH = 60, 200
_SHORT_RECORD, _LONG_RECORD = 16, 100


def value_text(value: Fraction | str, is_exact: bool = False) -> str:
    return name_text(value) if isinstance(value, str) else (exact_text if is_exact else shown)(value)


def record_text(box: Domain, point: Sequence[Fraction], most: int | None = _LONG_RECORD) -> str:
    """Write "age = 40, sex = f". A long record's zeros are only counted, and after `most` others the text is cut.

    With no `most`, no number is rounded either.
    """
    record, names = box.record(point), dict(zip(box.input_names, input_texts(box.input_names)))
    kept = {name: value for name, value in record.items() if value != 0 or len(record) <= _SHORT_RECORD}
    cells = [f"{names.get(name) or name_text(name)} = {value_text(value, not most)}" for name, value in kept.items()]
    zeros = [f"0 in {len(record) - len(kept):,} of the {len(record):,} inputs"] if len(kept) < len(record) else []
    return ", and ".join([*filter(None, [listed(cells, ", ", most)]), *zeros])


class _Definitions(dict[str, str]):
    """The names of long parts. Each is written once, so the text grows no faster than the program."""

    def named(self, text: str, letter: str, longest: int) -> str:
        return text if len(text) <= longest else self.setdefault(text, f"{letter}{len(self)}")


def formula_text(steps: Sequence[Step], network: Network, space: Domain) -> str:
    """Write the whole violation, but for the bounds that every point of the space meets."""
    definitions = _Definitions()
    names, texts = _value_names(steps, network, space, definitions), list[str]()
    comparison = cache(partial(_comparison, names=names, space=space))
    for kind, forms, parts, _ in (step for step in steps if step.is_truth):
        if forms:
            texts.append(comparison(forms[0], kind))
        elif len(kept := [texts[part] for part in parts if (kind, texts[part]) != ("and", "true")]) < 2:
            texts.append(kept[0] if kept else {"and": "true", "or": "false"}[kind])
        else:
            texts.append("(" + f" {kind} ".join(definitions.named(text, "t", _LONGEST_TRUTH) for text in kept) + ")")
    defined = "; ".join(f"{name} is {text}" for text, name in definitions.items())
    return f"{texts[-1]}, where {defined}" if defined else texts[-1]


def forms_text(forms: Sequence[Form], steps: Sequence[Step], network: Network, space: Domain) -> tuple[list[str], str]:
    """Write forms of a program's values. Return them, and the clause that defines any long parts."""
    definitions = _Definitions()
    names = _value_names(steps, network, space, definitions)
    defined = "; ".join(f"{name} is {text}" for text, name in definitions.items())
    return [_sum(form, names) for form in forms], f", where {defined}" if defined else ""


def _value_names(steps: Sequence[Step], network: Network, space: Domain, definitions: _Definitions) -> list[str]:
    names, plain = input_texts(space.input_names), tuple(map(Form.variable, range(len(space))))
    for step in steps:
        results = range(step.results(network))
        if step.kind == "run" and step.forms == plain:
            names += [f"y{index}" for index in results]
        elif results:
            function = "relu" if step.kind == "relu" else "f"
            if step.network is not None:
                ending = f" and a final {step.network.dropped}" if step.network.dropped else ""
                function = definitions.named(f"the network with the hash {step.network.hash}{ending}", "g", 0)
            arguments = ", ".join(_sum(form, names) for form in step.forms)
            call = definitions.named(f"{function}({arguments})", "v", _LONGEST_VALUE)
            names += [call] if step.kind == "relu" else [f"{call}[{index}]" for index in results]
    return names


def _comparison(form: Form, kind: str, names: Sequence[str], space: Domain) -> str:
    read = form.variables
    if len(read) == 1 and read[0] < len(space):
        least = form.ratio_at(space.lower if form.terms[read[0]] > 0 else space.upper)[0]
        if least > 0 or (least == 0 and kind == ">="):
            return "true"
    sign, kind = (-1, kind.replace(">", "<")) if read and form.terms[read[0]] < 0 else (1, kind)
    if len(read) == 1 and abs(form.terms[read[0]]) == form.denominator:
        left = names[read[0]]
    else:
        left = _sum((form - form[ONE]) * sign, names)
    return f"{left} {kind} {exact_text(Fraction(-sign * form.terms.get(ONE, 0), form.denominator))}"


def _sum(form: Form, names: Sequence[str]) -> str:
    factors = [f"{exact_text(form[v])}·" for v in form.variables]
    terms = [{"1·": "", "-1·": "-"}.get(factor, factor) + names[v] for factor, v in zip(factors, form.variables)]
    if ONE in form.terms or not terms:
        terms.append(exact_text(form[ONE]))
    return terms[0] + "".join(f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in terms[1:])
