"""The trusted base is the table in docs/proofs.md: `check` relies on nothing else, and the stated size is current."""

import ast
import io
import pickle
import re
import subprocess
import sys
import tokenize
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import sdn_exact as sx
from small_networks import DATA, QUIET, stored

ROOT = Path(__file__).parents[2]
SECTION = (ROOT / "docs" / "proofs.md").read_text(encoding="utf-8").split("## The trusted base")[1]
ROWS = re.findall(r"^\| `([\w.]+)` \|(.*?)\|", SECTION, re.MULTILINE)
BASE = {f"{package}.{module}" for package, modules in ROWS for module in re.findall(r"`(\w+)`", modules)}
PACKAGES = {"sdn_exact", *(package for package, _ in ROWS)}
HELPERS = {
    "sdn_exact.encoding.limits": "it can only refuse a claim",
    "sdn_exact.errors": "exception classes",
    "sdn_exact.model.provenance": "the keys that start every JSON result",
    "sdn_exact.runtime.display": "notebook hooks",
    "sdn_exact.runtime.files": "whether the path can be read",
    "sdn_exact.runtime.settings": "the number of workers",
    "sdn_exact.version": "a string",
    "sdn_exact.views": "it registers the hooks",
    "sdn_solvers.stopping": "it can only raise",
}
POOL = "sdn_exact.runtime.fork_pool"
CHECK_ALL = """import pickle, sys, sdn_exact
for network, path in pickle.load(sys.stdin.buffer):
    assert sdn_exact.check(network, path, workers=1), path
print(*sys.modules)"""


def source(module):
    return Path(find_spec(module).origin).read_text(encoding="utf-8")


def ours(modules):
    return {name for name in modules if name.split(".")[0] in ("sdn_exact", "sdn_solvers")}


def lines_of_code(text):
    """Count the lines with a token that is no comment, and no part of a string that stands alone."""
    statements = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Expr))
    docstrings = [node for node in statements if isinstance(node.value, ast.Constant) and type(node.value.value) is str]
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    code = [token for token in tokens if token.string.strip() and token.type != tokenize.COMMENT]
    lines = {line for token in code for line in range(token.start[0], token.end[0] + 1)}
    return len(lines.difference(*(range(node.lineno, node.end_lineno + 1) for node in docstrings)))


def size(modules):
    texts = [*map(source, modules)]
    return sum(map(lines_of_code, texts)), sum(len(text.splitlines()) for text in texts)


def test_how_lines_are_counted():
    assert lines_of_code('"""One.\n\nTwo."""\n\n# Three.\nx = [\n    "four",  # Five.\n]\n"""Six."""\n') == 3


def rounded_up(count):
    return f"{100 * (count // 100 + 1):,}"


@cache
def loaded_for(of_specifications):
    """Return the modules that a new process has after it checks the released proofs of one family."""
    proofs = []
    for path in sorted((DATA / "released").glob("*.proof")):
        network = stored("released/relu" if path.name.startswith("relu") else "released/doors")
        if (sx.load_proof(path, network).claim["kind"] == "specification") == of_specifications:
            proofs.append((network, path))
    return loaded_by(proofs)


def loaded_by(proofs):
    run = subprocess.run([sys.executable, "-c", CHECK_ALL], input=pickle.dumps(proofs), capture_output=True, check=True)
    return set(run.stdout.decode().split())


def test_the_stated_size_is_current():
    for title, modules in [
        ("All claims", BASE),
        ("Claims about regions", BASE & loaded_for(False)),
        ("Specifications", BASE & loaded_for(True)),
    ]:
        code, physical = size(modules)
        row = f"| {title} | {len(modules)} | {rounded_up(code)} | {rounded_up(physical)} |"
        assert row in SECTION, f"docs/proofs.md should have {row} ({code} and {physical} exactly)"


def test_check_loads_the_base_and_nothing_else_that_decides(tmp_path):
    relu, doors = stored("released/relu"), stored("released/doors")
    results = [(net, sx.verify(net, ratio=0, method="islands", **QUIET)) for net in (relu, doors)]
    results += [(relu, sx.bounds(relu, **QUIET)), (relu, sx.share(relu, 1, precision="20%", **QUIET))]
    for number, (_, result) in enumerate(results):
        result.proof().save(tmp_path / str(number))
    loaded = loaded_by([(net, tmp_path / str(number)) for number, (net, _) in enumerate(results)])
    loaded |= loaded_for(False) | loaded_for(True)
    assert ours(loaded) - PACKAGES - HELPERS.keys() <= BASE
    assert not {"numba", "highspy"} & loaded


def test_no_path_through_the_base_imports_anything_else():
    for module in BASE:
        nodes = [*ast.walk(ast.parse(source(module)))]
        imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
        assert ours(imported) <= {*BASE, *PACKAGES, *HELPERS, POOL}, module


def test_the_checker_and_the_obligations_are_listed_whole():
    for package in ("checker", "obligations"):
        files = (ROOT / "sdn_exact" / package).glob("[a-z]*.py")
        assert {f"sdn_exact.{package}.{file.stem}" for file in files} <= BASE
