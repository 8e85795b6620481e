"""A branch and bound over the peaks of a class's margin. docs/peak-proofs.md has the mathematics."""
