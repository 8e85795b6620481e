"""The command line."""

import json
import subprocess
import sys

import pytest

import sdn_exact as sx
from sdn_exact.cli.main import main
from small_networks import DATA

ISLAND = str(DATA / "hard/hidden_island.safetensors")


def run(capsys, *words):
    status = main([*map(str, words)])
    return status, *capsys.readouterr()


def test_verify_prints_what_a_reviewer_needs(capsys):
    status, out, _ = run(capsys, "verify", ISLAND, "--radius", "0.1", "--lower", "-1,-1", "--upper", "1", "--json")
    result = json.loads(out)
    assert (status, result["verdict"], result["complete"], result["counts"]["pieces"]) == (0, "not_robust", True, 24)
    assert result["domain"] == {"lower": ["-1", "-1"], "upper": ["1", "1"]} and len(result["network"]["hash"]) == 64
    assert result["thresholds"] == {"radius": "0.1", "ratio": "0.2"}
    assert {"kind", "class", "patterns", "evidence", "witness", "touches_domain_edge"} <= result["findings"][0].keys()


def test_exit_statuses(capsys):
    assert run(capsys, "verify", ISLAND, "--radius", "0.1", "--fail-on-violation")[0] == 1
    assert run(capsys, "verify", ISLAND, "--radius", "0.01", "--fail-on-violation")[0] == 0
    assert run(capsys, "verify", ISLAND, "--stop-after", "regions")[0] == 3
    status, out, _ = run(capsys, "regions", ISLAND, "--timeout", "1e-9", "--json")
    assert (status, json.loads(out)["counts"]["regions"]) == (3, None)
    assert "NOT ROBUST" in run(capsys, "demo")[1]


def test_a_proof_is_written_and_checked(capsys, tmp_path):
    proof = tmp_path / "claim.proof"
    assert "17 regions, 36 edges" in run(capsys, "regions", ISLAND, "--edges", "--proof", proof)[1]
    assert run(capsys, "check", ISLAND, proof)[0] == 0
    status, out, _ = run(capsys, "check", ISLAND, proof, "--lower", "0", "--upper", "1", "--json")
    assert (status, json.loads(out)["accepted"]) == (1, False) and "another domain" in json.loads(out)["failed_step"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([DATA / "bad/not_finite.safetensors"], "NaN"),
        ([DATA / "bad/uneven.safetensors"], "groups of 3"),
        ([DATA / "bad/cut_short.safetensors"], "cut_short"),
        ([ISLAND, "--lower", "1", "--upper", "0"], "above its upper"),
        ([ISLAND, "--radius", "-1"], "negative"),
        ([ISLAND, "--proof", ISLAND], "overwrite"),
        ([ISLAND, "--proof", DATA / "absent/claim.proof"], "folder"),
    ],
)
def test_bad_input_exits_with_2(capsys, words, cause):
    status, out, err = run(capsys, "verify", *words)
    assert (status, out) == (2, "") and cause in err


def loaded_by(*words):
    script = "import sys; from sdn_exact.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *map(str, words)], capture_output=True, text=True, check=True)
    return set(done.stdout.split())


def test_a_small_job_loads_nothing_heavy_and_the_checker_no_solver(tmp_path):
    assert not loaded_by("verify", ISLAND, "--proof", tmp_path / "p") & {
        "torch",
        "numba",
        "sympy",
        "matplotlib",
        "onnx",
    }
    modules = loaded_by("check", ISLAND, tmp_path / "p")
    assert "ACCEPTED:" in modules and not modules & {"highspy", "numba", "sdn_exact.geometry", "sdn_exact.proofs"}
    solvers = {name.removeprefix("sdn_solvers.") for name in modules if name.startswith("sdn_solvers.")}
    assert solvers == {"arrays", "literals", "matrix", "messages", "rounding", "stopping"}


def test_a_closed_pipe_loses_no_file(tmp_path):
    command = [sys.executable, "-m", "sdn_exact", "demo", "--proof", tmp_path / "demo.proof"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0 and sx.check(sx.example(), tmp_path / "demo.proof")


def test_check_ties_a_proof_about_rows_to_its_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network = sx.Network.chain([[[2]]], [[-1]], [], domain=sx.Box(0, 1, ["x"]))
    sx.save(network, "net.safetensors")
    sx.prove(network, sx.LocallyRobust("0.1"), rows=[[0], [0.25]]).proof().save("proof")
    for last, status in (("0.25", 0), ("0.26", 1)):
        (tmp_path / "rows.csv").write_text(f"x\n0\n{last}\n")
        assert main(["check", "net.safetensors", "proof", "--rows", "rows.csv"]) == status
