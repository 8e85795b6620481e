"""Workers, stopping, checkpoints and a real Dask cluster on loopback."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.geometry.lp import driver, tasks, workspace
from sdn_exact.geometry.vertices import subdivision
from sdn_exact.islands.turns import Turns
from sdn_exact.runtime.work import Work
from small_networks import DATA, QUIET, diamond, gaussian, stored

NAME = "trained/mnist4x4_4_4"


@pytest.fixture(scope="module")
def whole():
    return sx.regions(stored(NAME), workers=1, **QUIET)


@pytest.fixture
def small_tasks(monkeypatch):
    monkeypatch.setattr(driver, "_SOLVE_COST", 4000)


def test_workers_give_the_same_result_in_the_same_order(whole, small_tasks):
    atlas = sx.regions(stored(NAME), workers=3, **QUIET)
    assert np.array_equal(atlas.keys, whole.keys) and len(atlas) == 2809
    assert [*map(list, atlas.region_components(workers=3))] == [*map(list, whole.region_components(workers=1))]


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), sx.Stopped("Timed out.")])
def test_a_stopped_run_reports_what_is_proved_and_resumes(stop, whole, small_tasks, monkeypatch, tmp_path):
    checks = iter(range(12))

    def check(_):
        if next(checks, None) is None:
            raise stop

    with monkeypatch.context() as patch:
        patch.setattr(Work, "check", check)
        report = sx.verify(stored(NAME), checkpoint=tmp_path / "run.atlas", workers=1, **QUIET)
    assert (report.verdict, report.counts["regions"], len(report.notes)) == ("undecided", None, 1)
    assert 0 < len(report.atlas) < len(whole) and all(region in whole for region in report.atlas)
    assert np.array_equal(sx.regions(stored(NAME), checkpoint=tmp_path / "run.atlas", **QUIET).keys, whole.keys)


def test_a_killed_process_resumes_from_its_checkpoint(whole, tmp_path):
    script = f"""
import os, signal, sdn_exact as sx
from sdn_exact.geometry.lp import driver
from sdn_exact.geometry.lp import tasks
from sdn_exact.geometry import region_complex
driver._SOLVE_COST, tasks._CHECKPOINT_SECONDS, save, saves = 4000, 0, region_complex.RegionComplex.save, []
def dying(self, path, work):
    save(self, path, work)
    saves.append(path)
    if len(saves) == 5:
        os.kill(os.getpid(), signal.SIGKILL)
region_complex.RegionComplex.save = dying
sx.regions(sx.load({str(DATA / NAME)!r} + ".safetensors"), checkpoint={str(tmp_path / "run.atlas")!r})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert not sx.load_atlas(tmp_path / "run.atlas", stored(NAME)).complete
    assert np.array_equal(sx.regions(stored(NAME), checkpoint=tmp_path / "run.atlas", **QUIET).keys, whole.keys)


@pytest.mark.parametrize("method", ["vertices", "lp"])
def test_a_saved_atlas_answers_new_questions_without_searching(method, tmp_path, monkeypatch):
    network = stored("hard/hidden_island")
    first = sx.verify(network, radius="0.25", method=method)
    first.atlas.save(tmp_path / "saved.atlas")
    for owner, name in ((tasks, "list_regions"), (tasks, "join_classes"), (subdivision.Subdivision, "__init__")):
        monkeypatch.delattr(owner, name)
    atlas = sx.load_atlas(tmp_path / "saved.atlas", network)
    assert sx.verify(atlas, radius="0.25").to_json() == first.to_json()
    assert len(sx.verify(atlas, radius="0.1").islands) == 1 < len(first.islands)


def test_a_checkpoint_of_something_else_is_refused_and_kept(tmp_path):
    path, network = tmp_path / "run.atlas", stored("hard/full_tie")
    sx.regions(network, checkpoint=path)
    saved = path.read_bytes()
    for other, settings, cause in [
        (diamond(), {}, "another network"),
        (network, {"domain": sx.Box(-1, 2)}, "another domain"),
        (network.replace(argmin=True), {}, "decision rule"),
        (network, {"classes": False}, "no-classes"),
    ]:
        with pytest.raises(sx.FileError, match=cause):
            sx.regions(other, checkpoint=path, **settings)
    assert path.read_bytes() == saved
    for damaged in (saved[:-1] + b"\x07", saved[:50], b"my notes"):
        path.write_bytes(damaged)
        with pytest.raises(sx.FileError, match="damaged or not an atlas"):
            sx.regions(network, checkpoint=path)
        assert path.read_bytes() == damaged


def test_a_dask_cluster_survives_a_killed_worker(whole, small_tasks, monkeypatch, tmp_path):
    from distributed import Client, LocalCluster

    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
        "local_directory": tmp_path,
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        victim, results, counted = min(client.run(os.getpid).values()), [], tasks._shared_out

        def kill_midway(prefixes):
            results.append(prefixes)
            if len(results) == 6:
                os.kill(victim, signal.SIGKILL)
            return counted(prefixes)

        monkeypatch.setattr(tasks, "_shared_out", kill_midway)
        atlas = sx.regions(stored(NAME), scheduler=client, **QUIET)
        assert len(results) > 10 and np.array_equal(atlas.keys, whole.keys)
        assert len(atlas.region_components(scheduler=cluster.scheduler_address, **QUIET)) == 21


def test_a_search_that_is_cut_short_can_still_prove_an_island(small_tasks, monkeypatch):
    monkeypatch.setattr(Turns, "take", lambda turns, weight: turns.take_all(0.02))
    limits = sx.Limits(regions=2500)
    stopped = sx.verify(stored(NAME), radius="0.3", method="lp", limits=limits, workers=1, **QUIET)
    finished = sx.verify(stored(NAME), radius="0.3", stop_after="region-components", **QUIET)
    assert (stopped.verdict, stopped.counts["regions"]) == ("not_robust", None) and stopped.proof().check()
    assert all(sum(one.contains(island.witness) for one in finished.islands) == 1 for island in finished.islands)


@pytest.mark.parametrize("buffer", ["_EVENTS", "_DEFERRED", "_TRACE_WORDS"])
def test_full_buffers_grow_and_change_no_answer(buffer, monkeypatch):
    network = gaussian([5, 6, 6, 3], sx.Door(2), seed=2)
    roomy = sx.regions(network, method="lp", edges=True, **QUIET)
    monkeypatch.setattr(workspace, buffer, 2 if buffer == "_DEFERRED" else 64)
    cramped = sx.regions(network, method="lp", edges=True, proof=True, **QUIET)
    assert cramped.edges().tolist() == roomy.edges().tolist()
    assert cramped.proof("edges").check() and cramped.proof("region_components").check()
