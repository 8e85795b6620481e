import math

from sdn_exact.specs.branch_and_bound.frontier import Frontier


def test_the_best_comes_first_and_then_the_newest():
    frontier = Frontier()
    for item, priority in (("old", 1), ("best", 2), ("new", 1)):
        frontier.add(item, priority)
    assert [frontier.take() for _ in range(4)] == ["best", "new", "old", None]


def test_cases_take_turns():
    frontier = Frontier()
    for item, case in (("a", 0), ("b", 0), ("c", 1)):
        frontier.add(item, 0, case)
    assert (frontier.waiting(0), frontier.waiting(1)) == (2, 1)
    assert [frontier.take(turn) for turn in range(3)] == ["b", "c", "a"]


def test_a_branch_is_open_until_it_is_closed():
    frontier = Frontier()
    frontier.add("parent", 5)
    frontier.take()
    frontier.add("child", 3)
    assert (set(frontier), frontier.highest_priority) == ({"parent", "child"}, 5)
    frontier.close("parent")
    assert (set(frontier), frontier.highest_priority) == ({"child"}, 3)
    frontier.close(frontier.take())
    assert not frontier and frontier.highest_priority == -math.inf
