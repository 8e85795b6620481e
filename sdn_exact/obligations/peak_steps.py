"""The words of a case split over peaks. The search writes them and the checker reads them.

A record lists steps in preorder. A step from 0 up cuts that node's position at the next number. docs/peak-proofs.md has
the grammar.
"""

INSIDE = -1  # then an axis, and two numbers to stretch the box to
REFUTED = -2  # REFUTED - n: then n slots, and their weights

STEP_TYPE, SLOT_TYPE, NUMBER_TYPE = "<i2", "<u2", "<f4"
