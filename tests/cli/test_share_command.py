import json

import pytest

import sdn_exact as sx
from sdn_exact.cli.main import main
from small_networks import chain, gaussian

BOX = sx.Box([0, 0], [8, 1], ["income", "sex"], integer=["sex"])
LOAN = chain([[[0, 0, 0], [1, -2, -4]]], [], BOX, class_names=("no", "yes"))
QUERY = "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0", "Y_1")) + (
    "(assert (<= 0 X_0 10)) (assert (<= 0 X_1 0)) (assert (>= Y_1 Y_0))"
)


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sx.save(LOAN, "loan.safetensors")
    (tmp_path / "query.vnnlib").write_text(QUERY)

    def run(words):
        status, captured = main(words.split()), capsys.readouterr()
        return status, captured.out or captured.err

    return run


@pytest.mark.parametrize(
    ("words", "share"),
    [
        ("class loan.safetensors --class yes", "0.375"),
        ("class loan.safetensors --class 0 --fix sex=1", "0.75"),
        ("fair loan.safetensors --input sex --values 0,1", "0.25"),
        ("vnnlib loan.safetensors query.vnnlib", "0.6"),
    ],
)
def test_check_confirms_the_share_that_was_printed(run, words, share):
    status, out = run(f"share {words} --precision 0 --proof p --json")
    result = json.loads(out)
    assert (status, result["complete"], result["exact_lower"], result["exact_upper"]) == (0, True, share, share)
    assert result["lower"] <= float(share) <= result["upper"]
    status, out = run("check loan.safetensors p --json")
    assert (status, json.loads(out)["claim"]) == (0, result["claim"])


def test_a_positive_share_of_a_query_is_a_violation(run):
    assert run("share vnnlib loan.safetensors query.vnnlib --precision 5% --proof p")[1].startswith("SHARE: 60%.")
    assert run("check loan.safetensors p --query query.vnnlib --fail-on-violation")[0] == 1


def test_a_stopped_run_proves_the_bounds_that_it_has(run):
    sx.save(gaussian([5, 30, 30, 2], sx.Relu(), seed=2), "net.safetensors")
    status, out = run("share class net.safetensors --class 1 --precision 1e-5 --timeout 0.2 --proof p --json")
    result = json.loads(out)
    assert (status, result["complete"]) == (3, False) and "Timed out" in result["reason"]
    assert json.loads(run("check net.safetensors p --json --workers 1")[1])["claim"] == result["claim"]


def test_a_precision_that_is_no_number_is_bad_input(run):
    status, message = run("share class loan.safetensors --class yes --precision fine")
    assert status == 2 and "The precision is 'fine'" in message
