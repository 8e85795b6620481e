"""Nothing that a user has, or that a run has proved, is lost to a stop, a full disk or a broken stream."""

import errno
import json
import os
import pickle
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.cli.main import main
from sdn_exact.geometry import state
from sdn_exact.geometry.lp import adjacency, composition, driver, tasks
from sdn_exact.geometry.vertices import subdivision
from sdn_solvers import compiled, elimination, simd, stopping
from sdn_solvers.pivoting import maximize_exactly
from small_networks import DATA, QUIET, diamond, gaussian, stored

MONOTONE = ["prove", "monotone", "net.safetensors", "--input", "0", "--increasing"]
QUERY = "(declare-const X_0 Real)(declare-const X_1 Real)(declare-const Y_0 Real)" + "".join(
    f"(assert ({text}))" for text in (">= X_0 0", "<= X_0 1", ">= X_1 0", "<= X_1 1", ">= Y_0 1")
)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sx.save(diamond(), "net.safetensors")
    Path("domain.json").write_text('{"lower": 0, "upper": 1}')
    Path("query.vnnlib").write_text(QUERY)
    Path("link").symlink_to("net.safetensors")
    return tmp_path


def command(*words, **settings):
    return subprocess.run([sys.executable, "-m", "sdn_exact", *words], text=True, **settings)


@pytest.mark.parametrize(
    "words",
    [
        [*MONOTONE, "--proof", "net.safetensors"],
        [*MONOTONE, "--proof", "link"],
        [*MONOTONE, "--domain", "domain.json", "--proof", "./domain.json"],
        ["prove", "vnnlib", "net.safetensors", "query.vnnlib", "--proof", "query.vnnlib"],
        ["lipschitz", "link", "--proof", "net.safetensors"],
        ["verify", "net.safetensors", "--domain", "domain.json", "--html", "domain.json"],
        ["regions", "net.safetensors", "--checkpoint", "net.safetensors"],
        ["regions", "net.safetensors", "--proof", "new", "--graphml", "new"],
        ["train", "disc", "--start", "net.safetensors", "-o", "net.safetensors", "--epochs", "1"],
    ],
)
def test_no_command_writes_over_a_file_that_it_reads(words, folder, capsys):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(words) == 2
    assert "overwrite" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_external_data_counts_as_read(folder, capsys):
    import onnx

    model = onnx.load(DATA / "onnx/gather.onnx")
    onnx.save(model, "model.onnx", save_as_external_data=True, location="weights.data", size_threshold=0)
    assert main(["lipschitz", "model.onnx", "--lower", "0", "--upper", "1", "--proof", "weights.data"]) == 2
    assert "overwrite" in capsys.readouterr().err


def test_the_longest_file_name_is_written_and_a_longer_one_refused(folder, capsys):
    assert main([*MONOTONE, "--proof", "p" * 255]) == 0
    assert sx.check(diamond(), "p" * 255)
    for words in ([*MONOTONE, "--proof", "p" * 256], ["info", "n" * 256]):
        assert main(words) == 2
        assert "too long" in capsys.readouterr().err


def test_a_closed_stderr_loses_nothing(folder):
    script = (
        "import sys, sdn_exact.runtime.work as w, sdn_exact.cli.main as m; w._QUIET_SECONDS = -1; sys.exit(m.main())"
    )
    words = [sys.executable, "-c", script, "verify", "net.safetensors", "--radius", "0.5", "--json"]
    closed = subprocess.run(words, stdout=subprocess.PIPE, preexec_fn=lambda: os.close(2))
    reader, writer = os.pipe()
    os.close(reader)
    broken = subprocess.run(words, stdout=subprocess.PIPE, stderr=writer)
    os.close(writer)
    for run in (closed, broken):
        assert (run.returncode, json.loads(run.stdout)["verdict"]) == (0, "not_robust")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_stdout_still_gives_the_proof(folder):
    with open("/dev/full", "w") as full:
        run = command(*MONOTONE, "--proof", "out.proof", stdout=full, stderr=subprocess.PIPE)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1) and "No space" in run.stderr
    assert sx.check(diamond(), "out.proof")


def full_disk(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_loses_files_but_not_the_result(folder, monkeypatch, capsys):
    monkeypatch.setattr(state.tempfile, "TemporaryFile", full_disk)
    monkeypatch.setattr(state, "_BYTES_IN_MEMORY", 1)
    monkeypatch.setattr(Path, "write_bytes", full_disk)
    outputs = ["--checkpoint", "a.atlas", "--proof", "a.proof", "--graphml", "a.graphml"]
    assert main(["regions", "net.safetensors", "--method", "lp", "--json", *outputs]) == 2
    printed = capsys.readouterr()
    assert json.loads(printed.out)["counts"] == {"regions": 8, "edges": 12}
    assert "TMPDIR" in printed.err and "a.atlas" in printed.err
    assert [path.name for path in folder.glob("*a.*")] == ["a.graphml"] and not [*folder.glob(".*")]


@pytest.mark.parametrize("method", ["vertices", "lp"])
def test_results_pickle(method):
    report = sx.verify(stored("hard/hidden_island"), radius="0.25", method=method, proof=True, **QUIET)
    copy = pickle.loads(pickle.dumps(report))
    assert copy.to_json() == report.to_json() and copy.proof().check()
    assert copy.findings[0].exact_ball() == report.findings[0].exact_ball()
    atlas = pickle.loads(pickle.dumps(sx.regions(diamond(), method=method, **QUIET)))
    assert len(atlas.edges()) == 12 and atlas.proof("edges").check()


def test_verdicts_and_constants_pickle():
    for result in (sx.prove(diamond(), sx.Lipschitz(2)), sx.prove(diamond(), sx.Lipschitz(1)), sx.lipschitz(diamond())):
        copy = pickle.loads(pickle.dumps(result))
        assert copy.to_json() == result.to_json() and copy.proof().check()


def test_a_cluster_that_closes_leaves_what_was_proved(monkeypatch, tmp_path):
    from distributed import Client, LocalCluster

    monkeypatch.setattr(driver, "_SOLVE_COST", 4000)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    network, results, shared_out = stored("trained/mnist4x4_4_4"), [], tasks._shared_out
    with (
        LocalCluster(n_workers=1, processes=False, protocol="tcp", local_directory=tmp_path, **settings) as cluster,
        Client(cluster) as client,
    ):

        def close_midway(prefixes):
            results.append(prefixes)
            if len(results) == 8:
                cluster.close()
            return shared_out(prefixes)

        monkeypatch.setattr(tasks, "_shared_out", close_midway)
        atlas = sx.regions(network, scheduler=client, **QUIET)
    assert 0 < len(atlas) < 2809 and "Dask" in atlas.notes[0]
    assert "Dask" in sx.prove(sx.example(), sx.Robust("0.01", 100), scheduler=client).reason


def stop_at(count):
    calls = iter(range(count))

    def check():
        if next(calls, None) is None:
            raise sx.Stopped("Enough.")

    return stopping.watching(check)


def test_exact_pivoting_can_be_stopped():
    rows = np.random.default_rng(0).integers(-99, 99, (40, 9)).astype(object)
    with stop_at(5), pytest.raises(sx.Stopped):
        maximize_exactly(rows, rows[0])


def test_a_long_elimination_runs_in_a_process_that_a_stop_kills(monkeypatch):
    square = np.random.default_rng(0).integers(-99, 99, (12, 12)).astype(object)
    expected = elimination.solve(square, square[0])
    monkeypatch.setattr(elimination, "_LONGEST_CALL_SECONDS", 0)
    assert elimination.solve(square, square[0]) == expected
    with pytest.raises(ZeroDivisionError):
        elimination.solve(0 * square + 1, square[0])
    with stop_at(2), pytest.raises(sx.Stopped):
        stopping.in_process(time.sleep, 1000)


def test_a_kernel_that_compiles_can_be_abandoned():
    finished = threading.Event()
    with stop_at(1), pytest.raises(sx.Stopped):
        compiled.call(finished.wait)
    finished.set()


def test_every_stop_leaves_a_true_report():
    network = gaussian([3, 4, 4, 3], sx.Door(2), seed=1)
    whole = sx.verify(network, radius="0.3", **QUIET)
    for count in (0, 3, 10, 30, 100, 300, 1000):
        with stop_at(count):
            report = sx.verify(network, radius="0.3", workers=1, **QUIET)
        assert {one.witness for one in report.findings} <= {one.witness for one in whole.findings}
        assert report.complete == (report.notes == []) and all(region in whole.atlas for region in report.atlas)


def test_every_stop_of_the_search_for_islands_leaves_a_report_with_a_proof():
    network, counts = stored("hard/coincident_doors"), set()
    for count in (0, 100, 300, 600, 900, 1500, 10**6):
        with stop_at(count):
            report = sx.verify(network, radius="0.1", ratio=0, method="islands", workers=1, **QUIET)
        assert report.complete == (report.notes == []) == (report.cleared.share == 1)
        assert not report.islands or report.proof().check(workers=1).claim["islands"] == len(report.islands)
        counts.add(len(report.islands))
    assert {0, 2} <= counts <= {0, 1, 2}


def test_cells_that_outgrow_the_memory_limit_give_way_to_lps(monkeypatch):
    network = gaussian([3, 8, 8, 8, 3], sx.Relu())
    roomy = sx.regions(network, **QUIET)
    monkeypatch.setattr(subdivision, "_BYTES_A_VERTEX", 0.01)
    cramped = sx.regions(network, **QUIET)
    assert (roomy.method, cramped.method) == ("vertices", "lp") and np.array_equal(roomy.keys, cramped.keys)


def test_the_caches_name_covers_all_that_is_compiled_in(monkeypatch):
    def name():
        return compiled.fingerprint(adjacency.find_neighbours.py_func)

    checksum, names = compiled._checksum, [name()]
    for change in (
        (composition, "TINY", 0.0),
        (composition, "LEFT_OUT", 9),
        (compiled, "_OPTIONS", compiled._OPTIONS | {"fastmath": True}),
        (compiled, "_checksum", lambda path: checksum(path) + (path == simd.__file__)),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(*change)
            names.append(name())
    assert len(set(names)) == len(names) and name() == names[0]


def test_kernels_run_without_a_cache_folder(tmp_path):
    (tmp_path / "small.py").write_text("from sdn_solvers.compiled import kernel\n@kernel\ndef one():\n    return 1\n")
    (tmp_path / "__pycache__").write_text("A file, so that no folder can be made here.")
    nowhere = {name: str(tmp_path / "small.py/folder") for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")}
    script = "import small; print(small.one())"
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | nowhere, capture_output=True)
    assert (run.returncode, run.stdout.strip()) == (0, b"1")
