import random
from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from specs.brute_force import decided

IDENTITY = sx.Network.chain([np.eye(2), np.eye(2)], [np.zeros(2)] * 2, [sx.Relu()])
DECLARED = "".join(f"(declare-const {name} Real)\n" for name in ("X_0", "X_1", "Y_0", "Y_1"))
SQUARE = DECLARED + "(assert (<= 0 X_0 1))\n(assert (and (>= X_1 0) (<= X_1 1)))\n"


@pytest.mark.parametrize(
    ("assertions", "verdict"),
    [
        ("(assert (or (>= Y_0 0.9) (>= Y_1 0.9))) (assert (<= Y_0 0.5)) (assert (<= Y_1 0.5))", "holds"),
        ("(assert (or (and (>= Y_0 0.9) (<= Y_1 -0.1)) (and (>= Y_1 0.75) (<= Y_0 0.25))))", "violated"),
        ("(assert (<= X_0 0.1)) (assert (>= Y_0 0.1))", "violated"),
        ("(assert (<= X_0 0.1)) (assert (>= Y_0 0.10000000000000000001))", "holds"),
        ("(assert (< X_0 0.1)) (assert (>= Y_0 0.1))", "holds"),
        ("(assert (<= X_0 X_1)) (assert (>= Y_0 0.6)) (assert (<= Y_1 0.5))", "holds"),
        ("(assert(or(and(>= Y_0 2.5e-1)(<= Y_1 1E-3))(<= Y_0 (- 0.5))));comment (", "violated"),
        ("(assert (= (+ Y_0 (* 2 Y_1)) (/ 1 3))) (assert (= X_0 X_1))", "violated"),
        ("(assert (not (=> (> X_0 X_1) (> Y_0 Y_1))))", "holds"),
        ("(assert (or (<= X_0 0.2) (>= X_0 0.8))) (assert (< 0.2 Y_0 0.8))", "holds"),
        ("(assert (or (<= X_0 0.2) (>= X_0 0.8))) (assert (< 0.2 Y_0 0.81))", "violated"),
        ("(assert (or (and (<= X_0 0.2) (> Y_0 0.2)) (and (>= X_0 0.8) (< Y_0 0.8))))", "holds"),
        ("(assert (>= X_0 2))", "holds"),
        ("(set-logic QF_LRA) (assert true) (check-sat)", "violated"),
    ],
)
def test_queries(assertions, verdict, engine):
    assert decided(IDENTITY, sx.parse_vnnlib(SQUARE + assertions)) == verdict


def test_a_counterexample_is_exact():
    query = sx.parse_vnnlib(SQUARE + "(assert (= (* 3 Y_0) 1)) (assert (= Y_1 0.1))")
    assert sx.prove(IDENTITY, query).counterexample == ((Fraction(1, 3), Fraction(1, 10)),)


def random_formula(generator, depth):
    """Return a formula as text, and as a function of x."""
    if depth == 0:
        a, b, c = (generator.randint(-2, 2) for _ in range(3))
        word = generator.choice(["<", "<=", "=", ">=", ">"])
        names = generator.choice("XY"), generator.choice("XY")
        text = f"({word} (+ (* {a} {names[0]}_0) (* {names[1]}_1 {b})) {c})"
        return text, lambda x: "<=>"[1 + np.sign(a * x[0] + b * x[1] - c)] in word
    word = generator.choice(["and", "or", "not"])
    texts, parts = zip(*(random_formula(generator, depth - 1) for _ in range(1 if word == "not" else 3)))
    join = {"and": all, "or": any, "not": lambda truths: not any(truths)}[word]
    return f"({word} {' '.join(texts)})", lambda x: join(part(x) for part in parts)


@pytest.mark.parametrize("seed", range(20))
def test_random_formulas_agree_with_enumeration(seed):
    text, truth = random_formula(random.Random(seed), 3)
    bounds = "(assert (<= 0 X_0 2)) (assert (<= 0 X_1 2))"
    query, box = sx.parse_vnnlib(f"{DECLARED}{bounds}(assert {text})"), sx.Box(0, 2, integer=[0, 1])
    satisfiable = any(truth((a, b)) for a in range(3) for b in range(3))
    assert decided(IDENTITY, query, box) == ("violated" if satisfiable else "holds")


def test_the_deepest_nesting_allowed_is_answered():
    assert (
        decided(IDENTITY, sx.parse_vnnlib(SQUARE + "(assert " + "(or (and " * 49 + "(> Y_0 1)" + ")" * 99)) == "holds"
    )


def test_an_unbounded_input_is_named():
    query = sx.parse_vnnlib(DECLARED + "(assert (<= 0 X_0 1)) (assert (>= X_1 0)) (assert (> Y_1 5))")
    with pytest.raises(sx.DomainError, match="gives X_1 no upper bound"):
        sx.prove(IDENTITY, query)
    assert decided(IDENTITY, query, sx.Box(-9, 5)) == "holds"
    with pytest.raises(sx.DomainError, match="share no input"):
        sx.prove(IDENTITY, query, sx.Box(2, 3))


def test_declare_fun_declares_a_constant():
    text = SQUARE.replace("declare-const", "declare-fun").replace("Real", "( ) Real") + "(assert (> Y_0 1))"
    assert decided(IDENTITY, sx.parse_vnnlib(text)) == "holds"


TRIANGLE = "(and (>= X_0 0) (>= X_1 0) (<= (+ X_0 (* 3 X_1)) 1))"
DIAMOND = "(and (<= 9 (+ X_0 X_1) 11) (< -1 (- X_0 X_1) 1))"


@pytest.mark.parametrize(
    ("formula", "lower", "upper"),
    [
        (TRIANGLE, 0, [1, "1/3"]),
        (DIAMOND, 4, [6, 6]),
        (f"(or {TRIANGLE} (and {DIAMOND} (> Y_0 0)))", 0, [6, 6]),
        ("(and (<= 0 X_0 1) (= X_1 (* 1e40 X_0)))", 0, [1, "1e40"]),
        ("(and (>= X_0 0) (<= X_0 X_1) (<= X_1 (+ 1 (* X_0 (- 1 1e-30)))))", 0, ["1e30", "1e30"]),
    ],
)
def test_linear_constraints_bound_the_inputs(formula, lower, upper):
    assert sx.parse_vnnlib(f"{DECLARED}(assert {formula})").on(IDENTITY, None).box == sx.Box(lower, upper)


def test_a_polytope_is_not_its_box():
    for sum_above, verdict in ((1, "holds"), (0.99, "violated")):
        query = sx.parse_vnnlib(f"{DECLARED}(assert {TRIANGLE}) (assert (> (+ Y_0 Y_1) {sum_above}))")
        assert decided(IDENTITY, query) == verdict


def test_contradictory_bounds_are_pointed_out():
    assert "vacuously" in str(sx.prove(IDENTITY, sx.parse_vnnlib(SQUARE + "(assert (>= X_0 2))")))


def test_fuzzed_files_are_read_or_refused():
    generator, outcomes = random.Random(0), set()
    whole = SQUARE + "(assert (or (and (>= Y_0 0.9) (<= (- Y_1 X_0) -0.1)) (not (> (* 2 Y_1) 1e-3))))"
    junk = ["(", ")", "()", " ", ";", "\n", "-", "e", "X_", "9", "\0", "and", "/ ", "é", "assert", "nan", "٣"]
    for _ in range(1500):
        start = generator.randrange(len(whole))
        text = whole[:start] + generator.choice(junk) * generator.randrange(3) + whole[start + generator.randrange(6) :]
        try:
            outcomes.add(type(sx.parse_vnnlib(text).on(IDENTITY, None)).__name__)
        except sx.InputError as error:
            outcomes.add(type(error).__name__)
    assert outcomes == {"ProgramClaim", "FileError", "Unbounded"}


def test_an_input_may_go_undeclared_only_if_no_declared_output_reads_it():
    query = "(declare-fun X_0 () Real) (declare-fun Y_0 () Real) (assert (<= 0 X_0 1)) (assert ({} Y_0 1))"
    apart, mixed = (sx.Network.chain([[[1, w], [0, 1]], np.eye(2)], [[0, 0]] * 2, [sx.Relu()]) for w in (0, 1))
    assert [decided(apart, sx.parse_vnnlib(query.format(sign))) for sign in (">", ">=")] == ["holds", "violated"]
    with pytest.raises(sx.FileError, match="belong together"):
        sx.prove(mixed, sx.parse_vnnlib(query.format(">")))
