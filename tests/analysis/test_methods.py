"""How `verify` chooses between listing and the search for islands, and what it says of each."""

import itertools
import json
import pickle

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.analysis import one_slice, run, size
from sdn_exact.cli.main import main
from sdn_exact.errors import OverLimit
from sdn_exact.formats.records import some_rows
from sdn_exact.islands.search import IslandSearch
from sdn_exact.islands.turns import Turns
from sdn_exact.model.forms import Forms
from sdn_exact.proofs.proof import Proof
from small_networks import DATA, QUIET, diamond, gaussian, stored


@pytest.fixture
def all_large(monkeypatch):
    monkeypatch.setattr(one_slice, "looks_small", lambda forms: False)


def stopping_when(monkeypatch, condition, stop=KeyboardInterrupt):
    cover = IslandSearch.cover

    def stopped(self):
        for _ in cover(self):
            if condition(self):
                raise stop
            yield

    monkeypatch.setattr(IslandSearch, "cover", stopped)


@pytest.mark.parametrize(
    ("widths", "activation", "width", "is_small"),
    [
        ([2, 160, 160, 3], sx.Relu(), 1, True),
        ([4, 16, 16, 3], sx.Relu(), 1, True),
        ([8, 10, 10, 3], sx.Relu(), 1, True),
        ([16, 60, 60, 3], sx.Door(3), 1, True),
        ([4, 100, 3], sx.Relu(), 1, False),
        ([30, 100, 1], sx.Relu(), 1, False),
        ([30, 100, 1], sx.Relu(), "0.01", True),
    ],
)
def test_the_kinks_in_the_domain_decide_what_is_small(widths, activation, width, is_small):
    network = gaussian(widths, activation)
    assert size.looks_small(Forms(network, network.box(sx.Box(f"-{width}", width)))) == is_small


def test_a_large_network_gets_its_islands_and_no_counts(all_large, tmp_path):
    report = sx.verify(diamond(size=5), radius="20%")
    result = report.to_json()
    assert (result["method"], result["all_islands"], result["complete"], result["components"]) == (
        "islands",
        True,
        False,
        None,
    )
    assert [*report.counts.values()] == [None, None, None, None, 1, 0]
    assert repr(report).startswith("NOT ROBUST at R = 20%, r = 0.2: 1 island, protrusions undecided")
    copy = pickle.loads(pickle.dumps(report))
    assert copy.to_json() == result and copy.proof().check() and pickle.loads(pickle.dumps(report.proof())).check()
    assert len(report.to_dataframe()) == 1 and "island" in report._repr_mimebundle_()["text/html"]
    report.write_html(tmp_path / "map.html")
    assert sx.verify(report.atlas, radius="1%", ratio=0).counts["regions"] == 64


def test_no_island_is_news(all_large, tmp_path):
    report = sx.verify(diamond(size=5))
    assert report.verdict == "undecided" and repr(report).startswith("No island at R = 4%; protrusions undecided\n")
    assert "--ratio 0" in report.notes[0]
    report.write_html(tmp_path / "map.html")
    assert ">No island</span> at R = 4%; protrusions undecided" in (tmp_path / "map.html").read_text()


def test_regions_are_listed_afterwards_only_for_protrusions_and_if_that_is_quick(all_large, monkeypatch):
    assert sx.verify(diamond(), ratio=0).counts["regions"] is None
    report = sx.verify(diamond(), radius="7%")
    assert (report.complete, report.counts["regions"], len(report.islands), report.method) == (True, 8, 1, "vertices")
    assert "8 regions" in report.proof().check().text
    monkeypatch.setattr(one_slice, "MOST_MEASURED_REGIONS", 2)
    report = sx.verify(diamond())
    assert report.all_islands and report.counts["regions"] is None and "--method regions" in report.notes[0]


def test_a_listing_that_was_not_asked_for_gives_way(monkeypatch):
    monkeypatch.setattr(one_slice, "MOST_UNASKED_REGIONS", 10)
    report = sx.verify(gaussian([5, 18, 2], sx.Relu()), ratio=0, proof=True, **QUIET)
    assert (report.complete, report.method, report.notes) == (True, "islands", [])


def test_the_search_decides_a_radius_that_bounds_leave_open():
    reports = [sx.verify(diamond(size=5), radius=radius, ratio=0) for radius in ("0.125", "0.126")]
    assert [(one.verdict, one.complete, one.counts["regions"]) for one in reports] == [
        ("robust", True, 64),
        ("not_robust", True, 64),
    ]
    assert reports[1].notes == [] and reports[1].proof().check().claim["islands"] == 1


def test_the_search_finds_the_islands_that_pieces_over_the_limit_would_have():
    network, limits = stored("hard/coincident_doors"), sx.Limits(piece_solves=0, vertices=0)
    report = sx.verify(network, radius="0.1", ratio=0, limits=limits, **QUIET)
    assert (report.complete, report.counts["regions"], report.counts["pieces"], len(report.islands)) == (
        True,
        41,
        None,
        2,
    )
    assert report.proof().check()


def test_a_stop_names_the_classes_that_are_cleared(monkeypatch):
    cover_class = IslandSearch._cover_class

    def endless(self, label):
        return cover_class(self, label) if label == 1 else (None for _ in itertools.count())

    monkeypatch.setattr(IslandSearch, "_cover_class", endless)
    stopping_when(monkeypatch, lambda search: search.cleared_classes)
    report = sx.verify(gaussian([3, 8, 3], sx.Relu()), radius="0.1%", method="islands")
    cleared = report.to_json()["cleared"]
    assert cleared["classes"] == [1] and 1 / 3 <= cleared["share"] < 1 and not report.all_islands
    assert repr(report).startswith("No island of class 1 at R = 0.1%; the other classes undecided")
    assert "of the search for islands is done" in repr(report)
    with pytest.raises(sx.InputError, match="no finding"):
        report.proof()


def test_without_a_timeout_the_search_still_ends(monkeypatch):
    monkeypatch.setattr(run, "_MINUTES", -1)
    assert "Give a longer one" in sx.verify(diamond(), method="islands").notes[0]
    assert sx.verify(diamond(), method="islands", timeout=1000).all_islands


def test_a_run_that_times_out_with_an_island_writes_its_proof(monkeypatch, tmp_path, capsys):
    stopping_when(monkeypatch, lambda search: search.ledger.islands, sx.Stopped("Timed out."))
    net, proof = str(DATA / "hard/coincident_doors.safetensors"), str(tmp_path / "proof")
    assert main(["verify", net, "--radius", "0.1", "--method", "islands", "--proof", proof, "--json"]) == 0
    assert not json.loads(capsys.readouterr().out)["all_islands"]
    assert main(["check", net, proof]) == 0 and "at least 1 island" in capsys.readouterr().out


def test_the_islands_are_proved_alone_if_there_is_no_time_for_the_rest(monkeypatch, tmp_path, capsys):
    save = Proof.save

    def too_slow(self, path):
        if self.claim["complete"]:
            raise sx.Stopped("Timed out.")
        save(self, path)

    monkeypatch.setattr(Proof, "save", too_slow)
    assert main(["demo", "--proof", str(tmp_path / "proof")]) == 0 and "proves only" in capsys.readouterr().err
    assert "there are at least 3 islands" in sx.check(sx.example(), tmp_path / "proof").text


def test_climbing_gets_no_time_in_a_short_run_and_little_in_a_long_one(monkeypatch):
    now = climbed = 0.0

    def steps():
        nonlocal now, climbed
        while True:
            now, climbed = now + 0.05, climbed + 0.05
            yield

    monkeypatch.setattr("time.monotonic", lambda: now)
    turns, shares = Turns(steps(), delay=0.45), {}
    while now < 1000:
        now += 0.1
        turns.take()
        shares[min(end for end in (0.45, 3, 2000) if now < end)] = climbed / now
    assert shares[0.45] == 0 and shares[3] > 0.3 and 0.01 < shares[2000] < 0.07
    turns, climbed = Turns(steps(), delay=0.45), 0
    for tenths in range(1, 21):
        now, turns.share = now + 0.1, tenths / 20
        turns.take()
    assert 0 < climbed < 0.3
    turns, climbed = Turns(steps(), delay=0.45), 0
    for _ in range(100):
        now, turns.share = now + 0.1, 0.9
        turns.take()
    assert climbed > 9, "a search that has stalled is a long one, however much it has cleared"


def test_a_hopeless_search_does_not_follow_a_listing_that_gave_the_verdict(monkeypatch):
    monkeypatch.setattr(one_slice, "_FEWEST_REGIONS_TO_FORECAST", 0)
    monkeypatch.setattr("sdn_exact.islands.cells.forecast.estimated_seconds", lambda *_: 7200)
    settings = {"radius": "0.3", "ratio": 0, "limits": sx.Limits(piece_solves=0, vertices=0), "workers": 1}
    report = sx.verify(stored("hard/coincident_doors"), **settings, **QUIET)
    assert report.islands and not report.complete and "roughly 2 hours" in report.notes[-1]
    assert sx.verify(stored("hard/coincident_doors"), **settings, timeout=100, **QUIET).complete


def test_a_network_that_is_too_large_for_a_cover_is_still_climbed(monkeypatch):
    def refused(self):
        raise OverLimit("Too large.")
        yield

    def climb_until_found(self, starts, seed, steps):
        return itertools.takewhile(lambda _: not self.ledger.islands, climb(self, starts, seed, steps))

    climb = IslandSearch.climb
    monkeypatch.setattr(IslandSearch, "cover", refused)
    monkeypatch.setattr(IslandSearch, "climb", climb_until_found)
    report = sx.verify(diamond(radius=0.01), ratio=0, method="islands", **QUIET)
    assert (len(report.islands), report.complete, report.notes) == (1, False, ["Too large."])


def test_rows_are_matched_to_the_inputs_by_name(tmp_path):
    network = diamond().replace(input_names=["a", "b"])
    (tmp_path / "rows.csv").write_text("b;label;a\n0,5;yes;1\n-1;no;0,25\n")
    np.save(tmp_path / "rows.npy", [[1, 0.5], [0.25, -1]])
    for name in ("rows.csv", "rows.npy"):
        assert some_rows(tmp_path / name, network).tolist() == [[1, 0.5], [0.25, -1]]
    with pytest.raises(sx.InputError, match="3 numeric columns"):
        sx.verify(network, data=[[1, 2, 3]])


@pytest.mark.parametrize("settings", [{"stop_after": "pieces"}, {"checkpoint": "unused.atlas"}])
def test_the_search_alone_takes_no_setting_of_a_listing(settings):
    with pytest.raises(sx.InputError, match="lists no regions"):
        sx.verify(diamond(), method="islands", **settings)
