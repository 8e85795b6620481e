"""Every bound on rounding error that lets a float result stand for an exact one, and why it holds.

**The model.** In IEEE 754 binary64, rounding to nearest, an operation that does not overflow returns
(x ∘ y)(1 + δ) + η, with |δ| <= u = 2⁻⁵³ and |η| <= 2⁻¹⁰⁷⁵; η is the loss to underflow. A fused multiply-add obeys the
same bound with one rounding fewer. `ROUNDING` is 2u.

**Sums.** Take a sum of n products, in any order, fused or not. Each term passes through at most n roundings, so the
result is within ((1 + u)ⁿ - 1) · Σ |term| + n · 2⁻¹⁰⁷⁴ of the exact sum. For n · u < 1/2 the first factor is below
n · `ROUNDING`. Rounding the coefficients first adds one step. That is `sum_error(n)`, in which the factor of two to
spare also covers the few roundings in computing the bound itself.

**Underflow.** There is one floor, `TINY` = 2⁻³⁰⁰, which is used in two ways.

- It is added to an error bound, where it is far above any sum of η's.
- A nonzero magnitude is never taken to be below it. A product of three such magnitudes then cannot underflow, so a
  bound of zero means an exact zero, and a product keeps its sign.

Values below it are not wrong, only inconclusive: exact arithmetic decides them.

**Overflow.** A form whose L1 norm reaches `HUGE` has an infinite error. Below that, no sum of a few forms overflows on
the cube. Every test is written so that infinity and NaN fail it.

**Affine forms on the cube [-1, 1]ᵈ.** A term is at most its coefficient there, so Σ |term| is at most the form's L1
norm: see `form_errors`.

**Composed forms.** A neuron is z = b + Σ wᵢ hᵢ over m earlier forms hᵢ. Give each form a *slack* sᵢ that bounds its
error on the cube, plus ρ times its norm, where ρ is `composition_error`. The error that z inherits, that of its
rounded weights and that of its own sum are then together at most Σ |wᵢ| sᵢ + ρ ‖b‖. Adding ρ ‖z‖ makes that a slack
again, and also covers one evaluation of z at a point. `SLACK_GROWTH` covers the rounding of this sum of positive terms.

**Circuits.** In the branch and bound every value lies in [-1, 1]. Each bound or certificate is a sum of products in
which a node with weight w contributes magnitudes of at most |w| times its *size*, and a term passes through a few
roundings for each node at most. `circuit_error` allows eight for each node, and 8,192 more. Raising a weight, slope or
bound to `TINY` moves a term by at most that much, which sizes of at least `LEAST_SIZE` turn into a relative error.

**Short formulas.** `GUARD` widens a result that a few thousand operations on well-scaled numbers gave, and
`PRODUCT_ERROR` one from products of matrices whose inner sizes add up to less than 2²².
"""

from sdn_solvers.matrix import Array

ROUNDING = 2.0**-52
TINY, HUGE = 2.0**-300, 2.0**1000
LEAST_SIZE = TINY * 2.0**70
SLACK_GROWTH = 1.001
GUARD = 1e-12
PRODUCT_ERROR = 2.0**-30


def sum_error(terms: int) -> float:
    """Bound the error of a sum of products with rounded coefficients, as a share of the sum of their magnitudes."""
    return (terms + 3) * ROUNDING


def form_errors(forms: Array) -> Array:
    """Bound what rounding each form's coefficients, and then evaluating it on the cube, can lose."""
    return sum_error(forms.shape[1]) * abs(forms).sum(1) + TINY


def composition_error(reads: int, dimension: int) -> float:
    """Return ρ for layers that read at most `reads` values, on a cube of that dimension."""
    return sum_error(reads + dimension + 5)


def circuit_error(nodes: int) -> float:
    """Bound the error of a bound or certificate on a circuit, as a share of the sum of its terms' sizes."""
    return 4 * (nodes + 1024) * ROUNDING
