"""Files that users stored with the first release open for good."""

import hashlib

import pytest

import sdn_exact as sx
from small_networks import DATA, stored

FOLDER = DATA / "released"
HASHES = {
    "doors": "2a089ad225f3b82c30b15df809fef71790817998757c76496bf29c526c6664a5",
    "relu": "68c267aa512a7b77999136b3422d1bc1eac3bee729381ba1f1ccddc021d91ed9",
    "mixed": "61f8cdae822538f0118671fec1967134b18c9767adf4cbbffdd781552cb5f047",
}
CLAIMS = {
    "adjacent": "share a boundary",
    "not_adjacent": "have no common boundary",
    "bounding_box": "lies between",
    "inner_ball": "holds the open ball",
    "doors_edges": "exactly 89 regions, 227 edges",
    "doors_fair": "true that changing east among 0.1, 0.11 never changes the class",
    "doors_monotone": "false that raising east never lowers",
    "doors_region_components": "exactly 89 regions, 4 region components",
    "doors_robust": "true that changing each input by at most 0.05 changes no output by more than 100",
    "doors_verdict": "not_robust at R = 4%, r = 0.2, with exactly 3 islands and 1 protrusion",
    "relu_edges": "exactly 77 regions, 139 edges",
    "relu_integers": "true that no point of the domain has (y0 >= 100 or (y1 <= -100 and x0 <= 0))",
    "relu_lipschitz": "true that the outputs move at most 654652518677482874317887/604462909807314587353088 times",
    "relu_monotone": "false that raising x0 never lowers output 0",
    "relu_region_components": "exactly 77 regions, 3 region components",
    "relu_robust": "true that changing each input by at most 0.05",
    "relu_verdict": "robust at R = 4%, r = 0.2, with exactly 0 islands",
}


def test_every_file_is_tested():
    names = {f"{name}.safetensors" for name in HASHES} | {f"{name}.proof" for name in CLAIMS} | {"doors.atlas"}
    assert {file.name for file in FOLDER.iterdir()} == names


@pytest.mark.parametrize("name", HASHES)
def test_a_network_keeps_its_hash(name):
    assert stored(f"released/{name}").hash == HASHES[name]


@pytest.mark.parametrize("name", CLAIMS)
def test_a_proof_is_accepted(name):
    network, path = stored("released/relu" if name.startswith("relu") else "released/doors"), FOLDER / f"{name}.proof"
    result = sx.check(network, path, workers=1)
    assert result and CLAIMS[name] in result.text
    assert result.claim == sx.load_proof(path, network).claim


def test_the_atlas_answers():
    network = stored("released/doors")
    atlas = sx.load_atlas(FOLDER / "doors.atlas", network)
    assert (len(atlas), len(atlas.edges()), len(atlas.region_components())) == (89, 227, 4)
    assert atlas.at(["0.3", "0.6"]).key == network.key_exact(["0.3", "0.6"])
    assert atlas.proof("edges").check()


def test_the_proofs_are_the_released_files():
    """A change of the format must not be hidden by writing them again."""
    digest = hashlib.sha256(b"".join((FOLDER / f"{name}.proof").read_bytes() for name in sorted(CLAIMS)))
    assert digest.hexdigest()[:16] == "d557ce92489536e4"
