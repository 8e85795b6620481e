"""Ties, slivers, cancellation, jumps and trained networks, whose answers come from exact polygon clipping."""

import pytest

import sdn_exact as sx
from small_networks import PLANE_ANSWERS, QUIET, stored


@pytest.mark.parametrize("method", ["vertices", "lp"])
@pytest.mark.parametrize("name", PLANE_ANSWERS)
def test_two_inputs(name, method):
    answer = PLANE_ANSWERS[name]
    report = sx.verify(stored(name), None, answer["radius"], answer["ratio"], method=method, **QUIET)
    assert (report.verdict, report.counts | {"edges": len(report.atlas.edges())}) == (
        answer["verdict"],
        answer["counts"],
    )

    def numbers(components):
        rows = [(one["class"], one["volume"], one["radius"], *one["center"]) for one in components]
        return [value for row in sorted(rows, key=lambda row: [round(v, 9) for v in row]) for value in row]

    assert numbers(report.to_json()["components"]) == pytest.approx(numbers(answer["components"]), rel=1e-9, abs=1e-30)
    assert report.proof().check() and report.atlas.proof("edges").check()


@pytest.mark.parametrize("name", [name for name in PLANE_ANSWERS if name.startswith("hard")])
def test_eight_inputs(name):
    report = sx.verify(stored(f"{name}_8d"), ratio=0, method="lp", **QUIET)
    counts = report.counts | {"edges": len(report.atlas.edges())}
    for count in ("regions", "edges", "region_components", "pieces", "components"):
        assert counts[count] == PLANE_ANSWERS[name]["counts"][count]


def test_sixteen_inputs():
    network, limits = stored("trained/mnist4x4_4_4"), sx.Limits(estimates=3)
    report = sx.verify(network, radius="0.3", method="regions", limits=limits, proof=True, **QUIET)
    assert (report.counts["regions"], report.region_components, report.pieces) == (2809, 21, None)
    assert report.islands and not report.protrusions and not report.complete
    assert {one.evidence for one in report.findings if one.kind == "protrusion"} == {"estimated"}
    assert "--max-piece-solves" in report.notes[0]
    assert report.proof().check()
