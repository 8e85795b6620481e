"""Floats decide ordinary proofs alone, stay within their bounds, and accept nothing that is false by a hair."""

import random
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest

import sdn_exact as sx
from proof_tables import spelled_out
from sdn_exact.checker import cell_findings, float_answers, passes, search_trees
from sdn_exact.checker.answers import checked_reply
from sdn_exact.checker.check import check_lines
from sdn_exact.checker.exact_cells import ExactCells
from sdn_exact.checker.float_balls import FloatBalls
from sdn_exact.checker.polytope import box_rows, clipped, simplices
from sdn_exact.checker.stream import RecordReader
from sdn_exact.model.activations import walls
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.kinds import obligations_of
from small_networks import QUIET, chain, diamond, gaussian, random_network, stored

HAIR, THIRD = Fraction(1, 2**70), Fraction(1, 3)
ONE_CORE = {"workers": 1, **QUIET}


def checked(proof, network=None, change=lambda lines: None, floats=True):
    """Check a proof's records, perhaps damaged, as if they were about another network."""
    network, lines = network or proof.network, [*map(spelled_out, proof.lines())]
    lines[0]["network"] = network.hash
    change(lines)
    return check_lines(network, iter(lines), workers=1, floats=floats)


def cells_of(network, floats=True):
    proof = sx.regions(network, method="vertices", **ONE_CORE).proof()
    question = next(obligations_of(network, proof.box, proof.claim).argument)
    return checked_reply(question, RecordReader(proof.records(), floats=floats))


def refuse(*_):
    raise AssertionError


@pytest.mark.parametrize("activation", [sx.Relu(), sx.Door(2), sx.Clip(-1, "0.5"), sx.Max(2)], ids=str)
def test_ordinary_proofs_need_no_exact_step(activation, monkeypatch):
    random = np.random.default_rng(3)
    layers = [
        random.normal(size=shape) for shape in ((6, 3), (6, activation.outputs(6) + 1), (3, activation.outputs(6) + 1))
    ]
    network = chain(layers, [activation] * 2)
    proofs = [sx.verify(network, ratio="0.45", method="regions", **ONE_CORE).proof()]
    proofs += [sx.regions(network, method=method, **ONE_CORE).proof("edges") for method in ("vertices", "lp")]
    with monkeypatch.context() as patch:
        patch.setattr(passes.Passes, "__init__", refuse)
        exact = [proof.check(1, floats=False).text for proof in proofs]
    monkeypatch.setattr(search_trees, "check_answer", refuse)
    monkeypatch.setattr(ExactCells, "polytope", refuse)
    monkeypatch.setattr(cell_findings._ExactBalls, "protrudes", refuse)
    assert all(results := [proof.check(1) for proof in proofs]) and [one.text for one in results] == exact


@pytest.mark.parametrize("seed", range(12))
def test_the_tiling_finds_what_volumes_and_clipping_do(seed):
    network = random_network(seed, 1 + seed // 4, gates=seed == 7)
    by_tests, by_volumes = cells_of(network), cells_of(network, floats=False)
    assert by_tests.tiling and not by_volumes.tiling
    for name in ("edges", "pieces", "components"):
        assert np.array_equal(getattr(by_tests, name), getattr(by_volumes, name))


@pytest.mark.parametrize("widths", [[1, 3, 2], [2, 4, 2], [3, 4, 2], [4, 3, 2]], ids=str)
def test_vertices_and_volumes_are_within_their_errors(widths):
    cells, size = cells_of(gaussian(widths, sx.Relu())), widths[0]
    polytopes, each = cells.tiling.cells.polytopes, np.arange(len(cells.owners))
    lower, upper = np.full((len(each), size), -0.375), np.full((len(each), size), 0.625)
    inside, is_lost = FloatBalls(cells, cells.tiling.cells, Thresholds.read(1, 1))._clipped(each, lower, upper)
    whole, box = polytopes.moments(), box_rows([Fraction(-3, 8)] * size, [Fraction(5, 8)] * size)
    assert cells.tiling.cells.is_plain.all() and not is_lost.any() and inside.errors.max() < 1e-6
    for cell, exact in enumerate(map(cells.exact.polytope, each)):
        own = polytopes.take(each[cell, None])
        vertices = np.array([[Fraction(entry, one.point[-1]) for entry in one.point[:-1]] for one in exact])
        assert len(vertices) == len(own.radii)
        for point, radius in zip(own.points.T, own.radii):
            assert abs(vertices - [*map(Fraction, point)]).max(1).min() <= radius
        for moments, polytope in ((whole, exact), (inside, clipped(exact, box))):
            volume = sum(Fraction(int(one.p), int(one.q)) for one, _ in simplices(polytope))
            assert abs(volume - Fraction(moments.volumes[cell])) <= moments.errors[cell]


def slit(width, scale=1):
    """Two parallel kinks, `width` apart. A large `scale` makes the second one's form by cancellation."""
    first = [[1, THIRD, -THIRD], [1 + scale, THIRD, 9 * scale], [scale, 0, 9 * scale + THIRD + width]]
    second = [[1, 0, 0, 1], [0, 1, -1, 0]]
    return chain([first, second, [[1, 1, 1]]], [sx.Abs(), sx.Relu()])


@pytest.mark.parametrize("scale", [1, 2**40])
@pytest.mark.parametrize("method", ["vertices", "lp"])
@pytest.mark.parametrize("claim", ["regions", "edges"])
def test_a_sliver_cannot_be_hidden_or_made_up(claim, method, scale):
    networks = [slit(width, scale) for width in (-THIRD, -HAIR, 0, HAIR, THIRD)]
    atlases = [sx.regions(network, method=method, **ONE_CORE) for network in networks]
    facts = [([region.pattern for region in atlas], np.array(atlas.edges()).tolist()) for atlas in atlases]
    assert facts[1] != facts[2] != facts[3]
    for proof, fact in zip((atlas.proof(claim) for atlas in atlases), facts):
        for network, truth in zip(networks, facts):
            is_accepted = bool(checked(proof, network))
            assert is_accepted if network is proof.network else truth == fact or not is_accepted


def test_a_radius_or_a_ratio_that_is_wrong_by_a_hair():
    # Class 1 is a triangle. Its centre is (-1/3, -1/3), so its ball is [-1, 1]^2, of which it fills just a half.
    triangle = chain([[[-1, -1, -THIRD]]], [], sx.Box([-1, -THIRD - 1], [2, 2]))
    for name, edge, options in (("radius", Fraction(4, 3), {"ratio": 0}), ("ratio", Fraction(1, 2), {"radius": 1})):
        below, above = (sx.verify(triangle, **options, **{name: edge + step}, **ONE_CORE) for step in (0, HAIR))
        assert len(below.findings) < len(above.findings) and below.proof().check(1) and above.proof().check(1)
        for report, value in ((below, edge + HAIR), (above, edge)):
            assert not checked(report.proof(), change=lambda lines: lines[0]["claim"].update({name: str(value)}))  # noqa: B023


@pytest.mark.parametrize("name", ["cancellation", "hairline_gap", "needle", "tiny_weights", "corner_touch"])
def test_hard_networks_get_the_same_answer_either_way(name):
    proofs = [sx.verify(stored(f"hard/{name}"), method="regions", **ONE_CORE).proof()]
    proofs.append(sx.regions(stored(f"hard/{name}_8d"), method="lp", **ONE_CORE).proof("edges"))
    assert all(proof.check(1) and proof.check(1).text == proof.check(1, floats=False).text for proof in proofs)


@pytest.mark.parametrize(("method", "name"), [*product(["lp"], ["trees", "crossings"]), ("vertices", "cells")])
def test_floats_accept_no_damage_that_exact_arithmetic_finds(method, name):
    proof = sx.regions(gaussian([2, 4, 4, 2], sx.Door(2), 1), method=method, **ONE_CORE).proof("edges")
    outcomes = set()
    for seed in range(25):

        def damage(lines, seed=seed):
            rng = random.Random(seed)
            words = rng.choice([one[-1] for line in lines for one in line.get(name, ()) if one[-1]])
            at = rng.randrange(len(words))
            words[at] = rng.choice([words[at] ^ 1, -words[at], words[at] // 2, words[at] + 2])

        outcomes.add((bool(checked(proof, change=damage)), bool(checked(proof, change=damage, floats=False))))
    assert (True, False) not in outcomes and (False, False) in outcomes


@pytest.mark.parametrize("activation", [sx.Door(2), sx.Relu()], ids=str)
def test_the_clauses_of_many_classes_are_kept_sparse_and_show_the_same(activation, monkeypatch):
    proof = sx.regions(gaussian([2, 4, 4, 5], activation), method="lp", **ONE_CORE).proof("edges")
    shown, results = float_answers.FloatAnswers.shown, []
    monkeypatch.setattr(float_answers.FloatAnswers, "shown", lambda *a: results.append(shown(*a)) or results[-1])
    assert proof.check(1)
    dense, results[:] = np.concatenate(results), []
    monkeypatch.setattr(float_answers, "_MOST_DENSE_MEMBERS", 0)
    assert proof.check(1) and dense.any() and np.array_equal(dense, np.concatenate(results))


def test_corners_are_only_hints():
    proof = sx.verify(gaussian([2, 3, 2], sx.Relu()), method="regions", **ONE_CORE).proof()
    changes = [lambda v: v[2:], lambda v: v[:2] * 2, lambda v: v + v, lambda v: v[::-1], lambda v: [10**30, -1, *v[2:]]]
    for change in changes:

        def damage(lines, change=change):
            corners = next(line["corners"] for line in lines if "corners" in line)
            corners[:] = map(change, corners)

        assert checked(proof, change=damage).text == proof.check(1).text


def test_a_missing_cell_is_missed_with_its_corners_too():
    proof = sx.regions(gaussian([2, 4, 2], sx.Door(2)), method="vertices", **ONE_CORE).proof()
    count = len(next(line["cells"] for line in proof.lines() if "cells" in line))
    for cell in range(count):

        def drop(lines, cell=cell):
            for table in (line[name] for line in lines for name in ("cells", "corners") if name in line):
                del table[cell]

        assert not checked(proof, change=drop)


@pytest.mark.parametrize("activation", [sx.Relu(), sx.Clip(-1, 1), sx.Max(3), sx.Min(3), sx.Gate()], ids=str)
def test_any_phases_have_one_that_an_input_is_on_the_side_of(activation):
    """The tiling leads each input to such a phase, among those that have cells."""
    unit, hyperplanes = activation.units(6)[0], activation.hyperplanes(6)
    for z in np.random.default_rng(0).normal(0, 2, (30, 6)):
        values = [z[plus] - (0 if minus is None else z[minus]) - constant for plus, minus, constant in hyperplanes]
        for present in combinations(unit, 2), combinations(unit, len(unit)):
            for phases in present:
                rows = ([wall for there in phases for wall in walls(here, there)] for here in phases)
                assert any(all(row.holds(values[row.hyperplane]) for row in own) for own in rows)


def test_peaks_narrow_cells_and_shares_without_floats():
    grid = sx.Box([-1, -1, -9, 0, 0], [1, 1, 9, 1, 1], integer=[2], one_hot=[[3, 4]])
    proofs = [
        sx.verify(network, ratio=0, method="islands", **ONE_CORE).proof()
        for network in (diamond(0.01), gaussian([3, 5, 2], sx.Relu(), 1), gaussian([2, 4, 2], sx.Door(2), 1))
    ]
    for network in (gaussian([3, 4, 4, 2], sx.Relu(), 1), gaussian([5, 4, 2], sx.Relu(), 1).replace(domain=grid)):
        proofs.append(sx.share(network, 1, precision="10%", **ONE_CORE).proof())
    assert all(proof.check(1, floats=False) for proof in proofs)
    higher = str(Fraction(proofs[-1].claim["upper"]))
    assert not checked(proofs[-1], change=lambda lines: lines[0]["claim"].update(lower=higher), floats=False)
