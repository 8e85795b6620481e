"""Reading VNN-LIB 2.0, and what its assertions mean in their own types."""

import re
from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from formats.queries import declared, query, within
from sdn_exact.encoding.form import Form
from sdn_exact.formats.vnnlib_types import holds_in_its_types, nearest

F = declared("f", "input X real [2,3]", 'hidden H real [2] "a/b; (c)"', "output Y real []")
PLAIN = ("input X real [1]", "output Y real [1]")
OTHER = ("input U real [1]", "output Z real [1]")
FLOAT = declared("f", "input X float32 [2]", "input N int8 [1]", "output Y float32 [1]")


def test_inputs_are_numbered_first_and_row_by_row():
    read = sx.parse_vnnlib(query(F, declared("g", *OTHER), "(> (- X[1, 0] (* 0.1 H [1]) Y U[0]) Z[0])"))
    assert (read.inputs, read.outputs) == (7, 4)
    assert read.violation.parts[0].form == Form({3: 10, 8: -1, 9: -10, 6: -10, 10: -10}, 10)
    assert read.declarations.tensors["H"].node == "a/b; (c)"
    assert read.input_names[4:] == ["X[1,1]", "X[1,2]", "U[0]"]


def test_a_query_gives_a_domain(tmp_path):
    text = query(declared("f", "input X float32 [1,2]", "output Y float32 [1]"), within("1e-1", 2, "X[0,0]", "X[0,1]"))
    (tmp_path / "q.vnnlib").write_bytes(b"\xef\xbb\xbf; (declare-const\r\n" + text.replace("\n", "\r\n").encode())
    assert sx.load_domain(tmp_path / "q.vnnlib") == sx.Box(["0.1"] * 2, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (query(F, "(> X[2,0] 0)"), "line 7: 'X[2,0]' is no entry of X, which has the shape [2,3]"),
        (query(F, "(> X[1] 0)"), "They run from X[0,0] to X[1,2]"),
        (query(F, "(> X[-1,0] 0)"), "is no entry of X"),
        (query(F, "(> X[0,\n0] 0)", "(> x[0,0] 0)"), "line 9: 'x[0,0]' is neither a number nor a declared name"),
        (query(F, "(> X[0,0 0)"), "is no entry of X"),
        (query(F, "(> (* Y Y) 0)"), "line 7: this is not linear"),
        (query(F, "(!= Y 0 1)"), "!= has 3 arguments"),
        (query(F, "(declare-const X_0 Real)"), "line 7: 'declare-const' is not a command of VNN-LIB 2.0"),
        (query(F, "true").replace("2.0", "3.0"), "line 1: the version '<3.0>' is not known"),
        (query(F), "asserts nothing"),
        (query("true"), "declares no network"),
        (query(F, F), "the network f is declared twice"),
        (query(F, declared("g", *PLAIN)), "line 8: X is declared twice"),
        (query(declared("f", PLAIN[0])), "f declares no output"),
        (query(declared("f", "input X real", PLAIN[1])), "line 3: give a name, a type and a shape"),
        (query(declared("f", "input X real [1 4]", PLAIN[1])), "line 3: give a name, a type and a shape"),
        (query(declared("f", *PLAIN, "hidden H real [1]")), "its name in ONNX"),
        (query(declared("f", *PLAIN, 'hidden H real [1] "open')), "is never closed"),
        (query(declared("f", "input X string [1]", PLAIN[1])), "'string' is no type of numbers"),
        (query(declared("f", "input X real [0]", PLAIN[1])), "X has no entries"),
        (query(declared("f", "input X real [1] initialized", PLAIN[1])), "initialized is not in VNN-LIB 2.0"),
        (query(declared("f", "input X real [999999999999,9]", PLAIN[1])), "more than 1,048,576 entries"),
        (query(declared("f", *PLAIN, 'input U real [1] "u"')), "ONNX names to only some"),
        (query(declared("f", *PLAIN, relation="(equal-to g)")), "no network g is declared before"),
        (query(F, declared("g", *OTHER, relation="(isomorphic-to f)")), "the same shapes."),
        (query(F, declared("g", *OTHER, relation="(equal-to f) (equal-to f)")), "more than one"),
        (query(FLOAT, "(> X[0] N[0])"), "line 7: this compares float32 with int8"),
        (query(FLOAT, "(> N[0] 0.5)"), "line 7: 0.5 is no int8"),
        (query(FLOAT, declared("g", *OTHER), "true"), "some tensors are real and some are not"),
    ],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(sx.FileError, match=re.escape(message)):
        sx.parse_vnnlib(text)


def test_a_relation_names_an_original():
    copy = declared("g", *OTHER, relation="(equal-to f)")
    third = declared("h", "input A real [1]", "output B real [1]", relation="(isomorphic-to g)")
    with pytest.raises(sx.FileError, match="g is itself equal-to f"):
        sx.parse_vnnlib(query(declared("f", *PLAIN), copy, third, "true"))


def test_types_may_mix_in_real_arithmetic():
    assert sx.parse_vnnlib(query(FLOAT, "(> X[0] N[0])"), real=True).typed is None


def test_a_number_is_rounded_once():
    above_a_tie = 1 + Fraction(1, 2**24) + Fraction(1, 2**80)  # In float64 it is the tie, which rounds down.
    assert nearest(above_a_tie, "float32") == np.float32(1 + 2**-23)
    assert nearest(1 + Fraction(1, 2**24), "float32") == 1
    with pytest.raises(OverflowError):
        nearest(Fraction(70000), "float16")


@pytest.mark.parametrize(
    ("assertion", "truth"),
    [
        ("(== X[0] 0.1)", True),
        ("(> X[0] 0.1)", False),
        ("(== (+ X[1] 1.0) X[1])", True),
        ("(== (- (+ X[1] X[0]) X[1]) 0.0)", True),
        ("(or (!= N[0] 100) (< (- X[0]) (* 2.0 Y[0])))", True),
        ("(and (== N[0] 100) (not (== Y[0] 0.0)))", False),
    ],
)
def test_an_assertion_rounds_at_every_step(assertion, truth):
    read = sx.parse_vnnlib(query(FLOAT, assertion))
    tensors = {"X": np.float32([0.1, 2**25]), "N": np.int8([100]), "Y": np.float32([0])}
    assert holds_in_its_types(read.typed[0], read.declarations, tensors) == truth


def test_an_integer_may_not_overflow():
    read = sx.parse_vnnlib(query(FLOAT, "(< (* 2 N[0]) 0)"))
    with pytest.raises(ArithmeticError):
        holds_in_its_types(read.typed[0], read.declarations, {"N": np.int8([100])})
