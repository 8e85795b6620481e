"""The words of a search tree over the prefixes of keys. Searches write them and the checker reads them.

A tree is a flat list of integers, in preorder. docs/proof-format.md has the grammar.
"""

REFUTED = 0  # then a refutation of this prefix
BRANCH = 1  # then a tree for each phase of the next unit
DEFERRED = 2  # another record holds this prefix's tree
WITNESS = 3  # then a point, in units of 2^-POINT_BITS
SKIPPED = 4  # no region in question has this prefix
FLIP = 5  # crossing this wall changes one unit alone; then the tree of that key
EXACT_WITNESS = 6  # then a denominator, and a point in units of its inverse

POINT_BITS = 44
