"""Each record's distance to another class: inputs of another class come that near, and none comes nearer."""

from __future__ import annotations

import math
from fractions import Fraction

from sdn_exact.encoding.circuit import TRUE, Circuit, Condition, negated
from sdn_exact.encoding.form import ONE
from sdn_exact.encoding.query import Query
from sdn_exact.encoding.runs import Run
from sdn_exact.encoding.wording import record_text
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.metric import Metric
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import bound_text, exact_text, outward, shown
from sdn_exact.model.wording import input_texts, name_text
from sdn_exact.obligations.grammar import ProofRecord, rationals
from sdn_exact.obligations.questions import Argument, Conclusion, Hint, Obligations, Unsatisfiable
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.specification_grammar import number
from sdn_solvers.matrix import Vector


class NextRecord(Hint):
    """Which is the next record, from where is its upper bound reached, and which ball shows its lower bound?"""

    record = "distance"


def whole_inputs(box: Domain) -> set[int]:
    """Return the inputs that take only whole values."""
    return set(box.integer).union(*box.one_hot)


def other_class(network: Network, box: Domain, label: int) -> Query:
    """Return the query for an input of a domain whose class is not `label`."""
    circuit = Circuit(box)
    return Query(
        circuit, TRUE, negated(Run(circuit, network, circuit.variables).has_class(label)), (circuit.variables,)
    )


def closer_than(query: Query, metric: Metric, center: Vector, distance: Fraction) -> Query:
    """Return the query for those points of `other_class` that are strictly less than a distance from `center`."""
    circuit, whole = query.circuit.copy(), whole_inputs(query.circuit.box)
    lower, upper, conditions = [0.0] * circuit.inputs, list(circuit.tops), list[Condition]()
    for i in metric.free:
        x, low, high = circuit.variables[i], *(center[i] + side * distance * metric.scales[i] for side in (-1, 1))
        if i in whole:  # The open interval holds the same integers as this closed one.
            low, high = Fraction(math.floor(low) + 1), Fraction(math.ceil(high) - 1)
        conditions += map(circuit.at_least if i in whole else circuit.above, (x - low, -x + high))
        for node in x.variables:  # The conditions imply these bounds, which the relaxations need.
            lower[node] = max(0.0, outward((low - x[ONE]) / x[node], -math.inf))
            upper[node] = min(upper[node], outward((high - x[ONE]) / x[node], math.inf))
    return Query(circuit, circuit.every(conditions), query.goal, query.shown, within=(lower, upper))


def distances(network: Network, domain: Domain, stated: ProofRecord) -> Obligations:
    metric, count = Metric(tuple(map(number, stated["scales"]))), stated["records"]
    need(len(metric.scales) == len(domain) and min(metric.scales) >= 0, "an input lacks a scale, or it is negative")
    need(type(count) is int and count > 0, "the claim is about no record")
    return Obligations(_argument(network, domain, metric, count), domain)


def _argument(network: Network, box: Domain, metric: Metric, count: int) -> Argument[Conclusion]:
    rows, sentences = [], []
    for case in range(count):
        stated = yield NextRecord()
        center = tuple(rationals(stated["record"], len(box)))
        need(box.admits(center), "a record lies outside the domain")
        label = network.classify_exact(center)
        lower: Fraction | float = Fraction()
        upper: Fraction | float = math.inf
        if stated["reached"] is not None:
            limit, inside = (tuple(rationals(point, len(box))) for point in stated["reached"])
            _require_approach(network, box, label, limit, inside)
            need(metric.distance(center, inside) < math.inf, "a witness changes an input that is not free")
            upper = metric.distance(center, limit)
        if stated["ball"] is not None:
            [radius] = rationals(stated["ball"], 1)
            need(radius >= 0, "a ball's radius is negative")
            query = other_class(network, box.with_bounds(*metric.ball(box, center, radius)), label)
            lower = math.inf if radius >= metric.farthest(box, center) else radius
            if 0 < upper <= radius:
                query, lower = closer_than(query, metric, center, Fraction(upper)), upper
            yield Unsatisfiable(query, case)
        rows.append(
            {
                "record": [*map(exact_text, center)],
                "class": label,
                "lower": bound_text(lower),
                "upper": bound_text(upper),
            }
        )
        record = record_text(box, center, most=None)
        sentences.append(f"({record}) has class {network.class_text(label)}, {_bounds_text(lower, upper)}")
    claim = {"kind": "distances", "scales": [*map(exact_text, metric.scales)], "records": count, "rows": rows}
    return Conclusion(";\n  ".join([_metric_text(box, metric), *sentences]), claim)


def _require_approach(network: Network, box: Domain, label: int, limit: Vector, inside: Vector) -> None:
    """Require that the segment from `inside` to `limit`, but perhaps for that end, has valid inputs of another class.

    A literal that holds at `inside`, and whose closure holds at `limit`, holds all the way. So the key stays the same.
    """
    need(box.admits(limit) and box.admits(inside), "a witness lies outside the domain")
    need(all(limit[i] == inside[i] for i in whole_inputs(box)), "a distance is approached by moving a whole input")
    key = network.key_exact(inside)
    need(key[-1] != label, "a witness has the record's own class")
    if limit != inside:
        forms = Forms(network, Domain([*map(min, limit, inside)], [*map(max, limit, inside)]))
        near, far = (forms.hyperplanes(key).at(forms.box.to_cube(point)) for point in (limit, inside))
        rules = forms.rules(key)
        for clause in (*zip(rules.rows), *rules.clauses):
            stays = (one.holds(far[one.hyperplane]) and one.sign * near[one.hyperplane] >= 0 for one in clause)
            need(any(stays), "a witness's region does not reach the input that it should approach")


def _bounds_text(lower: Fraction | float, upper: Fraction | float) -> str:
    low, high = (
        f"{bound_text(end)} ({shown(end)})"
        if isinstance(end, Fraction) and shown(end) != bound_text(end)
        else bound_text(end)
        for end in (lower, upper)
    )
    if lower == upper:
        return "and no such change gives another" if lower == math.inf else f"and the distance to another is {low}"
    return f"and the distance to another is at least {low}" + ("" if upper == math.inf else f" and at most {high}")


def _metric_text(box: Domain, metric: Metric) -> str:
    names, terms = input_texts(box.input_names), list[str]()
    for column in box.columns:
        scales = {i: metric.scales[i] for i in column.inputs}
        if column.categories and 0 < min(scales.values()) == max(scales.values()):
            terms.append(f"{exact_text(1 / scales[column.inputs[0]])} if {name_text(column.name)} changes")
        else:
            terms += [f"|Δ {names[i]}| / {exact_text(scale)}" for i, scale in scales.items() if scale]
    size = f"max({', '.join(terms) or 0})"
    return f"where a change stays in the domain, has the size {size}, and leaves every other input as it is"
