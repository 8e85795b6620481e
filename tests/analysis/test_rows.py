"""`verify` with rows: which records lie in each finding, and how near the nearest is."""

import json
import pickle
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.analysis.locating import locate
from sdn_exact.cli.main import main
from sdn_exact.formats.records import read_records
from sdn_exact.runtime.work import Work
from small_networks import diamond

# Class 1 where |x| < 0.01 for a cook, and where |x - 0.5| < 0.01 for a clerk.
JOBS = sx.Network.chain(
    [[[1, 0, -0.5], [-1, 0, 0.5]], [[-1, -1]]],
    [[0, 0], [Fraction(1, 100)]],
    [sx.Relu()],
    domain=sx.Box([-1, 0, 0], 1, ["x", "job=cook", "job=clerk"], one_hot=[[1, 2]]),
)


@pytest.mark.parametrize("method", ["vertices", "lp", "islands"])
def test_the_distance_to_an_island_is_exact(method):
    # The island is |x| + |y| < 1/8.
    def near(rows, radius="0.2"):
        return sx.verify(diamond(), radius=radius, ratio=0, method=method, rows=rows).findings[0].records

    found = near([[1, 1], [0.25, 0.25], [0.5, 0]])
    assert (found.inside, found.nearest, found.distance) == ((), 1, Fraction(3, 16))
    assert found.nearest_input == (0.25, 0.25)
    assert near([[5, 0]], "10%").distance == Fraction(39, 16)
    assert near([[Fraction(1, 8), 0], [Fraction(1, 8) - Fraction(1, 10**30), 0], [0, 0]]).inside == (1, 2)


@pytest.mark.parametrize("method", ["auto", "islands"])
def test_findings_near_records_rank_first_and_keep_their_proof(method):
    for job, x in (("cook", "0.005"), ("clerk", "0.505")):
        report = sx.verify(JOBS, ratio=0, method=method, rows=[{"x": "0.25", "job": "cook"}, {"x": x, "job": job}])
        first, second = report.findings
        assert (first.record["job"], first.records.inside, report.rows_in_findings) == (job, (1,), [1])
        assert second.records.distance == (1 if job == "cook" else Fraction(12, 100))
        assert f"for job = {job}" in repr(first) and "holds 1 record (row 1)" in repr(first)
        assert report.proof().check(workers=1).verdict == "not_robust"
    assert pickle.loads(pickle.dumps(report)).findings[0].records == first.records


def test_every_finding_of_a_door_network_agrees_with_its_own_points():
    rows = np.random.default_rng(0).random((400, 2))
    report = sx.verify(sx.example(), rows=rows)
    uppers = [finding.records.upper for finding in report.findings]
    assert uppers == sorted(uppers) and report.proof().check(workers=1)
    for finding in report.findings[:6]:
        near, same_class = finding.records, np.flatnonzero(finding.network.classify(rows) == finding.label)
        assert list(near.inside) == [row for row in same_class if finding.contains(rows[row])]
        sampled = abs(rows[:, None] - finding.sample(20)).max(2).min()
        assert near.lower == near.upper <= sampled <= near.upper + 2 * finding.ball.radius


def test_protrusions_among_many_inputs():
    weights = [[1] + [0] * 15, [-1] + [0] * 15]
    slab = sx.Network.chain([weights, [[-1, -1]]], [[0, 0], [0.0625]], [sx.Relu()], domain=sx.Box(-1, 1))
    report = sx.verify(slab, rows=[[-0.5] + [0.9] * 15, [0.75] + [0] * 15])
    assert [finding.records.distance for finding in report.findings] == [Fraction(7, 32), Fraction(1, 4)]
    assert report.proof().check(workers=1).verdict == "not_robust"


def test_the_command_and_the_tables(tmp_path, capsys):
    sx.save(JOBS, tmp_path / "net.safetensors")
    (tmp_path / "rows.csv").write_text("job,x\nclerk,0.5\ncook,3\n")
    words = ["verify", str(tmp_path / "net.safetensors"), "--rows", str(tmp_path / "rows.csv"), "--ratio", "0"]
    assert main(words) == 0
    text = capsys.readouterr().out
    assert "holds 1 record (row 0 at line 2)" in text and "1 of 2. Outside the domain" in text
    assert main([*words, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["rows"] == {"count": 2, "outside": 1, "in_findings": [0]}
    assert [one["records"]["inside"] for one in result["findings"]] == [[0], []]
    report = sx.verify(JOBS, ratio=0, rows=tmp_path / "rows.csv")
    assert report.to_dataframe()["nearest_upper"].tolist() == [0, 1]
    assert "holds 1 record" in report._repr_mimebundle_()["text/html"]


def test_findings_that_are_whole_door_regions():
    def islands(**settings):
        report = sx.verify(sx.example(), ratio=0, rows=[[0.1, 0.1], [0.9, 0.5]], **settings)
        return {finding.records.distance for finding in report.islands}

    assert set() < islands(method="lp", stop_after="region-components") <= islands() - {None}


def test_a_finding_that_is_partly_known_has_bounds():
    report = sx.verify(diamond(), radius="0.2", ratio=0, method="islands")
    report.findings = [replace(report.findings[0], enclosure=(Fraction(1, 8),) * 4)]
    locate(report, read_records([[-0.5, 0.5]], diamond()), Work())
    near = report.findings[0].records
    assert near.distance is None and near.lower <= Fraction(7, 16) <= near.upper
    assert "between" in repr(report.findings[0])
