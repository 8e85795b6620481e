"""The links that the checker assumes exclude no point."""

from fractions import Fraction

from hypothesis import given, settings
from hypothesis import strategies as st

import sdn_exact as sx
from sdn_exact.encoding.circuit import Every
from sdn_exact.encoding.pairs import RunPair
from small_networks import random_network

QUARTERS = st.integers(0, 4).map(lambda n: Fraction(n, 4))  # A coarse grid meets kinks and ties.


def holds(circuit, condition, values):
    stated = circuit.conditions[condition >> 1]
    if isinstance(stated, Every):
        truth = all(holds(circuit, part, values) for part in stated.parts)
    else:
        truth = stated.sign * circuit.nodes[stated.node].form.at(values) > 0
    return not truth if condition & 1 else truth


def slopes(circuit, slope, values):
    """Return the slopes that a node may have, at most two."""
    if holds(circuit, slope.if_first, values):
        return [slope.first]
    return [slope.second] if holds(circuit, slope.if_second, values) else [slope.first, slope.second]


def equations(circuit):
    """Return, for each difference neuron, the form that its link sets to zero. It is that form's latest node."""
    signs = [circuit.conditions[part >> 1] for link in circuit.links for part in circuit.conditions[link >> 1].parts]
    forms = [circuit.nodes[sign.node].form for sign in signs]
    return {form.variables[-1]: form for form in forms if circuit.nodes[form.variables[-1]].is_difference}


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 200), st.lists(QUARTERS, min_size=4, max_size=4))
def test_every_pair_of_inputs_meets_the_links(seed, inputs):
    network = random_network(seed)
    pair = RunPair.within(network, network.box(sx.Box(-1, 1)), [Fraction(1)] * 2)
    circuit, values = pair.circuit, list(inputs)
    true_differences = equations(circuit)
    for index, node in enumerate(circuit.nodes[circuit.inputs :], circuit.inputs):
        z = node.form.at(values)
        allowed = [slope * z for slope in slopes(circuit, node.rising if z > 0 else node.falling, values)]
        equation = true_differences.get(index)
        values.append(allowed[0] if equation is None else -equation.at([*values, 0]) / equation[index])
        assert min(allowed) <= values[-1] <= max(allowed)
    assert all(holds(circuit, link, values) for link in circuit.links)
    before, after = (network.evaluate_exact([form.at(values) for form in point]) for point in pair.shown)
    changes = [b - a for a, b in zip(before, after)]
    assert [form.at(values) for form in pair.changes] == changes
    assert [form.at(values) for form in pair.changes_by_differences] == changes
