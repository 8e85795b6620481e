"""The provers answer the questions on their own, and the checker agrees."""

import ast
from pathlib import Path

import pytest

import sdn_exact as sx
from sdn_exact.proofs import proof
from small_networks import QUIET, lifted, random_network


@pytest.mark.parametrize("copies", [1, 3], ids=["cells", "trees"])
@pytest.mark.parametrize("seed", range(6))
def test_every_stage_has_a_proof_with_the_counts_of_the_plane(seed, copies):
    network = random_network(seed)
    counts = sx.regions(network).proof("components").claim["counts"]
    atlas = sx.regions(lifted(network, copies), **QUIET)
    for stage in ("regions", "region_components", "components"):
        result = atlas.proof(stage).check(workers=1)
        assert result and result.claim["counts"].items() <= counts.items()


def test_only_the_proof_object_imports_the_checker():
    for file in Path(proof.__file__).parent.glob("*.py"):
        nodes = ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        imported = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        assert file.name == "proof.py" or not any(name.startswith("sdn_exact.checker") for name in imported), file
