import random
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

import sdn_exact as sx

IDENTITY = sx.Network.chain([np.eye(2), np.eye(2)], [np.zeros(2)] * 2, [sx.Relu()])
DECLARED = "".join(f"(declare-const {name} Real)\n" for name in ("X_0", "X_1", "Y_0", "Y_1"))
SQUARE = DECLARED + "(assert (<= 0 X_0 1))\n(assert (and (>= X_1 0) (<= X_1 1)))\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(assert (<= Y_0 1)", "line 7: this \\( is never closed"),
        ("\n(assert (<= Y_0 1)))", "line 8: this \\) closes nothing"),
        ("(assert (<= Y_2 1))", "line 7: 'Y_2' is neither a number nor a declared name"),
        ("(assert (<= Y_0 0,5))", "line 7: '0,5' is neither"),
        ("(assert (<= (* X_0 X_1) 1))", "line 7: this is not linear"),
        ("(assert (<= (/ X_0 0) 1))", "line 7: this is not linear"),
        ("(assert (xor true false))", "line 7: 'xor' is not a formula"),
        ("(assert (<= Y_0))", "line 7: <= has 1 arguments"),
        ("(assert (<= Y_0 1e999999))", "line 7: a number has more than"),
        ("(assert (<= Y_0 (* 1e4000 1e4000 1e4000)))", "line 7: a number here needs more than"),
        ("(declare-const X_3 Real)", "line 7: X_3 is declared, but X_2 is not"),
        ("(declare-const X_1 Real)", "line 7: X_1 is declared twice"),
        ("(declare-const Z Int)", "line 7: declare inputs like"),
        ("(declare-fun X_2 (Real) Real)", "line 7: only constants"),
        ("(assert ())", "line 7: '\\(\\)' is not a formula"),
        ("(declare-network f)", "line 7: 'declare-network' is not a command of VNN-LIB 1.0"),
        ("(assert " + "(not " * 100_000, "line 7: parentheses nest more than 100 deep"),
        ("(declare-const X_2 Real)", "declares 3 inputs and 2 outputs, but the network has 2 and 2"),
    ],
    ids=lambda value: value[:30],
)
def test_malformed_files_are_refused_with_the_line(text, message):
    with pytest.raises(sx.FileError, match=message):
        sx.prove(IDENTITY, sx.parse_vnnlib(SQUARE + text))


@pytest.mark.parametrize("seed", range(60))
def test_the_box_of_a_random_polygon_is_that_of_its_vertices(seed):
    generator = random.Random(seed)
    rows = [
        (generator.choice([-3, -1, 1, 2]), generator.randint(-3, 3) or 1, generator.randint(-3, 9)) for _ in "abcde"
    ]
    text = "".join(f"(assert (>= (+ (* {a} X_0) (* {b} X_1) {c}) 0))" for a, b, c in rows)
    lines = [*rows, (1, 0, 999), (-1, 0, 999), (0, 1, 999), (0, -1, 999)]  # Only an unbounded polygon meets the frame.
    crossings = [
        (Fraction(b * f - c * e, a * e - b * d), Fraction(c * d - a * f, a * e - b * d))
        for (a, b, c), (d, e, f) in combinations(lines, 2)
        if a * e != b * d
    ]
    vertices = np.array([(x, y) for x, y in crossings if all(a * x + b * y + c >= 0 for a, b, c in lines)])
    query = sx.parse_vnnlib(DECLARED + text)
    if len(vertices) and abs(vertices).max() < 999:
        assert query.input_box() == sx.Box(vertices.min(0), vertices.max(0))
    else:
        with pytest.raises(sx.DomainError, match="no (lower|upper) bound" if len(vertices) else "contradict"):
            query.input_box()
