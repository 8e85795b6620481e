import json
from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.cli.main import main

LOAN = sx.Network.chain(
    [np.array([[1, 0, 0], [0, 1, 0], [1, 0, -2]], np.float32), np.array([[0, 0, 0], [1, 0.5, 0.25]], np.float32)],
    [np.zeros(3, np.float32), np.array([0, -3], np.float32)],
    [sx.Relu()],
    domain=sx.Box([0, 0, 0], [8, 4, 1], ["income", "years", "sex"], integer=["years", "sex"]),
    class_names=("no", "yes"),
)
QUERY = "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "X_2", "Y_0", "Y_1")) + (
    "(assert (<= 0 X_0 20)) (assert (<= 0 X_1 0)) (assert (<= 0 X_2 1))"
)


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sx.save(LOAN, "loan.safetensors")
    sx.save(LOAN.replace(dropped="Softmax"), "soft.safetensors")
    (tmp_path / "value.vnnlib").write_text(QUERY + "(assert (>= Y_1 20))")
    (tmp_path / "order.vnnlib").write_text(QUERY + "(assert (>= Y_1 Y_0))")

    def run(line):
        status = main(line.replace("LOAN", "loan.safetensors").replace("SOFT", "soft.safetensors").split())
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in line and out else out + err

    return run


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("monotone LOAN --input income --output yes --increasing", "holds"),
        ("monotone LOAN --input sex --output 1 --increasing", "violated"),
        ("robust LOAN --delta 0.5 --epsilon 0.625", "holds"),
        ("robust LOAN --delta 10% --epsilon 0.99", "violated"),
        ("robust-or-abstain LOAN --delta 0.1 --abstain no", "holds"),
        ("robust-or-abstain LOAN --delta 0.1", "violated"),
        ("lipschitz LOAN --constant 1.25 --norm 1", "holds"),
        ("lipschitz LOAN --constant 2.2 --norm inf", "violated"),
        ("fair LOAN --input sex --values 0,1", "violated"),
        ("fair LOAN --input sex --values 0,1 --range income=4:8", "holds"),
        ("vnnlib LOAN value.vnnlib", "violated"),
        ("vnnlib LOAN value.vnnlib --range 0=10:15", "holds"),
        ("vnnlib SOFT order.vnnlib", "violated"),
        ("fair SOFT --input sex --values 0,1", "violated"),
        ("robust SOFT --delta 0.5 --epsilon 1 --logits", "holds"),
    ],
)
def test_each_verdict_has_a_proof_that_check_accepts(run, line, verdict):
    status, result = run(f"prove {line} --json --proof p --fail-on-violation")
    assert (status, result["verdict"]) == (verdict == "violated", verdict)
    assert bool(result["counterexample"]) == (verdict == "violated")
    status, result = run(f"check {line.split()[1]} p --json")
    assert status == 0 and result["accepted"]


def test_a_counterexample_is_a_record_shown_by_name_and_replayed(run):
    _, result = run("prove fair LOAN --input sex --values 0,1 --json")
    first, second = ([*map(Fraction, point)] for point in result["counterexample"])
    assert first[:2] == second[:2] and first[1].denominator == 1 and result["classes"] == [1, 0]
    assert result["replay"]["dtype"] == "float32" and result["replay"]["violated"]
    _, text = run("prove fair LOAN --input sex --values 0,1")
    assert ["sex", "*", "0", "1"] in map(str.split, text.splitlines())
    assert ["class", "yes", "no"] in map(str.split, text.splitlines())


def test_a_violation_that_floats_hide_is_said_to_be_so():
    network = sx.Network.chain([np.full((1, 1), 2.0**-60, np.float32)], [np.ones(1, np.float32)], [])
    verdict = sx.prove(network, sx.Monotone(0, increasing=False), sx.Box(0, 1))
    assert not verdict.fails_in_floats and "float32: rounding hides this violation" in str(verdict)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("prove monotone SOFT --input 0 --output 1 --increasing", "Softmax"),
        ("prove robust SOFT --delta 1 --epsilon 1", "--logits"),
        ("prove vnnlib SOFT value.vnnlib", "Softmax"),
        ("lipschitz SOFT --norm 1", "Softmax"),
        ("prove monotone LOAN --input 0 --increasing", "Say which one"),
        ("prove monotone LOAN --input wealth --output 1 --increasing", "income, years, sex"),
        ("prove robust LOAN --delta -1 --epsilon 1", "Give 0 or more"),
        ("prove robust LOAN --delta x --epsilon 1", "not a finite number"),
        ("prove lipschitz LOAN --constant 1 --norm 2", "Give 1 or inf"),
        ("prove fair LOAN --input income", "--values"),
        ("prove fair LOAN --input sex --values 1,1", "two different values"),
        ("prove fair LOAN --input sex --values 0,0.5", "does not let sex be 0.5"),
        ("prove vnnlib LOAN missing.vnnlib", "does not exist"),
        ("prove robust LOAN --delta 1 --epsilon 1 --proof no/such/folder", "Cannot write"),
        ("lipschitz LOAN --norm 3", "Give 1, 2 or inf"),
    ],
)
def test_bad_input_is_refused(run, line, message):
    status, text = run(line)
    assert status == 2 and message in text


def test_best_constants(run):
    assert run("lipschitz LOAN --norm 1 --json --proof p")[1]["constant"] == 1.25
    assert run("check LOAN p")[0] == 0
    assert run("lipschitz LOAN --delta 0.5 --json")[1]["exact_upper"] == "0.625"
    assert "is 2.25" in run("lipschitz LOAN")[1]


def test_a_hyperproperty_from_files(run):
    sx.save(sx.Network.chain([np.vstack([np.eye(3)] * 2)], [np.array([0, 0, 0, 1.0, 0, 0])], []), "in.safetensors")
    sx.save(sx.Network.chain([np.array([[0.0] * 6 + [0, -1, 0, 1]])], [np.array([-1.0])], []), "sat.safetensors")
    line = "prove nndh LOAN --in in.safetensors --sat sat.safetensors --upper 1 --json --proof p --lower"
    assert [run(f"{line} {lower}")[1]["verdict"] for lower in (-1, 0)] == ["violated", "holds"]
    assert run("check LOAN p")[0] == 0


def test_a_timeout_gives_undecided_and_no_proof(run, tmp_path):
    status, result = run("prove robust LOAN --delta 1 --epsilon 5 --timeout 1e-9 --json --proof p")
    assert (status, result["verdict"]) == (3, "undecided") and not (tmp_path / "p").exists()
    assert run("lipschitz LOAN --timeout 1e-9 --json")[0] == 3


def test_workers_and_a_cluster_give_accepted_proofs():
    distributed = pytest.importorskip("distributed")
    random = np.random.default_rng(1)
    weights = [random.normal(size=shape) for shape in ((6, 4), (6, 6), (2, 6))]
    network = sx.Network.chain(
        weights, [random.normal(size=len(w)) for w in weights], [sx.Relu()] * 2, domain=sx.Box(-1, 1)
    )
    epsilon = sx.smallest_epsilon(network, "0.3", workers=1).exact
    assert sx.smallest_epsilon(network, "0.3", workers=3).exact == epsilon
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        assert sx.prove(network, sx.Robust("0.3", epsilon), scheduler=client).proof().check()


def test_rows_give_a_table_and_a_proof(run, tmp_path):
    # The lead of yes is income + years / 2 + relu(income - 2·sex) / 4 - 3.
    (tmp_path / "people.csv").write_text("name,sex,years,income\nAnn,1,0,2.5\nBob,0,0,1\nCy,0,4,9\n")
    status, result = run("prove fair LOAN --input sex --rows people.csv -o out.csv --proof p --json")
    assert status == 0 and result["counts"] == {"rows": 3, "holds": 2, "violated": 1, "undecided": 0, "outside": 1}
    assert result["counterexample"] == [["2.5", "0", "1"], ["2.5", "0", "0"]]
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "0,2,violated,False,no,sex from 1 to 0,yes,2.5,0.0,1.0"
    assert result["claim"] in run("check LOAN p")[1] and run("check LOAN p --fail-on-violation")[0] == 1
    assert run("prove locally-robust LOAN --radius 0.5 --free income --rows people.csv --fail-on-violation")[0] == 1
    assert run("prove locally-robust LOAN --radius 0.2 --free income --at 2.5,0,1 --json")[1]["verdict"] == "holds"
    assert "--rows" in run("prove fair LOAN --input sex -o out.csv")[1]
