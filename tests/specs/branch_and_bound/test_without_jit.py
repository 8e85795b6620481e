"""The kernels are plain Python too, so that a debugger can step through them."""

import os
import subprocess
import sys

SCRIPT = """
import sdn_exact as sx
from sdn_exact.specs.branch_and_bound import depth_first, search, tasks
from specs.brute_force import decided, random_network

search._EXACT_FIRST, tasks.best_sample = 0, lambda *arguments: None
print(hasattr(depth_first.search_depth_first, "py_func"))
whole = sx.Box([-1, 0, 0, 0], [1, 2, 1, 1], integer=[0, 1], one_hot=[[2, 3]])
for seed in (0, 1):
    network, box = random_network(seed, 2, outputs=1, width=2), sx.Box(-1, 1)
    epsilon = sx.smallest_epsilon(network, "0.25", box, workers=1).exact
    print(epsilon, *(decided(network, sx.Robust("0.25", epsilon * n / 10), box) for n in (9, 11)))
    print(decided(network, sx.Monotone(0), box), decided(random_network(seed, 4), sx.Fair(1, [0, 2]), whole))
print(sx.lipschitz(random_network(0, 2), 2, box).constant)
"""


def output(disabled):
    settings = os.environ | {"NUMBA_DISABLE_JIT": disabled, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", SCRIPT]
    run = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


def test_the_verdicts_are_the_same():
    compiled, interpreted = output("0"), output("1")
    assert (compiled[0], interpreted[0]) == ("True", "False")
    assert compiled[1:] == interpreted[1:] and {"holds", "violated"} <= set(compiled)
