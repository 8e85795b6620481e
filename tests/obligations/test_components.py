"""False claims about components, with the best evidence that a forger can give, and damaged evidence for true ones."""

from fractions import Fraction

import pytest

import sdn_exact as sx
from ledgers import Settling, every_cell
from sdn_exact.checker.answers import checked_reply
from sdn_exact.checker.check import MALFORMED
from sdn_exact.checker.stream import RecordReader
from sdn_exact.islands.walks.solving import solve
from sdn_exact.obligations import questions
from sdn_exact.obligations.closure import CellBox
from sdn_exact.obligations.components import PointOfCell
from sdn_exact.obligations.rejection import Rejected
from sdn_exact.proofs.records import rational_words
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.search import BranchAndBound
from small_networks import chain, diamond, random_network, stored

NORTH_EAST, NORTH_WEST, SOUTH_WEST, SOUTH_EAST = QUADRANTS = [
    [1, 0, 1, 0, 1],
    [0, 1, 1, 0, 1],
    [0, 1, 0, 1, 1],
    [1, 0, 0, 1, 1],
]
INSIDE, OPPOSITE = (Fraction(1, 32),) * 2, (Fraction(-1, 32),) * 2
RIVAL = [1, 1, 2]


def cells(keys):
    return [[key, []] for key in keys]


def forged(settling, witnesses=(), complete=False, box=Fraction(1, 8), paths=(), points=None, **hints):
    """Check a claim, with these paths and hints, and with a true answer to every other question."""
    argument, reply = settling.argument(witnesses, complete), None
    hints = {name: iter(values) for name, values in hints.items()}
    while True:
        try:
            question = argument.send(reply)
        except StopIteration:
            return True
        match question:
            case questions.Paths():
                records = [{"paths": list(paths)}]
            case CellBox():
                records = [{"box": rational_words([box] * 4)}]
            case questions.Hint():
                records = [{question.record: next(hints[question.record])}]
            case PointOfCell(_, cell) if points:
                records = [{"answer": [6, *points[cell.key]]}]
            case questions.HasPoint(system) | questions.FindPoint(system):
                records = [{"answer": solve(system).words}]
            case questions.Unsatisfiable(query):
                search = BranchAndBound([query], Work(1))
                records = [] if search.first_point() else list(search.records())
            case _:
                records = []
        reply = checked_reply(question, RecordReader(records))


def centres(keys):
    """A point of each quadrant of the diamond, denominator first."""
    return {tuple(key): [32, key[0] - key[1], key[2] - key[3]] for key in keys}


def outline(keys):
    return {"rival": RIVAL, "cells": cells(keys)}


def shell(inner, outer):
    return {"rival": RIVAL, "shell": [rational_words([Fraction(bound)] * 4) for bound in (inner, outer)]}


@pytest.fixture(scope="module")
def island():
    return Settling(diamond(), 0.3, points=[INSIDE])


def test_the_forger_can_prove_what_is_true(island):
    assert forged(island, [INSIDE], True, points=centres(QUADRANTS), island=[outline(QUADRANTS)], others=[[]])
    assert forged(island, [INSIDE], True, island=[shell(0.14, 0.2)], others=[[]])


@pytest.mark.parametrize("omitted", QUADRANTS[1:])
def test_a_neighbour_cannot_be_omitted(island, omitted):
    with pytest.raises(Rejected, match="neighbour"):
        forged(island, [INSIDE], island=[outline(key for key in QUADRANTS if key != omitted)])


@pytest.mark.parametrize(
    ("outlines", "failure"),
    [
        ([outline(QUADRANTS[:2]), outline(QUADRANTS[2:])], "neighbour"),
        ([outline(QUADRANTS), outline([*QUADRANTS[2:], *QUADRANTS[:2]])], "may be the same"),
        ([outline(QUADRANTS), shell(0.14, 0.2)], "may be the same"),
        ([shell(0.14, 0.2), shell(0.13, 0.2)], "may be the same"),
    ],
)
def test_one_island_cannot_be_split_in_two(island, outlines, failure):
    with pytest.raises(Rejected, match=failure):
        forged(island, [INSIDE, OPPOSITE], points=centres(QUADRANTS), island=outlines)


@pytest.mark.parametrize(
    ("stated", "failure"),
    [
        (shell(0.1, 0.2), "branch is still open"),
        (shell(0.1, 0.1), "no thickness"),
        (shell(0.14, 2), "no thickness"),
        (shell(0.16, 0.2), "too wide"),
        (shell(0.01, 0.2), "outside its shell"),
        (shell(0.14, 0.2) | {"rival": [1, 1, 40]}, "same class"),
        (outline([*QUADRANTS, [1, 0, 1, 0, 0]]), "two classes"),
    ],
)
def test_a_false_outline_is_rejected(island, stated, failure):
    with pytest.raises(Rejected, match=failure):
        forged(island, [INSIDE], island=[stated])


def test_a_box_must_hold_its_cell(island):
    with pytest.raises(Rejected, match="leaves its box"):
        forged(island, [INSIDE], box=Fraction(1, 9), island=[outline(QUADRANTS)])


def test_a_witness_must_be_joined_to_the_cells(island):
    with pytest.raises(Rejected, match="no path joins a witness"):
        forged(island, [OPPOSITE], points=centres(QUADRANTS), island=[outline(QUADRANTS)])


@pytest.mark.parametrize(
    ("paths", "failure"),
    [
        ([], "not stated"),
        ([[[], [[1, 1, 32], [1, 1, 1]]]], "changes its class|tie"),
        ([[[NORTH_EAST], [[1, 1, 32], [1, 1, 1]]]], "leaves its region"),
        ([[[NORTH_EAST, [1, 0, 1, 0, 0]], [[1, 1, 32], [1, 1, 16], [1, 1, 1]]]], "changes its class"),
        # The wide path of the other class ends on the island's edge, which joins nothing.
        ([[[NORTH_EAST], [[1, 1, 32], [1, 1, 16]]], [[[1, 0, 1, 0, 0]], [[1, 1, 16], [1, 1, 1]]]], "not stated"),
        ([[[], [[1, 1, 32], [-1, -1, -1]]]], "outside the domain"),
    ],
)
def test_an_island_cannot_be_called_wide(island, paths, failure):
    with pytest.raises(Rejected, match=failure):
        forged(island, [], True, paths=paths, others=[[]])


def test_a_path_cannot_pass_where_a_class_only_touches_itself():
    # Class 1 is where |x| > |y|, and where |x| > 0: the first touches itself in a point, the second along a line.
    for weights, is_joined in (([1, -1, 0], False), ([1, 0, 0], True)):
        settling = Settling(chain([[[1, 0, 0], [0, 1, 0]], [weights]], [sx.Abs()]), 0.75)
        settling.points, ends = [(Fraction(3, 4), Fraction(1, 4))], ([3, 1, 4], [-3, 1, 4])
        with pytest.raises(Rejected, match=r"tie|changes its class"):
            forged(settling, [], True, paths=[[[], [*ends]]], others=[[]])
        through = [[[1, 1, 1], [0, 1, 1]], [ends[0], [0, int(is_joined), 4], ends[1]]]
        if is_joined:
            assert forged(settling, [], True, paths=[through], others=[[]])
        else:
            with pytest.raises(Rejected, match="not through a common boundary"):
                forged(settling, [], True, paths=[through], others=[[]])


def test_a_network_that_jumps_needs_the_regions_of_a_path():
    with pytest.raises(Rejected, match="must name its regions"):
        forged(Settling(stored("hard/jump_only"), 0.1), paths=[[[], [[1, 1, 2]]]])


AROUND = [[QUADRANTS, [[1, 1, 32], [0, 1, 32], [-1, 0, 32], [0, -1, 32], [1, -1, 32]]]]
SPOKES = [[[], [[1, 1, 32], [x, y, 32]]] for x in (1, -1) for y in (1, -1)]


@pytest.mark.parametrize(
    ("keys", "paths", "alone", "failure"),
    [
        (QUADRANTS, SPOKES, False, "an island is not stated"),
        (QUADRANTS, AROUND, False, "no path joins two cells"),
        ([*QUADRANTS, *[NORTH_EAST] * 9], SPOKES, False, "may overlap"),
        (QUADRANTS, SPOKES, True, "neighbour"),
    ],
)
def test_an_island_cannot_pass_for_another_narrow_component(island, keys, paths, alone, failure):
    others = [[{"alone": alone, "cells": cells(keys)}]]
    with pytest.raises(Rejected, match=failure):
        forged(island, [], True, paths=paths, points=centres(QUADRANTS), others=others, facets=[[0, 1, 2]] * 4)


@pytest.mark.parametrize("label", [0, 1])
def test_one_of_two_classes_is_not_alone(island, label):
    with pytest.raises(Rejected, match="branch is still open"):
        forged(island, [], True, others=[[{"alone": True, "class": label}]])


def test_a_radius_of_exactly_r_makes_no_island():
    claim = {"paths": SPOKES, "points": centres(QUADRANTS), "facets": [[0, 1, 2]] * 4, "island": [outline(QUADRANTS)]}
    assert forged(Settling(diamond(), "0.12500001"), [INSIDE], **claim)
    with pytest.raises(Rejected, match="too large"):
        forged(Settling(diamond(), "0.125"), [INSIDE], **claim)


@pytest.fixture(scope="module")
def doors():
    network = random_network(24)
    settling = Settling(network, "30%", every_cell(network))
    return settling, settling.records()


def is_rejected(settling, records, **claim):
    try:
        settling.check(records, **claim)
    except (Rejected, *MALFORMED):
        return True
    return False


def test_no_cell_of_an_island_of_doors_can_be_left_out(doors):
    settling, records = doors
    islands = [record["island"] for record in records if "island" in record]
    assert any(len({tuple(key) for key, _ in one["cells"]}) < len(one["cells"]) for one in islands)
    for witness, stated in zip(settling.witnesses, islands):
        for omitted in range(1, len(stated["cells"])):
            fewer = stated | {"cells": stated["cells"][:omitted] + stated["cells"][omitted + 1 :]}
            with pytest.raises(Rejected, match="neighbour"):
                forged(settling, [witness], box=1, island=[fewer])


def test_damaged_records_are_rejected(doors):
    settling, records = doors
    assert not is_rejected(settling, records)
    for at in range(0, len(records), len(records) // 12):
        assert is_rejected(settling, records[:at] + records[at + 1 :])
        assert is_rejected(settling, records[:at])
    for at, record in enumerate(records):
        if "box" in record and at % 4 == 0:
            negated = {"box": [-word for word in record["box"][:-1]] + record["box"][-1:]}
            assert is_rejected(settling, [*records[:at], negated, *records[at + 1 :]])
    witnesses = settling.witnesses
    assert is_rejected(settling, records, witnesses=[witnesses[1], witnesses[0], *witnesses[2:]])
    assert is_rejected(settling, records, radius="1%")
