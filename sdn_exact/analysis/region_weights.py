"""Weights on a region's explicit rules that make Chernoff's bound on its volume small. Floats only propose them."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from sdn_exact.obligations.grammar import sign_of
from sdn_exact.obligations.systems import ClauseSystem
from sdn_solvers.matrix import Array, Matrix

_BARRIERS = np.geomspace(2, 0.01, 24)
_STEPS = np.array([0, 1 / 64, 1 / 16, 1 / 4, 1 / 2, 1])
_LEAST_SLOPE, _WEIGHT_BITS = 1e-3, 16


def chernoff_weights(systems: Sequence[ClauseSystem]) -> list[list[int]]:
    """Return weights for each system, as `checker.region_volumes.share_at_most` takes them."""
    rows = np.zeros((len(systems), max(1, *(len(one.rows) for one in systems)), systems[0].dimension + 1))
    rows[..., -1] = 1  # Rules that always hold fill up the shorter lists.
    norms: list[list[Fraction]] = []
    for number, system in enumerate(systems):
        norms.append([])
        for place, code in enumerate(sorted(system.rows)):
            form, denominator = system.forms[code >> 1]
            size = 1 << max(map(abs, form)).bit_length()
            rows[number, place] = [sign_of(code) * entry / size for entry in form]
            norms[-1].append(Fraction(size, denominator))
    with np.errstate(all="ignore"):
        weights = np.nan_to_num(np.rint(np.ldexp(_minimizer(rows), _WEIGHT_BITS)), posinf=0).tolist()
    exact = ([Fraction(int(w), 1 << _WEIGHT_BITS) / norm for w, norm in zip(*pair)] for pair in zip(weights, norms))
    return [Matrix.of([*one, 1]).numerators.tolist() for one in exact]


def _minimizer(rows: Array) -> Array:
    """Minimize the bound's logarithm, which is convex, by Newton's method with a shrinking barrier at 0."""
    weights, each, slopes = np.ones(rows.shape[:2]), np.arange(len(rows)), rows[..., :-1]
    for barrier in _BARRIERS:
        sums = (weights[:, None] @ slopes)[:, 0]
        sizes = np.maximum(abs(sums), _LEAST_SLOPE)
        means, variances = np.sign(sums) * (1 / np.tanh(sizes) - 1 / sizes), 1 / sizes**2 - 1 / np.sinh(sizes) ** 2
        gradient = rows[..., -1] + (slopes @ means[..., None])[..., 0] - barrier / weights
        hessian = slopes * variances[:, None] @ slopes.transpose(0, 2, 1)
        hessian += np.eye(rows.shape[1]) * (barrier / weights**2)[:, None]
        try:
            step = -np.linalg.solve(hessian, gradient[..., None])[..., 0]
        except np.linalg.LinAlgError:
            break
        step /= np.maximum(1, (-step / weights).max(1) / 0.9)[:, None]
        tried = weights[:, None] + _STEPS[:, None] * step[:, None]
        values = _logarithm(tried @ rows) - barrier * np.log(tried).sum(2)
        weights = tried[each, np.nan_to_num(values, nan=np.inf).argmin(1)]
    return weights


def _logarithm(forms: Array) -> Array:
    sizes = np.maximum(abs(forms[..., :-1]), _LEAST_SLOPE)
    return forms[..., -1] + (sizes + np.log(-np.expm1(-2 * sizes) / (2 * sizes))).sum(-1)
