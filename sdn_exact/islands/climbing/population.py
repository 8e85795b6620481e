"""A population of climbers, bred towards the places where a class can rise least above zero.

Nearly every climb ends on a high peak, since an island's basin is tiny. But from the shore of an island the margin can
hardly rise, and near one it rises slowly. So each climber first steps to the level 0, from above or below, and then
climbs a fixed length; those that end lowest are the parents of the next generation.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_exact.islands.climbing.margins import Margins
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import poll

_NEWTON_STEPS, _LONGEST_NEWTON_STEP = 4, 0.7
_CLIMBING_STEPS = 16
_MOMENTUM = 0.6
_TINY = 1e-30
_PARENTS_PER_CLASS = 16
_STRIDES_APART = 2
_STRIDES_OF_SCATTER = (0.3, 5.0)


class Breed(NamedTuple):
    """How one population is raised.

    Attributes
    ----------
    stride : float
        The length of a climb's first step, which sets the scale of the peaks that are looked for.
    generations : int
    is_relative : bool
        Whether a height is measured against the slopes nearby. If not, climbers gather where the network is flat,
        which is where the low peaks of a shallow network are, but is a waste of time in a deep one.
    """

    stride: float
    generations: int
    is_relative: bool


class Climbers(NamedTuple):
    """Where some climbs ended, whose margin each followed, and how far from zero it was: the less, the better."""

    points: Array
    labels: Array
    scores: Array

    @staticmethod
    def none(dimension: int) -> Climbers:
        return Climbers(np.empty((0, dimension)), np.empty(0, int), np.empty(0))

    def take(self, indices: Array | list[int]) -> Climbers:
        return Climbers(*(column[indices] for column in self))

    def joined(self, others: Climbers) -> Climbers:
        return Climbers(*map(np.concatenate, zip(self, others)))


def random_starts(count: int, dimension: int, random: np.random.Generator) -> Array:
    """Draw points of the cube's interior, of its faces of every dimension, and corners."""
    stretch = random.choice([0.6, 1, 1, 2, 2, 5, 1000], (count, 1))
    return np.clip(random.uniform(-1, 1, (count, dimension)) * stretch, -1, 1)


def climb(margins: Margins, points: Array, labels: Array, breed: Breed) -> Climbers:
    """Take each point to the level 0 of its label's margin, and then uphill by shrinking steps."""
    points = _to_level_zero(margins, points.astype(margins.dtype), labels)
    stride = breed.stride * max(1, (margins.dimension / 32) ** 0.5)  # A step's length is shared among the axes.
    heights, gradients = margins.with_gradients(points, labels)
    shortfalls, velocities = np.maximum(-heights, 0), np.zeros_like(points)
    best, best_heights, steepness = points.copy(), heights, np.zeros_like(heights)
    for step in range(_CLIMBING_STEPS):
        poll()
        uphill = _along_faces(points, gradients)
        steepness += np.sqrt(_squares(gradients))
        velocities = _MOMENTUM * velocities + uphill * ((1 - _MOMENTUM) / np.sqrt(_squares(uphill) + _TINY))[:, None]
        points = np.clip(points + stride * (1 - step / _CLIMBING_STEPS) * velocities, -1, 1)
        heights, gradients = margins.with_gradients(points, labels)
        np.copyto(best, points, where=(heights > best_heights)[:, None])
        best_heights = np.maximum(best_heights, heights)
    scores = (abs(best_heights) + shortfalls) / (steepness if breed.is_relative else 1)
    # On a plateau nothing rises either, but there is no peak.
    is_useful = np.isfinite(scores) & gradients.any(1)
    return Climbers(best.astype(float), labels, scores).take(is_useful)


def _to_level_zero(margins: Margins, points: Array, labels: Array) -> Array:
    for _ in range(_NEWTON_STEPS):
        heights, gradients = margins.with_gradients(points, labels)
        towards_zero = _along_faces(points, gradients * -np.sign(heights)[:, None])
        steps = towards_zero * (abs(heights) / (_squares(towards_zero) + _TINY))[:, None]
        points = np.clip(points + steps / np.maximum(1, abs(steps).max(1, keepdims=True) / _LONGEST_NEWTON_STEP), -1, 1)
    return points


def _along_faces(points: Array, directions: Array) -> Array:
    """Drop the components of each direction that lead out of the cube."""
    return directions * (points * np.sign(directions) < 1)


def _squares(vectors: Array) -> Array:
    return np.einsum("ij,ij->i", vectors, vectors)


def fittest(climbers: Climbers, stride: float) -> Climbers:
    """Keep the best few of each class, no two close together. The best come first, but no class has them all."""
    ranked: list[tuple[float, int]] = []
    for label in np.unique(climbers.labels):
        left = np.flatnonzero(climbers.labels == label)
        left = left[np.argsort(climbers.scores[left])]
        for rank in range(1, _PARENTS_PER_CLASS + 1):
            if not len(left):
                break
            ranked.append((rank * climbers.scores[left[0]], left[0]))
            left = left[abs(climbers.points[left] - climbers.points[left[0]]).max(1) > _STRIDES_APART * stride]
    return climbers.take([index for _, index in sorted(ranked)])


def offspring(parents: Climbers, count: int, stride: float, random: np.random.Generator) -> tuple[Array, Array]:
    """Return new starts and their labels, mostly from the first parents.

    Half are scattered about a parent, at many scales. The others keep close to it but for an axis or two, since peaks
    on the cube's faces often differ in few coordinates.
    """
    points, labels, _ = parents.take((random.random(count) ** 2 * len(parents.labels)).astype(int))
    least, most = np.log(_STRIDES_OF_SCATTER)
    spreads = stride * np.exp(random.uniform(least, most, (count, 1)))
    close = points[: count // 2]
    is_redrawn = random.random(close.shape) < 1.5 / close.shape[1]
    close[is_redrawn] = random.uniform(-1.3, 1.3, is_redrawn.sum())
    spreads[: count // 2] /= 5
    return np.clip(points + spreads * random.normal(size=points.shape), -1, 1), labels
