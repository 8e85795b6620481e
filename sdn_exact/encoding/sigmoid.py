"""Formulas about the outputs of a dropped Sigmoid: sigmoid(z) > p iff z > logit(p) = ln(p / (1 - p)).

For a rational p the logit is irrational, except that logit(1/2) = 0. So it is known only by rational bounds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Context
from fractions import Fraction
from functools import lru_cache
from typing import Any

from sdn_exact.encoding.form import ONE, Form
from sdn_exact.encoding.program import Program, ProgramClaim
from sdn_exact.encoding.query import Claim, Query, Witness, ends_in_sigmoid
from sdn_exact.encoding.steps import Step
from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.wording import name_text

DIGITS = (16, 32, 64, 128, 256)
"""The precisions of the bounds on a logit, in the order in which they are tried."""
_HALF = Fraction(1, 2)


@lru_cache(4096)
def logit_bounds(probability: Fraction, digits: int) -> tuple[Fraction, Fraction]:
    """Return rationals on the two sides of ln(p / (1 - p)), for 0 < p < 1. `Decimal` rounds a logarithm correctly."""
    odds, context = probability / (1 - probability), Context(digits, Emin=-999, Emax=999, traps=[])
    first, second = (Fraction(context.ln(part)) for part in odds.as_integer_ratio())
    error = (first + second + 1) / 10 ** (digits - 1)
    return first - second - error, first - second + error


def as_meant(claim: Claim, logits: bool) -> Claim:
    """Return the claim about the model's own outputs; or with `logits`, about those before its dropped operator."""
    if logits or not (_with_endings(claim) and claim.about_values):
        return claim
    if isinstance(claim, ProgramClaim):
        return SigmoidClaim(claim.network, claim.box, claim.space, claim.program)
    raise _another_function(claim)


def _with_endings(claim: Claim) -> list[Network]:
    """Return the claim's networks whose final operator was dropped."""
    networks = claim.endings.values() if isinstance(claim, ProgramClaim) else [claim.network]
    return [network for network in networks if network.dropped]


def _another_function(claim: Claim) -> OptionError:
    network = min(_with_endings(claim), key=ends_in_sigmoid, default=claim.network)
    other_way = " Without it, a formula may compare the output of a final Sigmoid with a number or with another."
    return OptionError(
        f"The network ends in {name_text(str(network.dropped))}, which the import dropped, so this question "
        "about output values would be answered for another function. If you mean the values before it, add --logits "
        f"(logits=True).{other_way if ends_in_sigmoid(network) else ''}"
    )


@dataclass(frozen=True)
class SigmoidClaim(ProgramClaim):
    """A formula in which each network that dropped a Sigmoid gives the outputs after it.

    `digits` belongs to its proof, not to its meaning.
    """

    name = "sigmoid-formula"
    digits: int = DIGITS[0]

    def __post_init__(self) -> None:
        if not self.endings or not all(map(ends_in_sigmoid, self.endings.values())):
            raise _another_function(self)
        self._on_logits(lambda probability, sign: Form({}))  # Refuses any other use of an output.

    def queries(self, route: str) -> Iterator[Query]:
        """Make each irrational logit one more coordinate, anywhere within its bounds. The true value is among those."""
        space, places = self.space, dict[Fraction, int]()
        self._on_logits(lambda p, _: Form.variable(places.setdefault(max(p, 1 - p), len(space) + len(places))))
        lower, upper = ([logit_bounds(p, self.digits)[side] for p in places] for side in (0, 1))
        wider = space.times(Domain(lower, upper)) if places else space
        program = self._on_logits(
            lambda p, _: Form.variable(places[max(p, 1 - p)], 1 if p > _HALF else -1), added=len(places)
        )
        for query in ProgramClaim(self.network, self.box, wider, program).queries(route):
            yield replace(query, shown=(query.shown[0][: len(space)],))

    def strengthened(self, digits: int) -> ProgramClaim:
        """Return a claim about the logits whose every violation is one of this claim."""
        program = self._on_logits(lambda p, sign: Form.number(logit_bounds(p, digits)[1 if sign > 0 else 0]))
        return ProgramClaim(self.network, self.box, self.space, program)

    def is_violated_by(self, witness: Witness) -> bool:
        is_inside = len(witness) == 1 and self.space.admits(witness[0])
        return is_inside and any(self.strengthened(digits).is_violated_by(witness) for digits in DIGITS)

    def _on_logits(self, logit: Callable[[Fraction, int], Form], added: int = 0) -> Program:
        """Rewrite the program for the outputs before the Sigmoid, on a space with `added` more coordinates.

        `logit(p, sign)` stands for the logit of p, where an output is said to be above (1) or below (-1) it.
        """
        values, outputs, steps = [*map(Form.variable, range(self.program.variables))], set[int](), []
        for position, step in enumerate(self.program.steps):
            if all(outputs.isdisjoint(form.terms) for form in step.forms):
                steps.append(step._replace(forms=tuple(form.substituted(values) for form in step.forms)))
            elif step.kind in (">", ">=") and outputs.issuperset(step.forms[0].variables):
                steps.append(Step(step.kind, (self._compared(step.forms[0], values, logit),)))
            else:
                raise _another_function(self)
            results = range(len(values), len(values) + step.results(self.network))
            values += [Form.variable(index + added) for index in results]
            if position in self.endings:
                outputs.update(results)
        return Program(self.program.variables + added, tuple(steps), self.program.ties)

    def _compared(self, form: Form, values: Sequence[Form], logit: Callable[[Fraction, int], Form]) -> Form:
        """Return a form of the logits with the sign of a form of the probabilities."""
        first, *others = form.variables
        if len(others) == 1 and form[first] == -form[others[0]] and not form[ONE]:
            return form.substituted(values)
        if others:
            raise _another_function(self)
        threshold, sign = -form[ONE] / form[first], 1 if form[first] > 0 else -1
        if not 0 < threshold < 1:  # A sigmoid lies strictly between 0 and 1.
            return Form.number(sign if threshold <= 0 else -sign)
        return (values[first] - (0 if threshold == _HALF else logit(threshold, sign))) * sign

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"digits": self.digits}

    @property
    def outputs_meant(self) -> str:
        if all(network.outputs == 1 for network in self.endings.values()):
            return ", for the probability of class 1, after the final Sigmoid"
        return ", for the probabilities after the final Sigmoid"
