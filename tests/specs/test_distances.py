"""Each record's distance to another class, against hand-worked answers, polygons and enumeration."""

import csv
import json
import math
import pickle
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.checker.check import check_lines
from sdn_exact.cli.main import main
from sdn_exact.errors import Stopped
from sdn_solvers.stopping import watching
from small_networks import diamond, gaussian, random_network

ONE_CORE = {"workers": 1, "progress": False}
BOX = sx.Box(0, [100, 10, 1, 1], ["age", "pay", "job=cook", "job==clerk"], one_hot=[[2, 3]])
# "yes" iff age + 10 · pay + 30 · clerk > 75.
LOAN = sx.Network.chain([[[1, 10, 0, 30]]], [[-75]], [], domain=BOX, class_names=["no", "yes"])
PEOPLE = [{"age": 30, "pay": 2, "job": "cook", "paid": "no"}, {"age": 50, "pay": 1, "job": "=clerk", "paid": "no"}]


def distances(*arguments, **settings):
    return sx.distances(*arguments, **ONE_CORE | settings)


def values(found):
    return [record.distance for record in found]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [Fraction(25, 11), 5]),  # The second has only 1 of pay to give up.
        ({"relative": True}, [Fraction(1, 8), Fraction(3, 40)]),
        ({"free": "age"}, [25, 15]),
        ({"free": "pay"}, [Fraction(5, 2), math.inf]),
        ({"free": "age", "domain": BOX.with_integer("age")}, [26, 15]),
        ({"free": "job"}, [1, 1]),
        ({"free": "age,job", "category_cost": 20}, [20, 15]),
        ({"domain": BOX.subject_to({"pay": 1}, at_most=3)}, [15, 5]),
    ],
)
def test_hand_worked_distances_and_their_proofs(settings, expected):
    for keeps_steps in (False, True):
        found = distances(LOAN, PEOPLE, **settings, proof=keeps_steps)
        assert values(found) == expected and found.complete
        checked = found.proof(workers=1).check(workers=1)
        stated = [(row["lower"], row["upper"]) for row in checked.claim["rows"]]
        assert stated == [(row["exact_lower"], row["exact_upper"]) for row in found.to_json()["rows"]]


def test_the_counterfactual_is_short_and_changes_nothing_in_vain():
    first, second = distances(LOAN, PEOPLE, free="age,job", category_cost=20)
    assert (first.changes, first.other_label) == ({"job": ("cook", "=clerk")}, 1)
    assert repr(second) == "row 1: class yes, distance 15; class no after changing age from 50 to 34.99"


@pytest.mark.parametrize("seed", range(16))
def test_a_table_agrees_with_single_points_and_with_its_proof(seed):
    """Single points take another path, which `test_distance.py` compares with polygons. The checker takes a third."""
    network = random_network(seed, gates=seed % 8 == 7)
    rows = np.random.default_rng(seed).integers(-8, 9, (3, 2)) / (8 if seed % 2 else 9)
    found = distances(network, rows)
    assert values(found) == [
        sx.distance_to_other_class(network, found_row._known.point).distance for found_row in found
    ]
    for record in (record for record in found if record.witness):
        assert network.classify_exact(record.witness) == record.other_label != record.label
        gap = max(abs(x - y) for x, y in zip(record.witness, record._known.point))
        assert record.distance <= gap <= max(record.distance * Fraction(1002, 1000), Fraction(1, 10**8))
    stated = found.proof(workers=1).check(workers=1).claim["rows"]
    assert all(row["lower"] == row["upper"] for row in stated)


@pytest.mark.parametrize("seed", range(8))
def test_integers_and_categories_agree_with_enumeration(seed):
    box = sx.Box([-3, -5, 0, 0, 0], [3, 2, 1, 1, 1], integer=[0, 1], one_hot=[[2, 3, 4]])
    network = random_network(seed, inputs=5).replace(domain=box)
    points = [(a, b, *bits) for a, b, bits in product(range(-3, 4), range(-5, 3), np.eye(3, dtype=int).tolist())]
    labels, scales = [*map(network.classify_exact, points)], (6, 7, 4, 4, 4)

    def nearest(n):
        others = (point for point, label in zip(points, labels) if label != labels[n])
        lengths = (max(Fraction(abs(x - y), s) for x, y, s in zip(points[n], other, scales)) for other in others)
        return min(lengths, default=math.inf)

    chosen = np.random.default_rng(seed).choice(len(points), 4)
    found = distances(network, np.array(points)[chosen], free="0:5", relative=True, category_cost="1/4")
    assert values(found) == [*map(nearest, chosen)] and found.proof(workers=1).check(workers=1)


def test_every_stop_leaves_true_bounds_and_a_proof_of_them():
    network, rows = gaussian([3, 8, 6, 3], sx.Relu()), np.random.default_rng(0).uniform(-1, 1, (3, 3))
    exact, statuses = values(distances(network, rows)), set()
    for allowed in (5, 60, 150, 250, 400):
        polls = iter(range(allowed))

        def check(polls=polls):
            if next(polls, None) is None:
                raise Stopped("Enough.")

        with watching(check):
            found = distances(network, rows)
        statuses.update((record.lower > 0, record.upper < math.inf) for record in found if record.distance is None)
        assert all(one.lower <= value <= one.upper and one.label is not None for one, value in zip(found, exact))
        assert not found.closest() or found.proof(workers=1).check(workers=1)
    assert {(True, False), (True, True)} <= statuses


def test_up_to_includes_its_own_end():
    found = distances(LOAN, PEOPLE, free="age", up_to=15)
    assert [(one.status, one.lower) for one in found] == [("beyond", 15), ("exact", 15)]
    assert found.complete and "at least 15" in found.proof(workers=1).check(workers=1).text


def test_a_record_outside_the_domain_is_named_and_not_certified():
    found = distances(LOAN, [*PEOPLE, PEOPLE[0] | {"age": 120}], label="paid")
    assert (found[2].status, found.counts["outside"], found.certified(1)) == ("outside", 1, Fraction(1, 3))
    assert "row 2: age = 120, outside the range 0 to 100" in repr(found)
    assert found.proof(workers=1).check(workers=1).claim["records"] == 2
    with pytest.raises(sx.InputError, match=r"No record lies in the domain.*job = cook"):
        distances(LOAN, PEOPLE[:1], BOX.fix(job="=clerk"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"free": "height"}, "no input"),
        ({"free": 2}, "whole column"),
        ({"up_to": "5%"}, "relative"),
        ({"up_to": 0}, "positive"),
        ({"category_cost": 0}, "positive"),
        ({"label": "job"}, "at row 0 of the data is 'cook', which is no class"),
        ({"label": ["no"]}, "1 labels for 2"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(sx.InputError, match=message):
        distances(LOAN, PEOPLE, **settings)


def test_only_an_evident_column_is_taken_for_the_labels():
    assert distances(LOAN, PEOPLE, label=[0, 1]).certified(0) == 1
    assert distances(LOAN, [row | {"also": "yes"} for row in PEOPLE]).measure == "certified share"
    named = LOAN.replace(class_names=["declined", "granted"])
    assert distances(named, [row | {"paid": "granted"} for row in PEOPLE]).labels == ([1, 1], "paid")


def test_damaged_proofs_are_rejected():
    network = diamond()
    proof = distances(network, [[0.5, 0], [0, 0]], free=0).proof(workers=1)

    def accepts(**changes):
        header, first, *rest = json.loads(json.dumps([*proof.lines()]))
        (header["claim"] if "scales" in changes else first["distance"]).update(changes)
        return check_lines(network, iter([header, first, *rest]), workers=1).accepted

    assert accepts() and accepts(reached=[[1, 0, 8], [1, 0, 16]])
    assert not accepts(reached=[[1, 0, 4], [1, 0, 16]])  # beyond the witness's region
    assert not accepts(reached=[[1, 0, 4], [1, 0, 4]])  # the record's own class
    assert not accepts(reached=[[1, 0, 16], [1, 0, 16]], ball=[1, 2])  # not the nearest
    assert not accepts(reached=[[1, 0, 8], [1, 1, 64]])  # moves a fixed input
    assert not accepts(reached=None, ball=[1, 1])
    assert not accepts(record=[4, 0, 2])
    assert not accepts(scales=["-1", "0"])


def test_workers_and_pickles_change_nothing():
    rows = np.random.default_rng(0).uniform(-1, 1, (40, 2))
    found = distances(diamond(), rows, workers=2, proof=True)
    assert values(found) == values(distances(diamond(), rows))
    assert pickle.loads(pickle.dumps(found)).proof(search=False).check(workers=1).claim["rows"][-1]["lower"] != "0"


def test_the_command_its_files_and_the_displays(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sx.save(LOAN.replace(class_names=["no", "=yes"]), "net.safetensors")
    (tmp_path / "rows.csv").write_text("job;pay;age\ncook;2;30\n=clerk;1;50\n")
    words = ["distance", "net.safetensors", "--rows", "rows.csv", "--free", "pay", "--workers", "1"]
    assert main([*words, "--json", "-o", "out.csv", "--plot", "out.png", "--proof", "out.proof"]) == 0
    first, second = json.loads(capsys.readouterr().out)["rows"]
    assert (first["upper"], first["nearest"]["changes"]) == (2.5, {"pay": ["2", "4.501"]})
    assert (second["class"], second["lower"], second["nearest"]) == (1, "inf", None)
    with open("out.csv", newline="") as file:
        assert [row["class"] for row in csv.DictReader(file)] == ["no", "'=yes"]
    assert main(["check", "net.safetensors", "out.proof"]) == 0 and (tmp_path / "out.png").exists()
    assert main([*words, "-o", "rows.csv"]) == 2
    (tmp_path / "other.csv").write_text("job;pay;age\ncook;2;30\n=clerk;1;51\n")
    assert [main(["check", "net.safetensors", "out.proof", "--rows", f"{n}.csv"]) for n in ("rows", "other")] == [0, 1]
    found = distances(LOAN, PEOPLE, free="age")
    assert found.to_dataframe()["new_age"].tolist() == [55.01, 34.99]
    assert found.plot().axes[0].get_ylabel() == "certified share"
    assert "age from 30 to 55.01" in found._repr_mimebundle_()["text/html"]


def test_a_dataframe_is_quoted_by_place_and_index_in_short_numbers():
    frame = pytest.importorskip("pandas").DataFrame(PEOPLE, index=[1, 0]).assign(pay=[0.1, 1])
    found = distances(LOAN, frame, free="pay")
    assert repr(found[0]) == "row 0 at index 1: class no, distance 4.4; class yes after changing pay from ≈0.1 to 4.501"
    assert found.table()["line"] == [1, 0]
    with pytest.raises(sx.DomainError, match="In row 1 of the DataFrame, age = 200"):
        distances(LOAN, frame.assign(age=200))


def test_many_free_inputs_get_an_exact_distance_and_a_proof():
    weights = list(range(1, 61))
    network = sx.Network.chain([[weights], [[1]]], [[-100], [-1]], [sx.Relu()], domain=sx.Box([0] * 60, 1))
    found = distances(network, [[0] * 60], proof=True)
    assert found[0].distance == Fraction(101, sum(weights))
    assert found.proof(workers=1).check(workers=1).accepted
