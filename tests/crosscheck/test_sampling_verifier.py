from pathlib import Path

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.atlas.building import forms_on
from sdn_exact.crosscheck import candidates as candidates_module
from sdn_exact.crosscheck.candidates import candidates
from sdn_exact.crosscheck.explicit_rules import ExplicitRules, is_open, tightened, whole_cubes
from sdn_exact.runtime.work import Work

HARD = Path(__file__).parents[1] / "data" / "hard"


def test_interval_reasoning_by_hand():
    # u + v > 3/2 leaves both above 1/2; with u < 1/4 as well, nothing.
    rows = np.array([[[1, 1, -1.5], [0, 0, 1]], [[1, 1, -1.5], [-1, 0, 0.25]]])
    boxes = tightened(rows, whole_cubes(2, 2), 5)
    np.testing.assert_allclose(boxes[0], [[0.5, 0.5], [1, 1]])
    assert is_open(boxes).tolist() == [True, False]


def test_the_diamond(diamond):
    estimate = sx.sample_verify(diamond, radius="0.2", samples=100_000)
    assert estimate.counts == {"regions": 8, "edges": 12, "region_components": 2, "islands": 1, "protrusions": 0}
    for region in estimate.regions:
        assert region["volume"] == pytest.approx(1 / 128 if region["class"] else 127 / 128, rel=0.05)
        if region["class"]:
            np.testing.assert_allclose(
                [*np.abs(region["center"]), region["radius"]], [1 / 24, 1 / 24, 1 / 12], atol=0.003
            )
    [island] = estimate.findings
    assert island.size == pytest.approx(1 / 8, abs=0.003) and diamond.classify(island.witness) == 1
    assert island.evidence == estimate.to_json()["evidence"] == "estimated" and "ESTIMATE" in repr(estimate)


def test_shares_are_of_the_regions_class(diamond):
    """A triangle's ball is [-1/24, 1/8]², of which the diamond fills 21/32."""
    estimate = sx.sample_verify(diamond, radius=0, ratio="0.7", samples=200_000)
    assert [one.share for one in estimate.findings] == pytest.approx([21 / 32] * 4, abs=0.05)


@pytest.mark.parametrize("seed", range(14))
def test_every_region_is_a_candidate_within_its_box(random_network, seed):
    network = random_network(seed, inputs=2 + seed % 2)
    forms = forms_on(network, None)
    found = candidates(ExplicitRules(forms), np.random.default_rng(0), Work())
    boxes = dict(zip(map(tuple, found.keys.tolist()), found.boxes))
    assert {region.key for region in sx.regions(network)} <= boxes.keys()
    points = np.random.default_rng(seed).uniform(-1, 1, (2000, forms.dimension))
    own = np.array([boxes[tuple(key)] for key in network.keys(forms.box.from_cube_floats(points)).tolist()])
    assert ((own[:, 0] <= points) & (points <= own[:, 1])).all()


@pytest.mark.parametrize("samples", [100, 1001, 30_000])
def test_the_budget_holds_and_a_seed_repeats(samples):
    first, again, other = (sx.sample_verify(sx.example(), samples=samples, seed=seed) for seed in (1, 1, 2))
    assert 0.9 * samples <= first.spent <= samples
    assert first.to_json() == again.to_json() and first.regions != other.regions


def test_it_beats_uniform_sampling():
    """An island of a millionth of the area has a tight box."""
    network = sx.Network.chain([np.eye(2), -np.ones((1, 2))], [np.full(2, -0.3), np.array([0.001])], [sx.Abs()])
    assert sx.sample_verify(network, sx.Box(-1, 1), samples=2000).counts["islands"] == 1


def test_too_many_candidates_are_thinned_and_said_to_be(monkeypatch):
    monkeypatch.setattr(candidates_module, "MOST_CANDIDATES", 3)
    estimate = sx.sample_verify(sx.example(), samples=20_000)
    assert "drawn at random" in estimate.notes[0] and estimate.counts["regions"] > 70


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "path", [path for path in sorted(HARD.iterdir()) if "_8d" not in path.name], ids=lambda path: path.stem
)
def test_degenerate_networks_have_evidence_for_every_difference(path):
    result = sx.cross_check(sx.load(path), samples=3000)
    missed, false = (len(result.differences[f"{how}_regions"]) for how in ("missed", "false"))
    assert result.estimate.counts["regions"] - false + missed == result.exact_counts["regions"]
    for items in result.differences.values():
        assert all((item.witness is not None) == item.real and item.proof().check() for item in items[:2])
    assert result.to_json(2)["complete"] and repr(result)


@pytest.mark.parametrize(
    "options", [{"samples": 5}, {"samples": 1e3}, {"seed": -1}, {"neighbourhood": 0}, {"radius": -1}]
)
def test_bad_settings(diamond, options):
    with pytest.raises(sx.OptionError):
        sx.sample_verify(diamond, **options)


@pytest.mark.parametrize("seed", range(7))
def test_a_keys_hyperplanes_are_its_exact_ones_whatever_came_before(random_network, seed):
    forms = forms_on(random_network(seed), None)
    rules, random = ExplicitRules(forms), np.random.default_rng(seed)
    for count in (20, 1, 5):
        keys = forms.network.keys(random.uniform(-1, 1, (count, 2)))
        for key, found in zip(map(tuple, keys.tolist()), rules.hyperplanes(keys, 2)):
            exact = np.vstack([forms.stage_forms(key, stage).floats for stage in range(3)])
            np.testing.assert_allclose(found * abs(exact).max(1, keepdims=True), exact, atol=1e-12)
