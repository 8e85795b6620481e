"""Points and refutations, worked by hand."""

import pytest

from sdn_exact.checker.kernel import check_answer, check_point
from sdn_exact.obligations.rejection import Rejected
from sdn_exact.obligations.systems import ClauseSystem, FormTable
from sdn_exact.obligations.trees import EXACT_WITNESS, REFUTED

# x > 0, y > 0 and -x - y > 0 touch at the origin; form 3 is zero everywhere, and form 4 is 2x.
FORMS = {0: ([1, 0, 0], 1), 1: ([0, 3, 0], 3), 2: ([-1, -1, 0], 1), 3: ([0, 0, 0], 1), 4: ([2, 0, 0], 1)}


def answered(rows, words, plane=None, clauses=()):
    try:
        start = ClauseSystem(2) if plane is None else ClauseSystem.on_plane(plane, FORMS[plane])
        system = start.with_hyperplanes(FormTable.of(FORMS))._replace(rows=frozenset(rows), clauses=clauses)
        return check_answer(system, words[0], iter(words[1:])) or "empty"
    except Rejected:
        return "rejected"


def test_the_kernel_by_hand():
    assert answered([0, 2, 4], [REFUTED, 3, 0, 1, 1, 1, 2, 1]) == "empty"
    assert answered([0, 2, 4], [REFUTED, 3, 0, 2**80 + 1, 1, 2**80, 2, 2**80]) == "rejected"  # a changed multiplier
    assert answered([0, 2], [REFUTED, 3, 0, 1, 1, 1, 2, 1]) == "rejected"  # a row that is not assumed
    assert answered([0], [REFUTED, 1, 0, 0]) == "rejected"  # all weights zero
    assert answered([0], [REFUTED, -7, 1, 3, 1, 1, 3, -1]) == "rejected"  # a split on a zero form covers nothing
    assert answered([2], [REFUTED, 2, 0, 1, 0, -1], plane=0) == "rejected"  # the plane cancels itself
    assert answered([2], [REFUTED, -9, 2, 4, 1, 0, -2, 2, 4, -1, 0, 2], plane=0) == "rejected"  # a split in the plane
    assert answered([0], [REFUTED, 0], clauses=((1, 2),)) == "rejected"  # a clause that can still hold
    assert answered([0, 2], [EXACT_WITNESS, 2, 1, 1]) == [1, 1, 2]
    for point in ([2, 0, 1], [2, 2, 1], [-2, 1, 1], [0, 0, 0]):
        assert answered([0, 2], [EXACT_WITNESS, *point]) == "rejected"


@pytest.mark.parametrize("point", [[1, 1, 2], [0, 2], [0, 2, 2]])
def test_a_given_point_is_not_moved_onto_the_plane(point):
    system = ClauseSystem.on_plane(0, FORMS[0])
    check_point(system, [0, 1, 2])
    with pytest.raises(Rejected):
        check_point(system, point)
