"""How near a batch of points comes to violating a claim, in floats. These only propose."""

from __future__ import annotations

import numpy as np

from sdn_exact.checker.rows.evaluation import excesses
from sdn_exact.encoding.comparisons import CloseClaim, SameClassClaim
from sdn_exact.encoding.form import ONE
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.properties import FairClaim, PairClaim, RobustOrAbstainClaim
from sdn_exact.model.activations import Activation, Clip, Gate, Max, Min
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import to_float
from sdn_solvers.matrix import Array
from sdn_solvers.rounding import TINY

_NOISE = 1e-11


def outputs_at(network: Network, points: Array) -> Array:
    *_, outputs = network.preactivations(points)
    return outputs


def pair_margins(claim: PairClaim, steps: Array, before: Array, after: Array) -> Array:
    """Return a number that is positive where outputs, whose inputs differ by `steps`, seem to break the claim."""
    if isinstance(claim, RobustOrAbstainClaim):
        return _class_margins(class_scores(claim.network, before), class_scores(claim.network, after), claim.abstain)
    return excesses(claim, steps, after - before) - _NOISE * abs(before).max(axis=1)


def fair_margins(claim: FairClaim, points: Array) -> Array:
    """Where two copies differ in class, the margin is the smaller of their leads, so that neither rests on a tie."""
    scores = []
    for setting in claim.settings:
        copies = points.copy()
        copies[:, [*setting]] = [*map(to_float, setting.values())]
        scores.append(class_scores(claim.network, outputs_at(claim.network, copies)))
    sides = np.array([(_class_margins(scores[0], one), _class_margins(one, scores[0])) for one in scores[1:]])
    return np.where(sides.min(axis=1) > 0, sides.min(axis=1), sides.max(axis=1)).max(axis=0)


def comparison_margins(claim: CloseClaim | SameClassClaim, points: Array) -> Array:
    old, new = (outputs_at(network, points) for network in claim.networks)
    if isinstance(claim, CloseClaim):
        return abs(new - old)[:, claim.outputs].max(axis=1) - to_float(claim.epsilon)
    old, new = class_scores(claim.network, old), class_scores(claim.other, new)
    margins = _class_margins(old, new)
    return np.minimum(margins, -_class_margins(old, old) - to_float(claim.margin)) if claim.margin else margins


class FormulaMargins:
    """A comparison's margin is its form. That of `or` is its parts' greatest."""

    def __init__(self, claim: ProgramClaim) -> None:
        self._claim = claim
        self._forms = [
            [(form.variables, [to_float(form[i]) for i in form.variables], to_float(form[ONE])) for form in step.forms]
            for step in claim.program.steps
        ]

    def __call__(self, points: Array) -> Array:
        values, truths = points, list[Array]()
        for step, forms in zip(self._claim.program.steps, self._forms):
            arguments = np.array([values[:, read] @ weights + constant for read, weights, constant in forms]).T
            if network := step.called(self._claim.network):
                values = np.hstack([values, outputs_at(network, arguments)])
            elif step.kind == "relu":
                values = np.hstack([values, np.maximum(arguments, 0)])
            elif forms:
                truths.append(arguments[:, 0] + (TINY if step.kind == ">=" else -TINY))
            else:
                parts = np.array([truths[part] for part in step.parts]).reshape(-1, len(points))
                truths.append(_all_of(parts) if step.kind == "and" else parts.max(axis=0, initial=-np.inf))
        return truths[-1]


def _all_of(margins: Array) -> Array:
    """Add up the shortfalls, so that mending any one part is a step up. Without one, return the least margin."""
    return np.minimum(margins, 0).sum(axis=0) + np.maximum(margins, 0).min(axis=0, initial=np.inf)


def pair_gradients(claim: PairClaim, steps: Array, before: Array, others: Array) -> tuple[Array, Array]:
    """Return `pair_margins` at the other points, and its gradients through their outputs."""
    network = claim.network
    *hidden, after = network.preactivations(others)
    margins, nudge = pair_margins(claim, steps, before, after), 1e-7 * (1 + abs(after).max(axis=1, keepdims=True))
    nudged = [pair_margins(claim, steps, before, after + nudge * axis) for axis in np.eye(network.outputs)]
    pulls, on_z = np.zeros((len(others), network.first_signals[-1])), (np.array(nudged) - margins).T / nudge
    for number, stage in reversed([*enumerate(network.stages)]):
        if number < len(hidden):
            own = slice(*network.first_signals[number : number + 2])
            on_z = _pulled(stage.activation, hidden[number], pulls[:, own])
        pulls[:, stage.affine.start : stage.affine.stop] += on_z @ stage.affine.matrix.floats[:, :-1]
    return margins, np.nan_to_num(pulls[:, : network.inputs])


def _pulled(activation: Activation, z: Array, pulls: Array) -> Array:
    """Carry a gradient back from an activation's outputs to its neurons."""
    if isinstance(activation, Max | Min):
        is_chosen = activation.choose(z)[:, :, None] == np.arange(activation.group_size)
        return (is_chosen * pulls[:, :, None]).reshape(z.shape)
    if isinstance(activation, Gate):
        return np.stack([0 * pulls, pulls * activation.choose(z)], axis=2).reshape(z.shape)
    if isinstance(activation, Clip):
        return pulls * (activation.choose(z) == 1)
    return pulls * activation.apply(z) / np.where(z == 0, 1, z)


def class_scores(network: Network, outputs: Array) -> Array:
    """Return a number for each class, of which the greatest wins."""
    if network.outputs == 1:
        return np.hstack([np.zeros_like(outputs), outputs])
    return -outputs if network.argmin else outputs


def _class_margins(before: Array, after: Array, abstain: int | None = None) -> Array:
    """Return by how much, afterwards, some class leads both the one that won before and the one that abstains."""
    labels, classes = before.argmax(axis=1)[:, None], np.arange(before.shape[1])
    is_kept = (classes == labels) | (classes == abstain)
    margins = np.where(is_kept, -np.inf, after).max(axis=1) - np.where(is_kept, after, -np.inf).max(axis=1)
    if abstain is None:
        return margins
    return np.minimum(margins, np.delete(before, abstain, axis=1).max(axis=1) - before[:, abstain])
