"""Evidence by halving a query's box: a tree of cuts, at whose leaves `BoxRule` must find no point.

The tree is a text with a character for each box, parents first and lower halves first: a letter for the input that is
halved, `CLOSED`, or `OPEN` for a box that later steps refute.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from string import ascii_lowercase

import numpy as np

from sdn_exact.checker.batches import spread
from sdn_exact.checker.box_bounds import Boxes, BoxRule
from sdn_exact.encoding.query import Query
from sdn_exact.obligations.rejection import Rejected, need
from sdn_solvers.matrix import Array

CUTS, CLOSED, OPEN = ascii_lowercase, ".", "?"
_BOXES_A_PART, _BOXES_AT_ONCE, _MOST_DEPTH = 1500, 128, 2000

InputBounds = tuple[list[float], list[float]]
_Subtrees = tuple[Array, Boxes]  # the place of each one's root in the text, and its box


class _Tree:
    def __init__(self, text: str, inputs: int) -> None:
        need(set(text) <= {*CUTS[:inputs], CLOSED, OPEN}, "the halves name something that is not an input")
        self.marks = np.frombuffer(text.encode("ascii"), np.uint8)
        self.ends = np.empty(len(text), np.intp)  # where each subtree ends
        ends: list[int] = []
        for place in reversed(range(len(text))):
            if text[place] in (CLOSED, OPEN):
                ends.append(place + 1)
            else:
                need(len(ends) >= 2, "the halves end while a box is still open")
                ends.pop()
            self.ends[place] = ends[-1]
        need(len(ends) == 1, "the halves are not one tree")
        depths = np.cumsum(1 - np.bincount(self.ends, minlength=len(text) + 1))
        need(depths.max() <= _MOST_DEPTH, f"a box is halved more than {_MOST_DEPTH} times")


def open_boxes(query: Query, text: str, workers: int, floats: bool = True) -> list[InputBounds]:
    """Return the bounds on the inputs of each open leaf, in order, if the rule refutes every closed one."""
    tree, rule = _Tree(text, query.circuit.inputs), BoxRule(query, floats=floats)
    found: dict[int, InputBounds] = {}
    parts = _parts(rule, tree, found)
    for leaves in spread(partial(_check_subtrees, rule, tree), ([part] for part in parts), workers):
        found.update(leaves)
    return [found[place] for place in sorted(found)]


def _parts(rule: BoxRule, tree: _Tree, found: dict[int, InputBounds]) -> Iterator[_Subtrees]:
    """Walk the top of the tree, and yield the subtrees below it, a few at a time."""
    pending = [(np.zeros(1, np.intp), rule.root())]
    while pending:
        places, boxes = pending.pop()
        total = (tree.ends[places] - places).sum()
        if total <= _BOXES_A_PART:
            yield places, boxes
        elif len(places) > _BOXES_AT_ONCE // 4:
            pending += _chunks((places, boxes), (len(places) + 1) // 2)
        else:
            pending.append(_descend(rule, tree, (places, boxes), found))


def _check_subtrees(rule: BoxRule, tree: _Tree, subtrees: _Subtrees) -> dict[int, InputBounds]:
    found: dict[int, InputBounds] = {}
    pending = _chunks(subtrees, _BOXES_AT_ONCE)
    while pending:
        pending += _chunks(_descend(rule, tree, pending.pop(), found), _BOXES_AT_ONCE)
    return found


def _chunks(subtrees: _Subtrees, size: int) -> list[_Subtrees]:
    places, (lower, upper) = subtrees
    parts = (slice(first, first + size) for first in range(0, len(places), size))
    return [(places[part], Boxes(lower[part].copy(), upper[part].copy())) for part in parts]


def _descend(rule: BoxRule, tree: _Tree, subtrees: _Subtrees, found: dict[int, InputBounds]) -> _Subtrees:
    """Check the roots that are closed, add the open ones to `found`, and return the halves of the rest."""
    (places, boxes), inputs = subtrees, len(rule.steps)
    is_refuted, marks = rule.tighten(boxes), tree.marks[places]
    for place in places[(marks == ord(CLOSED)) & ~is_refuted]:
        raise Rejected(f"the bounds do not refute box {place} of the halves")
    for row in np.flatnonzero(marks == ord(OPEN)):
        found[int(places[row])] = boxes.lower[row, :inputs].tolist(), boxes.upper[row, :inputs].tolist()
    cut = np.flatnonzero(marks >= ord(CUTS[0]))
    below = places[cut] + 1
    children = np.column_stack([below, tree.ends[below]]).ravel()
    return children, boxes.halved(cut, marks[cut].astype(np.intp) - ord(CUTS[0]), rule.steps)
