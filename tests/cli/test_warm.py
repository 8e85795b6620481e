"""`sdn-exact warm` leaves no kernel cold."""

import ast
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import sdn_exact
import sdn_solvers
from sdn_exact.cli import warm
from sdn_exact.cli.main import main

NOWHERE = """
import sys, tempfile
tempfile.TemporaryFile = lambda **_: open("/no/such/folder/file")
from sdn_exact.cli.main import main
sys.exit(main(["warm"]))
"""


def kernels_in_the_source():
    for package in (Path(sdn_exact.__file__).parent, Path(sdn_solvers.__file__).parent):
        for path in package.rglob("*.py"):
            module, text = ".".join(path.relative_to(package.parent).with_suffix("").parts), path.read_text("utf-8")
            for node in ast.parse(text).body if "@kernel" in text else ():
                if "kernel" in map(ast.unparse, getattr(node, "decorator_list", ())):
                    yield f"{module}.{node.name}"


def test_its_jobs_call_every_kernel(monkeypatch, capsys):
    called, in_process = set(), warm.in_process

    def noting(*arguments):
        called.update(found := in_process(*arguments))
        return found

    monkeypatch.setattr(warm, "in_process", noting)
    assert main(["warm", "--workers", "1"]) == 0
    expected = {name for name in kernels_in_the_source() if find_spec("torch") or ".training." not in name}
    assert called == expected, "Add a job that calls the new kernel to sdn_exact/cli/warm.py."
    assert re.match(f"{len(expected)} kernels are compiled", capsys.readouterr().out)


def test_it_refuses_at_once_without_a_cache_folder():
    done = subprocess.run([sys.executable, "-c", NOWHERE], capture_output=True, text=True)
    assert done.returncode == 2 and "Set NUMBA_CACHE_DIR" in done.stderr
