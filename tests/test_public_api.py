"""The public names resolve, are documented, and have types that a checker understands."""

import ast
import doctest
import inspect
import os
import re
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import sdn_exact as sx
import sdn_solvers

ROOT = Path(__file__).parents[1]
STUB = ast.parse(Path(sx.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
NAMES = [alias.asname for node in STUB.body if isinstance(node, ast.ImportFrom) for alias in node.names]
EXPORTED = {name: getattr(sx, name) for name in NAMES if name != "__version__"}
FUNCTIONS = {name: value for name, value in EXPORTED.items() if inspect.isfunction(value)}
CLASSES = {value.__name__: value for value in EXPORTED.values() if inspect.isclass(value)}


def own_bases(cls):
    return [base for base in cls.__mro__ if base.__module__.startswith("sdn_exact")]


def members():
    """Yield each public method and property of the exported classes, under the name of the class that defines it."""
    for cls in CLASSES.values():
        for base in own_bases(cls):
            for name, value in vars(base).items():
                is_code = inspect.isfunction(value) or isinstance(
                    value, property | cached_property | staticmethod | classmethod
                )
                if is_code and not name.startswith("_"):
                    yield f"{base.__name__}.{name}", getattr(base, name)


PUBLIC = FUNCTIONS | CLASSES | dict(members())


def docstring(value):
    """A method may inherit its docstring. A class may not, and a dataclass's generated one does not count."""
    if not inspect.isclass(value):
        return inspect.getdoc(value) or ""
    text = inspect.cleandoc(value.__doc__ or "")
    return "" if text.startswith(f"{value.__name__}(") else text


def parameters(value):
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return set()
    return {name for name in inspect.signature(value).parameters if name != "self" and not name.startswith("_")}


def documented(text):
    """Return the names that have an entry under Parameters or Attributes."""
    _, *sections = re.split(r"^(\w[\w ]*)\n-{3,}$", text, flags=re.MULTILINE)
    bodies = [
        body for title, body in zip(sections[::2], sections[1::2]) if title.endswith(("Parameters", "Attributes"))
    ]
    entries = re.findall(r"^[\w*][\w*, ]*", "\n".join(bodies), re.MULTILINE)
    return set(re.findall(r"\w+", " ".join(entries)))


def test_every_name_in_the_stub_resolves():
    assert len(NAMES) == len(set(NAMES)) and set(NAMES) == set(dir(sx))
    assert all(inspect.isfunction(value) or inspect.isclass(value) for value in EXPORTED.values())
    assert re.match(r"\d+\.\d+", sx.__version__)


def test_no_module_hides_a_public_name():
    assert not {path.stem for path in Path(sx.__file__).parent.iterdir()} & set(NAMES)


def test_every_public_name_has_a_docstring():
    assert {"verify", "Report", "Report.verdict", "Network.hash", "Network.chain", "Drawable.plot"} <= set(PUBLIC)
    assert [name for name, value in PUBLIC.items() if not docstring(value)] == []


def test_every_parameter_is_documented():
    missing = {}
    for name, value in PUBLIC.items():
        texts = map(docstring, own_bases(value) if inspect.isclass(value) else [value])
        if names := parameters(value).difference(*map(documented, texts)):
            missing[name] = sorted(names)
    assert missing == {}


def test_every_function_has_a_doctest():
    examples = doctest.DocTestParser().get_examples
    assert [name for name, function in FUNCTIONS.items() if not examples(docstring(function))] == []


# Each comment is what mypy must say about its line. It must say nothing about the others.
USER_SCRIPT = """
import numpy as np
import sdn_exact as sx

net = sx.Network.chain([np.eye(2), [[1, -1]]], [[0, 0], [0]], [sx.Door(2, "1.5")], domain=sx.Box(0, ["0.1", 1]))
atlas = sx.regions(net.replace(class_names=["no", "yes"]), timeout=5)
ball: sx.LimitingBall = sx.verify(atlas, radius=0.1).findings[0].ball
sx.Box(0, 9, ["age"]).narrow(age=(3, None)).fix({0: "4"})
reveal_type(sx.verify(net))  # note: .*Report"
reveal_type(atlas[[0, None], 1])  # note: .*Region"
reveal_type(sx.backpropagate(net, 1)[0])  # note: .*Conjunction"
sx.verfy(1, radious=2)  # error: Module has no attribute "verfy"
sx.verify(net, radious=2)  # error: Unexpected keyword argument "radious"
atlas.edges(timeuot=1)  # error: Unexpected keyword argument "timeuot"
net.replace(argmn=True)  # error: Unexpected keyword argument "argmn"
"""


def test_a_users_script_is_type_checked(tmp_path):
    (tmp_path / "user.py").write_text(USER_SCRIPT)
    roots = os.pathsep.join(str(Path(package.__file__).parents[1]) for package in (sx, sdn_solvers))
    command = [sys.executable, "-m", "mypy", tmp_path / "user.py"]
    # Run in the project's folder, it shares the settings and the cache of `make lint`.
    run = subprocess.run(command, env=os.environ | {"MYPYPATH": roots}, cwd=ROOT, capture_output=True, text=True)
    said = {int(line): text for line, text in reversed(re.findall(r"user\.py:(\d+): (.*)", run.stdout))}
    expected = {n: line.split("# ")[1] for n, line in enumerate(USER_SCRIPT.splitlines(), 1) if "# " in line}
    assert said.keys() == expected.keys(), run.stdout + run.stderr
    assert all(re.search(expected[line], said[line]) for line in expected), run.stdout
