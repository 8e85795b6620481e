"""Every bound on rounding error that lets a float result stand for an exact one, and why it holds.

**The model.** In IEEE 754 binary64, rounding to nearest, an operation that does not overflow returns
(x ∘ y)(1 + δ) + η, with |δ| <= u = 2⁻⁵³ and |η| <= 2⁻¹⁰⁷⁵; η is the loss to underflow. A fused multiply-add obeys the
same bound with one rounding fewer. `ROUNDING` is 2u.

**Sums.** Take a sum of n products, in any order, fused or not. Each term passes through at most n roundings, so the
result is within ((1 + u)ⁿ - 1) · Σ |term| + n · 2⁻¹⁰⁷⁴ of the exact sum. For n · u < 1/2 the first factor is below
n · `ROUNDING`, and for any n that fits in memory it is barely over half of that. `sum_error(n)` allows n + 3 steps, of
which one is the rounding of the coefficients; the rest of its room covers the roundings in computing the bound itself.

**Underflow.** There is one floor, `TINY` = 2⁻³⁰⁰, which is used in two ways.

- It is added to an error bound, where it is far above any sum of η's.
- A nonzero magnitude is never taken to be below it. A product of three such magnitudes then cannot underflow, so a
  bound of zero means an exact zero, and a product keeps its sign.

Values below it are not wrong, only inconclusive: exact arithmetic decides them.

**Overflow.** A composed form whose L1 norm reaches `HUGE` has an infinite error. Below that, no sum of a few forms
overflows on the cube. An error that is infinite or NaN fails every comparison that would accept a result, and so does
a value that is NaN. Where large multipliers can overflow, as in a Farkas sum, the result must also be finite.

**Affine forms on the cube [-1, 1]ᵈ.** A term is at most its coefficient there, so Σ |term| is at most the form's L1
norm: see `form_errors`.

**Composed forms.** A neuron is z = b + Σ wᵢ hᵢ over m earlier forms hᵢ. Give each form a *slack* sᵢ that bounds its
error on the cube, plus ρ times its norm, where ρ is `composition_error`. The error that z inherits, that of its
rounded weights and that of its own sum are then together at most Σ |wᵢ| sᵢ + ρ ‖b‖. Adding ρ ‖z‖ makes that a slack
again. `SLACK_GROWTH` covers the rounding of this sum of positive terms. An activation's output c · z + t has the slack
|c| s + ρ |t|, and a hyperplane z - z' - t has the error s + s' + ρ |t|. Their own few roundings, and one evaluation at
a point, come out of the ρ ‖z‖ in s: that is why ρ allows for m + d + 8 steps.

A check that does more with a form than evaluate it once takes a small multiple of its error, one for each further sum.

**Bounds computed in floats.** Sums, products and quotients of nonnegative numbers lose a share of at most u a step.
`BOUND_GROWTH` makes up for 2⁴⁶ steps, `SLACK_GROWTH` for 2⁴², and `LONG_SUM_GROWTH` for 2³². The last is for a bound on
a value, where the others would be too coarse.

**Linear systems.** If R is near the inverse of A, with ‖I - RA‖ <= c < 1, then x is within ‖R (Ax - b)‖ / (1 - c) of
the solution of Ax = b. For c below `MOST_CONTRACTION` the factor is under 4/3, which `RESIDUAL_GROWTH` amply covers.

**Circuits.** In the branch and bound every value lies in [-1, 1]. Each bound or certificate is a sum of products in
which a node with weight w contributes magnitudes of at most |w| times its *size*, and a term passes through a few
roundings for each node at most. `circuit_error` allows eight for each node, and 8,192 more. Raising a weight, slope or
bound to `TINY` moves a term by at most that much, which sizes of at least `LEAST_SIZE` turn into a relative error.

**Passes.** Under a key, a hyperplane's value is a sum over the paths that lead to it, from an input, a bias or an
offset, of the product of the numbers on the path. So is a weighted sum of hyperplanes, computed forwards or
backwards. Its *size* is the same sum of magnitudes, which a forward pass over the magnitudes gives.

- However a matrix product orders or fuses its sums, a path is rounded once for each other term of each sum that it
  goes through, and a few times in each stage for its weight, its scale and their products. If that is at most n times
  in all, the result is within ((1 + u)ⁿ - 1) · size of the exact one. `sum_error(n)` is nearly twice that share, which
  covers the same roundings in the size itself. This assumes that a product adds up products, as BLAS does, and is not
  Strassen's.
- `LEAST_PASS_SIZE` = 2⁻⁹⁶⁰ is added to the magnitude of each nonzero weight, and to the size of each value. What
  underflow takes from either is then under 2⁻⁶⁰ of one more rounding. In a backward pass it takes η from a multiplier,
  which costs η times the size of what that multiplies.
- A weight or a pre-activation whose size reaches `LARGEST_PASS_SIZE` = 2³⁰⁰ gets an infinite one. So that cost is
  under 2⁻⁴⁷⁰, and `TINY` covers all of them. No forward sum of finite size overflows, since its partial sums are within
  its size. An infinite size makes all that it reaches infinite or NaN. A backward pass can overflow, which leaves its
  result infinite or NaN, and it must then not be used.

**Short formulas.** `GUARD` widens a result that a few thousand operations on well-scaled numbers gave, and
`PRODUCT_ERROR` one from products of matrices whose inner sizes add up to less than 2²².
"""

from sdn_solvers.matrix import Array

ROUNDING = 2.0**-52
TINY, HUGE = 2.0**-300, 2.0**1000
LEAST_SIZE = TINY * 2.0**70
LEAST_PASS_SIZE, LARGEST_PASS_SIZE = 2.0**-960, 2.0**300
SLACK_GROWTH = 1.001
BOUND_GROWTH = 1.01
LONG_SUM_GROWTH = 1 + 1e-6
MOST_CONTRACTION, RESIDUAL_GROWTH = 0.25, 1.5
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
