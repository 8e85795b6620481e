"""Nearly uniform samples of one piece. Whatever is computed from them is an estimate."""

from __future__ import annotations

import numpy as np

from sdn_solvers.feasibility import FeasibilityProblem
from sdn_solvers.matrix import Array, Matrix, Vector

_FEW_CHAINS = 64


def hit_and_run(
    problem: FeasibilityProblem, start: Vector, chains: int, steps: int, random: np.random.Generator
) -> Array:
    """Return (steps, chains, d) cube points. Each step stays on the chord that no hole interrupts, so in one piece."""
    size, width = len(start), max(map(len, problem.clauses), default=1)
    literals = [one for clause in problem.clauses for one in (*clause, *clause[:1] * (width - len(clause)))]
    # Centred on the start exactly, so that floats lose nothing in a tiny piece.
    exact = problem.forms[[one.hyperplane for one in literals]]
    local = Matrix.join([exact[:, :-1], exact @ Matrix.of([[u] for u in (*start, 1)])], axis=1).numerators
    scales = [one.sign * max(map(abs, row)) for one, row in zip(literals, local)]
    rows = np.array([[entry / scale for entry in row] for scale, row in zip(scales, local)])
    rows, origin = rows.reshape(-1, size + 1), Matrix.of(start).floats
    points, path = np.zeros((chains, size)), []
    for step in range(steps):
        directions = random.standard_normal((chains, size))
        if step > 2 * size and step % 4 and chains > 2 * size:  # Follow the piece's own shape, learnt from the chains.
            spread = points - points.mean(0)
            if chains > _FEW_CHAINS:  # Its triangular factor gives directions with the same distribution.
                spread = np.linalg.qr(spread, mode="r")
            directions = random.standard_normal((chains, len(spread))) @ spread
        low, high = _chord(rows, width, origin, points, directions)
        moves = random.uniform(size=chains) * (high - low) + low
        points = points + np.where(np.isfinite(moves), moves, 0)[:, None] * directions
        path.append(points)
    return origin + np.array(path)


def _chord(rows: Array, width: int, origin: Array, points: Array, directions: Array) -> tuple[Array, Array]:
    shape = (len(points), -1, width) if len(rows) else (len(points), 0, width)
    values, rates = (points @ rows[:, :-1].T + rows[:, -1]).reshape(shape), (directions @ rows[:, :-1].T).reshape(shape)
    with np.errstate(all="ignore"):
        zeros = -values / rates
        # A clause fails on the interval where all its literals do.
        opens = np.where(rates < 0, zeros, np.where((rates == 0) & (values > 0), np.inf, -np.inf)).max(2)
        closes = np.where(rates > 0, zeros, np.inf).min(2)
        sides = (np.sign(directions)[:, :, None] * [-1, 1] - (origin + points)[:, :, None]) / directions[:, :, None]
    holes = opens < closes
    low = np.where(holes & (closes <= 0), closes, -np.inf).max(1, initial=-np.inf)
    high = np.where(holes & (opens >= 0), opens, np.inf).min(1, initial=np.inf)
    return np.fmax(low, np.fmax.reduce(sides[:, :, 0], 1)), np.fmin(high, np.fmin.reduce(sides[:, :, 1], 1))
