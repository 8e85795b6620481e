"""The steps of a straight-line program."""

from __future__ import annotations

from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from sdn_exact.encoding.form import ONE, Form
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text


class Step(NamedTuple):
    """`relu` makes a value of one form. `run` gives the outputs of the network under test, and `apply` of `network`.

    `>` and `>=` make a truth of one form, compared with 0. `and` and `or` make a truth of the truths `parts`.
    """

    kind: str
    forms: tuple[Form, ...] = ()
    parts: tuple[int, ...] = ()
    network: Network | None = None

    def results(self, under_test: Network) -> int:
        """Count the values that the step makes."""
        if self.kind in ("run", "apply"):
            return (self.network or under_test).outputs
        return 1 if self.kind == "relu" else 0

    def called(self, under_test: Network) -> Network | None:
        """Return the network that the step runs, if it runs one."""
        return under_test if self.kind == "run" else self.network

    @property
    def reads(self) -> set[int]:
        return {value for form in self.forms for value in form.terms} - {ONE}

    @property
    def is_truth(self) -> bool:
        return self.kind in (">", ">=", "and", "or")

    def to_json(self) -> dict[str, Any]:
        if not self.forms:
            return {self.kind: list(self.parts)}
        written: dict[str, Any] = {self.kind: [dict(_form_texts(form)) for form in self.forms]}
        if self.network is not None:
            written["layers"] = [
                {
                    "start": stage.affine.start,
                    "matrix": [[*map(exact_text, row)] for row in stage.affine.matrix.fractions()],
                    "activation": {"kind": stage.activation.kind}
                    | {k: str(v) for k, v in vars(stage.activation).items()},
                }
                for stage in self.network.stages
            ]
            if self.network.dropped:
                written["dropped"] = self.network.dropped
        return written


@lru_cache(256)  # Neighbouring alternatives repeat their bounds.
def _form_texts(form: Form) -> tuple[tuple[str, str], ...]:
    def text(term: int) -> str:
        if abs(term) == form.denominator:
            return "1" if term > 0 else "-1"
        return exact_text(Fraction(term, form.denominator))

    return tuple([("constant" if v == ONE else str(v), text(term)) for v, term in sorted(form.terms.items())])
