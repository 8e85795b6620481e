"""One-hot groups as choices, by hand."""

import json
import pickle
from dataclasses import replace
from fractions import Fraction

import pytest

import sdn_exact as sx
from sdn_exact.analysis import slices
from sdn_exact.checker.check import check_lines
from sdn_exact.cli.main import main
from sdn_exact.model.categories import Choices
from sdn_exact.runtime.work import Work
from small_networks import QUIET, chain, diamond

JOBS = sx.Box([-1, 0, 0, 0], 1, ["x", "cook", "clerk", "pilot"], one_hot=[["cook", "clerk", "pilot"]])
BOTH = pytest.mark.parametrize("method", ["auto", "islands"])


def bands(cook, clerk, pilot):
    """Class 1 where |x| is below the number for the job."""
    first = [[1, 0, 0, 0, 0], [0, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 1, 0]]
    return chain([first, [[-1, *map(Fraction, (cook, clerk, pilot)), 0]]], [sx.Abs()], JOBS)


ONE_ISLAND = bands("0.5", "0.05", -1)


@BOTH
def test_an_island_of_one_slice_is_found_though_real_axes_join_it_to_a_wide_set(method):
    report = sx.verify(ONE_ISLAND, ratio=0, method=method)
    [island] = report.findings
    assert report.complete and island.categories == ("clerk",) and JOBS.admits(island.witness)
    assert JOBS.admits(island.pair.outside) and island.contains([0, 0, 1, 0]) and not island.contains([0, 1, 0, 0])
    assert "for clerk" in repr(report) and "3 choices of categories" in repr(report)
    result = json.loads(json.dumps(report.to_json()))
    assert (result["slices"], result["findings"][0]["categories"]) == (3, ["clerk"])
    assert result["domain"]["one_hot"] == [[1, 2, 3]] and result["cleared"] == {
        "classes": [0, 1],
        "share": 1,
        "slices": 3,
    }
    text = report.proof().check().text
    assert "exactly 1 island and 0 protrusions in the 3 slices" in text and "in the slice for clerk" in text
    assert island.proof().check() and pickle.loads(pickle.dumps(report)).proof().check().text == text
    assert sx.verify(ONE_ISLAND, JOBS.relaxed(), ratio=0).verdict == "robust"


@BOTH
def test_an_island_between_the_categories_is_no_finding(method):
    between = chain(
        [[[1, 0, 0, 0], [0, 2, 0, -1], [0, 0, 2, -1]], [[-1, -1, -1, 0.05]]], [sx.Abs()], sx.Box([-1, 0, 0], 1)
    )
    assert len(sx.verify(between, ratio=0).islands) == 1
    report = sx.verify(between, between.domain.with_marks([], [[1, 2]]), ratio=0, method=method)
    assert report.verdict == report.proof().check().verdict == "robust"


def test_counts_and_protrusions_add_up_over_the_slices():
    # Class 1 is |x| < 1/8 for x2 = 1, whose halves fill 4/31 of their balls; and |x| < 1/2 for x3 = 1.
    first = [[1, 0, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 1, 0]]
    strips = chain([first, [[-1, 0.125, 0.5, 0]]], [sx.Abs()], sx.Box([-1, -1, 0, 0], 1, one_hot=[[2, 3]]))
    report = sx.verify(strips)
    assert report.counts == {
        "regions": 8,
        "region_components": 6,
        "pieces": 8,
        "components": 6,
        "islands": 0,
        "protrusions": 2,
    }
    assert [(one.categories, one.share) for one in report.findings] == [(("x2",), pytest.approx(4 / 31))] * 2
    assert "exactly 0 islands and 2 protrusions in the 2 slices" in report.proof().check().text
    assert sorted(one["categories"] for one in report.to_json()["components"]) == [["x2"]] * 3 + [["x3"]] * 3
    assert sx.verify(report.atlas, ratio="0.1").verdict == "robust"


@pytest.mark.parametrize(
    ("fixed", "choices", "islands"),
    [
        ({"clerk": 1}, 1, 1),
        ({"clerk": 0}, 2, 0),
        ({"cook": 0}, 2, 1),
        ({"cook": 0, "pilot": 0}, 1, 1),
        ({"cook": 1}, 1, 0),
    ],
)
def test_fixing_some_of_a_group_leaves_the_other_choices(fixed, choices, islands):
    report = sx.verify(ONE_ISLAND, JOBS.fix(fixed))
    assert (report.to_json()["slices"], len(report.islands), report.complete) == (choices, islands, True)
    assert report.proof().check().domain == JOBS.fix(fixed)
    assert len(sx.verify(report.atlas, JOBS.fix(fixed)).islands) == islands


@pytest.mark.parametrize("fixed", [{"cook": 1, "clerk": 1}, {"cook": "0.5"}, {"cook,clerk,pilot": 0}])
def test_an_impossible_group_is_refused(fixed):
    with pytest.raises(sx.InputError, match="leave no way"):
        sx.verify(ONE_ISLAND, JOBS.fix(fixed))


def test_slices_that_are_points_have_no_finding(tmp_path):
    report = sx.verify(ONE_ISLAND, JOBS.fix(x=0))
    assert report.verdict == report.proof().check().verdict == "robust" and "one point" in repr(report)
    report.write_html(tmp_path / "map.html")


@pytest.mark.parametrize("ratio", [0, "0.2"])
def test_slices_that_were_not_kept_are_proved_afresh(ratio, monkeypatch):
    monkeypatch.setattr(slices, "MOST_COUNTED_SLICES", 2)
    report = sx.verify(ONE_ISLAND, ratio=ratio)
    assert ([*report.slices], report.counts["regions"], report.complete) == ([(2,)], None, True)
    assert report.proof().check().claim["complete"]


def many_groups(groups):
    """An island for just one choice, the last, of 10^groups."""
    size = 1 + 10 * groups
    last = [0, *([0] * 9 + [1]) * groups]
    box = sx.Box([-1] + [0] * (size - 1), 1, one_hot=[range(n, n + 10) for n in range(1, size, 10)])
    return chain([[[1] + [0] * size, [*last, -groups]], [[-1, -1, 0.05]]], [sx.Abs()], box), last


def test_a_users_row_leads_to_the_one_island_among_a_billion_slices(monkeypatch):
    network, row = many_groups(9)
    assert Choices(network.domain).count == 10**9

    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Work, "is_long", True)
    monkeypatch.setattr(Work, "say", stop)
    report = sx.verify(network, ratio=0, data=[row], timeout=100, **QUIET)
    assert [one.witness[1:] for one in report.islands] == [tuple(row[1:])] and not report.complete
    assert "at least 1 island and 0 protrusions in the 1,000,000,000 slices" in report.proof().check().text


def test_climbing_finds_an_island_in_a_slice_that_is_not_yet_due(monkeypatch):
    def climb_and_stop(self, advance, turns):
        while not any(one.report.findings for one in self._kept.values()):
            turns.take_all(1e-3)
        raise KeyboardInterrupt

    monkeypatch.setattr(slices.SlicesVerification, "_between_slices", climb_and_stop)
    report = sx.verify(bands(-1, -1, "0.01"), ratio=0, timeout=100, **QUIET)
    assert ([one.categories for one in report.islands], report.cleared.slices) == ([("pilot",)], 1)
    assert report.proof().check().claim["slices"] == 1


def test_a_map_passes_through_a_witness_between_two_integers():
    box = sx.Box([0, -1, -1], 1, integer=[0, 1, 2])
    report = sx.verify(diamond(size=3), box, radius="20%")
    assert report.findings[0].witness[0].denominator > 1 and report.plot(inputs=(1, 2)).axes


def test_the_evidence_of_small_slices_takes_no_open_files(monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", None)
    assert sx.verify(many_groups(1)[0], ratio=0, method="islands", proof=True).proof().check()


def test_a_stop_says_how_many_slices_are_cleared(monkeypatch):
    def stop_after_five(self, advance, turns):
        if self._finished == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(slices.SlicesVerification, "_between_slices", stop_after_five)
    report = sx.verify(many_groups(2)[0], ratio=0)
    assert repr(report).startswith("No island at R = 4% in 5 of 100 slices; the others undecided")
    assert report.to_json()["cleared"] == {"classes": [], "share": 0.05, "slices": 5}
    assert report.verdict == "undecided" and report.counts["regions"] is None


def parts(report):
    """Return a proof's header, and the records of each slice."""
    header, *records = json.loads(json.dumps([*report.proof().lines()]))
    starts = [n for n, record in enumerate(records) if "slice" in record]
    return header, [records[a:b] for a, b in zip(starts, [*starts[1:], None])]


@BOTH
def test_a_proof_must_have_every_slice_once(method):
    header, (cook, clerk, pilot) = parts(sx.verify(ONE_ISLAND, ratio=0, method=method))

    def failure(records, domain=(), **claim):
        changed = header | {"claim": header["claim"] | claim, "domain": header["domain"] | dict(domain)}
        result = check_lines(ONE_ISLAND, iter([changed, *records]))
        return None if result else result.text

    def renamed(records, **changes):
        return [{"slice": records[0]["slice"] | changes}, *records[1:]]

    robust = {"verdict": "robust", "islands": 0}
    assert failure(cook + clerk + pilot) is None
    assert "verdict undecided" in failure(cook + pilot, slices=2, **robust)
    assert "missing" in failure(cook + pilot, **robust)
    assert "once each" in failure(cook + cook + pilot, **robust)
    assert "once each" in failure(clerk + clerk, slices=2, islands=2, complete=False, all_islands=False)
    assert "not one that" in failure(renamed(cook, choice=[0]) + cook + pilot, **robust)
    assert failure(cook + renamed(cook, choice=[2]) + pilot, **robust)
    assert "miscounted" in failure(cook + clerk + pilot, **robust)
    assert "other thresholds" in failure(cook + clerk + pilot, radius="30%")
    assert failure(cook + clerk + pilot, {"one_hot": [[1, 2]]}) and failure(cook + clerk + pilot, {"one_hot": []})
    assert failure([], slices=0, **robust) and failure(cook + clerk + pilot, slices=4)


def test_a_verdict_that_ignores_the_groups_says_so(tmp_path):
    relaxed = sx.verify(ONE_ISLAND, JOBS.relaxed(), ratio=0).proof()
    relaxed.save(tmp_path / "relaxed")
    replace(relaxed, box=JOBS).save(tmp_path / "marked")  # as proofs were written before groups were choices
    sx.verify(ONE_ISLAND, ratio=0).proof().save(tmp_path / "slices")
    for name, domain in (("relaxed", None), ("marked", None), ("marked", JOBS)):
        assert "no verdict on the categories" in sx.check(ONE_ISLAND, tmp_path / name, domain).text
    assert "without these one-hot groups" in sx.check(ONE_ISLAND, tmp_path / "relaxed", JOBS).text
    assert sx.check(ONE_ISLAND, tmp_path / "slices", JOBS.with_marks([0], JOBS.one_hot))
    for other in (JOBS.relaxed(), JOBS.with_marks([], [[1, 2]])):
        assert "another domain" in sx.check(ONE_ISLAND, tmp_path / "slices", other).text
    searched = sx.verify(ONE_ISLAND, JOBS.relaxed(), ratio=0, method="islands").proof()
    assert "one-hot group to be fixed" in replace(searched, box=JOBS).check().text


@BOTH
def test_views_name_the_categories(method, tmp_path):
    report = sx.verify(bands("0.02", "0.05", -1), method=method)
    assert report.to_dataframe()["categories"].tolist() == ["cook", "clerk"]
    figure = report.plot(through=report.findings[1], close_ups=0)
    assert any("Categories: clerk." in text.get_text() for text in figure.texts)
    report.write_html(tmp_path / "map.html")
    assert all(f"Categories: {job}." in (tmp_path / "map.html").read_text() for job in ("cook", "clerk"))
    with pytest.raises(sx.InputError, match="no category"):
        report.plot(through=[0, 0.5, 0.5, 0])
    if method == "auto":
        assert report.to_dataframe("regions")["categories"].tolist() == ["cook"] * 4 + ["clerk"] * 4 + ["pilot"] * 2


def test_a_component_keeps_to_the_categories_of_its_input():
    assert sx.component_at(ONE_ISLAND, ["0.01", 0, 1, 0]).ball.volume == Fraction(1, 10)
    with pytest.raises(sx.InputError, match="no category"):
        sx.component_at(ONE_ISLAND, [0.01, 0.5, 0.5, 0.1])


def test_what_takes_one_slice_refuses_several(tmp_path, capsys):
    sx.save(ONE_ISLAND, net := str(tmp_path / "net.safetensors"))
    (claims := tmp_path / "claims.json").write_text(json.dumps(sx.verify(ONE_ISLAND).to_json()))
    for words in (
        ["verify", net, "--graphml", str(tmp_path / "graph")],
        ["verify", net, "--checkpoint", str(tmp_path / "atlas")],
        ["cross-check", net, "--samples", "2000"],
        ["cross-check", net, "--claims", str(claims)],
    ):
        assert main(words) == 2 and "--fix cook=1" in capsys.readouterr().err
        assert main([*words, "--fix", "clerk=1"]) == 0
    assert (tmp_path / "graph").exists() and len(sx.load_atlas(tmp_path / "atlas", ONE_ISLAND)) == 4
