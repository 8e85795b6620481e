"""Damaged proofs are rejected."""

import json
import random
from fractions import Fraction
from functools import cache

import pytest

import sdn_exact as sx
from proof_tables import spelled_out
from sdn_exact.checker.check import check_lines
from sdn_exact.obligations.trees import BRANCH, DEFERRED, FLIP, REFUTED, SKIPPED, WITNESS
from small_networks import QUIET, diamond, gaussian, stored


@cache
def proof_of(kind):
    island, doors = stored("hard/hidden_island"), gaussian([5, 4, 4, 2], sx.Door(2), seed=1)
    atlas = sx.regions(island)
    return {
        "cells": lambda: sx.verify(island, radius="0.1", ratio="0.45").proof(),
        "cell edges": lambda: atlas.proof("edges"),
        "regions": lambda: sx.regions(doors, method="lp", **QUIET).proof(),
        "edges": lambda: sx.regions(doors, method="lp", **QUIET).proof("edges"),
        "joins": lambda: sx.regions(stored("hard/hidden_island_8d"), method="lp").proof("region_components"),
        "pieces": lambda: sx.verify(stored("hard/hidden_island_8d"), ratio=0).proof(),
        "narrow": lambda: sx.verify(diamond(size=5), radius="0.3", ratio=0).proof(),
        "adjacent": lambda: sx.adjacent(*(atlas[i] for i in atlas.edges()[3])),
        "apart": lambda: sx.adjacent(atlas[0], next(one for one in list(atlas)[1:] if not sx.adjacent(atlas[0], one))),
        "empty": lambda: sx.emptiness(diamond(), ["1110"], 1),
        "box": lambda: atlas[3].proof("bounding_box"),
        "ball": lambda: sx.region_at(diamond(), [0.01, 0.01]).proof("chebyshev_ball"),
    }[kind]()


KINDS = [
    "cells",
    "cell edges",
    "regions",
    "edges",
    "joins",
    "pieces",
    "narrow",
    "adjacent",
    "apart",
    "empty",
    "box",
    "ball",
]


class Copy:
    def __init__(self, kind):
        self.network, self.lines = proof_of(kind).network, [*map(spelled_out, proof_of(kind).lines())]
        self.header, self.claim = self.lines[0], self.lines[0]["claim"]

    def __getitem__(self, name):
        return next(line[name] for line in self.lines if name in line)

    def check(self):
        in_floats, exact = (check_lines(self.network, iter(self.lines), floats=floats) for floats in (True, False))
        assert bool(in_floats) == bool(exact)
        return in_floats

    def is_rejected(self, step):
        result = self.check()
        return not result and step in result.text


@pytest.mark.parametrize("kind", KINDS)
def test_a_whole_proof_survives_a_file_and_no_part_of_it_does(kind, tmp_path):
    proof, path = proof_of(kind), tmp_path / "claim.proof"
    proof.save(path)
    assert sx.check(proof.network, path) and sx.load_proof(path, proof.network).check()
    assert not sx.check(proof.network, path, sx.Box(-1, 2))
    assert "another network" in sx.check(diamond(0.3, proof.network.inputs), path).text
    whole = path.read_bytes()
    for length in [*range(0, len(whole) - 2, len(whole) // 7), whole.rindex(b'{"end"')]:
        path.write_bytes(whole[:length])
        assert not sx.check(proof.network, path)
    for line in random.Random(0).sample(range(1, whole.count(b"\n") - 1), min(6, whole.count(b"\n") - 2)):
        damaged = Copy(kind)
        is_hint = "corners" in damaged.lines.pop(line)
        assert bool(damaged.check()) == is_hint


@pytest.mark.parametrize("kind", ["cells", "regions", "joins", "pieces"])
def test_another_domain_decision_rule_or_count(kind):
    damaged = Copy(kind)
    damaged.header["domain"]["upper"][0] = "9"
    assert not damaged.check()
    damaged = Copy(kind)
    damaged.header["argmin"] = True
    assert not damaged.check()
    for name in Copy(kind).claim["counts"]:
        damaged = Copy(kind)
        damaged.claim["counts"][name] -= 1
        assert damaged.is_rejected("there are")


@pytest.mark.parametrize(
    ("kind", "change", "step"),
    [
        ("cells", {"radius": "0.04"}, "no island"),
        ("cells", {"radius": "0.17"}, ""),
        ("cells", {"ratio": "0.99"}, "left out"),
        ("cells", {"ratio": "0.01"}, "no protrusion"),
        ("cells", {"verdict": "robust"}, "supports the verdict not_robust"),
        ("narrow", {"radius": "0.25"}, "too wide"),
        ("pieces", {"radius": "60%"}, "may be an island"),
        ("pieces", {"ratio": "0.1"}, "cannot show"),
        ("empty", {"kind": "nonempty"}, "opposite"),
        ("empty", {"region": [1, 0, 1, 0, 1]}, ""),
        ("ball", {"radius": [1, 31]}, "breaks"),
    ],
)
def test_another_claim(kind, change, step):
    damaged = Copy(kind)
    damaged.claim |= change
    assert damaged.is_rejected(step)


def test_a_smaller_box():
    damaged = Copy("box")
    damaged.claim["upper"] = [1000 * word for word in damaged.claim["upper"]]
    damaged.claim["upper"][0] -= 1
    assert not damaged.check()


def test_a_dropped_region_cell_edge_link_or_finding():
    for kind, name, count, step in [
        ("regions", "regions", "regions", "list of regions"),
        ("cells", "cells", None, "cover"),
        ("edges", "edges", "edges", "list of edges"),
        ("cell edges", "edges", "edges", "list of edges"),
        ("edges", "crossings", None, "not searched"),
        ("joins", "links", None, ""),
        ("cells", "findings", None, "left out"),
    ]:
        damaged = Copy(kind)
        owners = [cell[0] for cell in damaged["cells"]] if name == "cells" else [0, 0]
        del damaged[name][next(i for i, owner in enumerate(owners) if owners.count(owner) > 1)]
        if count:
            damaged.claim["counts"][count] -= 1
        assert damaged.is_rejected(step), (kind, name, damaged.check())


def test_a_doubled_cell_or_finding():
    for name, step in (("cells", "overlap"), ("findings", "the same")):
        damaged = Copy("cells")
        damaged[name].append(damaged[name][0])
        assert damaged.is_rejected(step)


@pytest.mark.parametrize(
    "tree", [[DEFERRED], [SKIPPED], [FLIP, SKIPPED], [BRANCH], [REFUTED, 0], [WITNESS, 0, 0, 0, 0, 0]]
)
def test_a_dropped_branch(tree):
    damaged = Copy("regions")
    damaged["trees"][0][1] = tree
    assert not damaged.check()
    damaged = Copy("edges")
    max(damaged["crossings"], key=lambda crossing: len(crossing[3]))[3] = tree
    assert not damaged.check()


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(("kind", "name"), [("joins", "links"), ("edges", "crossings")])
def test_damage_is_found_on_any_number_of_cores(kind, name, workers):
    proof = Copy(kind)
    entries, at = proof[name], next(n for n, line in enumerate(proof.lines) if name in line)
    assert len(entries) >= 3
    proof.lines[at : at + 1] = [{name: entries[start::3]} for start in range(3)]
    assert check_lines(proof.network, iter(proof.lines), workers=workers)
    max(entries, key=lambda entry: len(entry[-1]))[-1][1:] = [2**45] * 8
    assert not check_lines(proof.network, iter(proof.lines), workers=workers)


def test_a_link_needs_a_region_on_each_side():
    damaged = Copy("joins")
    first, _, wall, answer = damaged["links"][0]
    damaged["links"].append([first, first, wall, answer])
    assert damaged.is_rejected("witness") or damaged.is_rejected("refuted")


def test_a_moved_witness():
    damaged = Copy("adjacent")
    damaged["answer"][2:] = [-word for word in damaged["answer"][2:]]
    assert damaged.is_rejected("witness")
    damaged = Copy("cells")
    damaged["findings"][0][1] = [9, 9, 10]
    assert damaged.is_rejected("no island")


@pytest.mark.parametrize("kind", ["cells", "joins", "narrow", "adjacent", "apart", "box"])
def test_fuzzed_files_never_crash_or_prove_something_else(kind, tmp_path):
    proof, path, rng = proof_of(kind), tmp_path / "claim.proof", random.Random(kind)
    proof.save(path)
    whole, claim = path.read_bytes(), proof.check().text
    body = whole.index(b"\n") + 1
    junk = [b"-", b"9" * 30, b"null", b"1.5", b'"0x"', b"[", b"]", b"{}", b"true", b"\xff", b"\n", b"1e999", b"", b",0"]
    for _ in range(40):
        at = rng.randrange(len(whole))
        path.write_bytes(whole[:at] + rng.choice(junk) + whole[at + rng.randrange(3) :])
        result = sx.check(proof.network, path)
        assert not result or at < body or kind == "narrow" or result.text == claim


@pytest.mark.parametrize(
    "line",
    [b"[" * 10**6, b"9" * 10**6, b" " * (33 * 2**20), json.dumps({"answer": [0, 10**15]}).encode()],
    ids=["deep", "digits", "long", "count"],
)
def test_outsized_lines_are_refused(line, tmp_path):
    proof, path = proof_of("empty"), tmp_path / "claim.proof"
    path.write_bytes(json.dumps(next(proof.lines())).encode() + b"\n" + line + b'\n{"end": 1}\n')
    assert not sx.check(proof.network, path)
    path.write_bytes(line)
    with pytest.raises(sx.FileError):
        sx.load_proof(path, proof.network)


def test_long_integers_survive_the_file(tmp_path):
    network = diamond(Fraction(1, 3**9000))
    sx.emptiness(network, ["1010"], 1).save(tmp_path / "claim.proof")
    assert "not empty" in sx.check(network, tmp_path / "claim.proof").text
