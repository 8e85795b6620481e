"""Kernels run without the JIT, and without each part of numba that is not public."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sdn_solvers import compiled, simd, vectors

ANSWERS = """
import json
import sdn_exact as sx
from small_networks import QUIET, diamond, lifted, random_network, stored

answers = []
for network in [*map(random_network, range(6)), stored("faults/huge_weights")]:
    atlas = sx.regions(network, sx.Box(-1, 1), method="lp", edges=True, proof=True, **QUIET)
    answers.append([atlas.keys.tolist(), atlas.edges().tolist(), bool(atlas.proof("edges").check())])
report = sx.verify(lifted(diamond(), 3), None, "1.5", 0, method="lp", **QUIET)
answers.append([report.counts, bool(report.proof().check())])
for wanted in (sx.Monotone(0), sx.Lipschitz(100)):
    answers.append(type(sx.prove(random_network(4), wanted, **QUIET)).__name__)
print(json.dumps(answers))
"""

SMALL_KERNEL = """
import numpy as np
from sdn_solvers.compiled import call, inlined, kernel, subroutine
from sdn_solvers.vectors import add_multiple, dot, set_multiple

@inlined
def scale(target, source, factor):
    set_multiple(target, source, float(factor))

@subroutine
def subtract(target, source):
    add_multiple(target, source, -1.0)

@subroutine
def square(vector):
    return dot(vector, vector)

@kernel
def fourfold_square(scratch, vector):
    scale(scratch, vector, 3)
    subtract(scratch, vector)
    return square(scratch)

print(call(fourfold_square, np.zeros(7), np.arange(7.0)))
"""

# Each takes something away from numba. What numba itself still needs is put back once our modules have looked for it.
REMOVALS = {
    "options": """
from numba.core.cpu import CPUTargetOptions
for name in ("_nrt", "no_cpython_wrapper", "no_cfunc_wrapper", "forceinline"):
    delattr(next(kind for kind in CPUTargetOptions.__mro__ if name in vars(kind)), name)
""",
    "modules": """
import sys
from unittest.mock import patch
import numba
with patch.dict(sys.modules, dict.fromkeys(["numba.core.cpu", "numba.core.event", "numba.core.cgutils"])):
    from sdn_solvers import compiled, vectors
sys.modules.update({module.__name__: module for module in (compiled, vectors)})
assert vectors.dot.__module__ == vectors.__name__ and "_nrt" not in compiled._OPTIONS
""",
    "cache loader": """
from numba.core.caching import Cache
del Cache._load_overload
Cache.load_overload = lambda *_: None
""",
    "literal types": """
import types
from sdn_solvers import compiled
compiled.types = types.SimpleNamespace()
""",
}


def output_of(*arguments, **variables):
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    environment = os.environ | {"PYTHONPATH": paths} | variables
    run = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_the_answers_are_the_same_without_the_jit(capsys):
    interpreted = output_of("-W", "error::RuntimeWarning", "-c", ANSWERS, NUMBA_DISABLE_JIT="1")
    exec(ANSWERS, {})
    assert json.loads(interpreted) == json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("removed", REMOVALS)
def test_kernels_compile_without_a_private_part_of_numba(removed, tmp_path):
    (tmp_path / "small.py").write_text(REMOVALS[removed] + SMALL_KERNEL)
    fresh, cached = (float(output_of(tmp_path / "small.py")) for _ in range(2))
    assert fresh == cached == 4 * (1 + 4 + 9 + 16 + 25 + 36)


def test_this_numba_has_all_that_makes_kernels_quick():
    assert vectors.dot is simd.dot and compiled._OPTIONS["_nrt"] is False


def test_the_fingerprint_covers_record_dtypes(monkeypatch):
    prints = set()
    for fields in ("i8,f8", "f8,i8", "i8,f8,i8"):
        monkeypatch.setitem(globals(), "LAYOUT", np.dtype(fields))
        prints.add(compiled.fingerprint(output_of))
    assert len(prints) == 3
