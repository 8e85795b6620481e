"""Refuting a goal that contradicts itself, whatever the network computes.

Identical sub-networks share their nodes, so a claim that two copies give one class leaves such a goal. The branch and
bound would not notice: it halves the box until few neurons are unstable, and only then splits the alternatives.
"""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

from sdn_exact.checker.branch_bounds import refutes
from sdn_exact.encoding.branch import Branch
from sdn_exact.encoding.circuit import Condition, Sign, negated
from sdn_exact.encoding.form import ONE, Form
from sdn_exact.encoding.query import Query
from sdn_exact.specs.branch_and_bound.exact import Record
from sdn_solvers.stopping import polling

_MOST_STEPS = 2000


def refutation_by_logic(query: Query) -> list[Record] | None:
    """Split the goal's alternatives. Return the steps if every branch contradicts itself, and otherwise None."""
    branches, records = [Branch.root(query)], list[Record]()
    branches[0].settle()
    for _ in polling(range(_MOST_STEPS)):
        if not branches:
            return records
        branch = branches.pop()
        if not branch.settle_changes():
            records.append({"conflict": True})
            continue
        needed = list(_needed(branch, query.goal))
        if weights := _opposite_comparisons(branch, [one for one in needed if branch.truth(one) > 0]):
            records.append({"refute": [[node, hex(weight)] for node, weight in weights.items()]})
            continue
        alternative = next((one for one in needed if not branch.truth(one)), None)
        if alternative is None:
            break
        records.append({"split": alternative})
        branches += reversed(branch.split(alternative))
    return None


def _needed(branch: Branch, goal: Condition) -> Iterator[Condition]:
    """Yield the signs that the goal rests on, and an open alternative of each disjunction that is not yet met."""
    pending, seen = [goal], set[Condition]()
    while pending:
        if (condition := pending.pop()) in seen:
            continue
        seen.add(condition)
        entry = branch.circuit.conditions[condition >> 1]
        if isinstance(entry, Sign) or not branch.truth(condition):
            yield condition
        elif condition & 1:
            pending.append(max(map(negated, entry.parts), key=branch.truth))
        else:
            pending += entry.parts


def _opposite_comparisons(branch: Branch, signs: list[Condition]) -> dict[int, int] | None:
    """Return weights that refute two comparisons of one form with different numbers, such as y > 1 and y < 0."""
    seen: dict[Form, list[tuple[int, Fraction]]] = {}
    for sign in (branch.circuit.conditions[condition >> 1] for condition in signs):
        form = branch.circuit.nodes[sign.node].form if isinstance(sign, Sign) else Form({})
        if isinstance(sign, Sign) and not form.is_constant:
            scale = form[max(form.terms)]
            parallel = seen.setdefault((form - form[ONE]) * (1 / scale), [])
            for other, other_scale in parallel:
                first, second = (other_scale / scale).as_integer_ratio()
                for side in (1, -1):
                    weights = {sign.node: side * first, other: -side * second}
                    if other != sign.node and refutes(branch, {k: Fraction(w) for k, w in weights.items()}):
                        return weights
            parallel.append((sign.node, scale))
    return None
