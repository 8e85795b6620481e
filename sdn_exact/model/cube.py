"""Cube coordinates, in which searches work: they map the free inputs of a box onto [-1, 1]."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from sdn_exact.model.numbers import to_float
from sdn_solvers.matrix import Array, Matrix, Vector


class CubeCoordinates:
    """The affine map between a box and the cube [-1, 1]^d, where d is its number of free inputs."""

    lower: Vector
    upper: Vector

    @cached_property
    def free(self) -> tuple[int, ...]:
        """The indices of the inputs that are not fixed."""
        return tuple(i for i in range(len(self.lower)) if self.lower[i] < self.upper[i])

    @cached_property
    def center(self) -> Vector:
        """The midpoint of each input's range."""
        return tuple((low + high) / 2 for low, high in zip(self.lower, self.upper))

    @cached_property
    def half_widths(self) -> Vector:
        """Half the width of each free input's range."""
        return tuple((self.upper[i] - self.lower[i]) / 2 for i in self.free)

    def from_cube(self, cube_point: Sequence[Fraction]) -> Vector:
        """Return the input that has these cube coordinates, exactly.

        Parameters
        ----------
        cube_point : sequence of Fraction
            One coordinate for each free input.
        """
        point = list(self.center)
        for i, half_width, u in zip(self.free, self.half_widths, cube_point, strict=True):
            point[i] += half_width * u
        return tuple(point)

    def to_cube(self, point: Sequence[Fraction]) -> Vector:
        """Return the cube coordinates of an input.

        Parameters
        ----------
        point : sequence of Fraction
            One coordinate for each input, fixed or free.
        """
        return tuple((point[i] - self.center[i]) / half for i, half in zip(self.free, self.half_widths))

    def from_cube_floats(self, cube_points: Array) -> Array:
        """Return the inputs that have these cube coordinates, in floating point.

        Parameters
        ----------
        cube_points : ndarray (samples, free inputs)
        """
        points = np.tile([*map(to_float, self.center)], (len(cube_points), 1))
        points[:, self.free] += cube_points * [*map(to_float, self.half_widths)]
        return points

    def on_cube(self, forms: Matrix) -> Matrix:
        """Rewrite affine forms of the inputs as forms of the cube coordinates.

        Parameters
        ----------
        forms : Matrix
            One form a row: its coefficients, then its constant.
        """
        constants = forms @ Matrix.of([[x] for x in (*self.center, 1)])
        return Matrix.join([forms[:, list(self.free)] * Matrix.of(self.half_widths), constants], axis=1)
