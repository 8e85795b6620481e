"""An upper bound on the share of the cube that some regions fill, from their explicit rules."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from operator import mul

from flint import arb, fmpq

from sdn_exact.checker.stream import RecordReader
from sdn_exact.obligations.grammar import integers, sign_of
from sdn_exact.obligations.questions import RegionsShare
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.systems import ClauseSystem

_SCALE = 1 << 1024


def check_regions_share(question: RegionsShare, reader: RecordReader) -> tuple[Fraction, Fraction]:
    stated = [*map(integers, reader.items("weights"))]
    need(len(stated) == len(question.keys), "a class's regions do not each have weights")
    bounds = (share_at_most(question.systems.inside(key), weights) for key, weights in zip(question.keys, stated))
    return Fraction(0), min(Fraction(1), sum(bounds, Fraction(0)))


def share_at_most(system: ClauseSystem, weights: Sequence[int]) -> Fraction:
    """Bound a system's share of the cube, given a weight for each row in the order of their codes, and a denominator.

    The weighted sum c + a · u is not negative in the system, so its exponential is at least 1 there. The mean of that
    on the cube is exp(c) Π sinh(aⱼ)/aⱼ: Chernoff's bound. FLINT's ball arithmetic bounds its own errors.
    """
    *numerators, denominator = weights
    need(len(numerators) == len(system.rows) and min(weights) >= 0 < denominator, "a region's weights are malformed")
    rows = [(*system.forms[code >> 1], sign_of(code) * weight) for code, weight in zip(sorted(system.rows), numerators)]
    if not rows:
        return Fraction(1)
    common = math.lcm(*(scale for _, scale, _ in rows))
    factors = [weight * (common // scale) for _, scale, weight in rows]
    columns = zip(*(form for form, _, _ in rows))
    *slopes, constant = (fmpq(sum(map(mul, factors, column)), common * denominator) for column in columns)
    mean = math.prod((arb(slope).sinh() / arb(slope) for slope in slopes if slope), start=arb(constant).exp())
    if not mean < 1:
        return Fraction(1)
    mantissa, exponent = (mean * _SCALE + 1).upper().man_exp()  # The 1 keeps a tiny bound from being a long number.
    return int(mantissa) * Fraction(2) ** int(exponent) / _SCALE
