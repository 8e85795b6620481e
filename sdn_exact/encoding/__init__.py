"""A specification as a circuit, in exact arithmetic.

The checker trusts all of this package but `expressions` and `limits`, and none of it searches. How circuits are built
is part of the proof format, since proofs cite nodes and conditions by number.
"""
