"""Every question honours the whole of a domain, or refuses it."""

import json
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sdn_exact as sx
from small_networks import QUIET, chain, diamond
from specs.brute_force import Table, decided, expected, random_network, records

SQUARE = sx.Box(0, 1, ["a", "b"])
TRIANGLE = SQUARE.subject_to({"a": 1, "b": 1}, at_most=1)
BEYOND_THE_DIAGONAL = chain([[[1, 1, -1]], [[-1, 0]]], [sx.Relu()])  # -relu(a + b - 1)


def test_constraints_follow_their_inputs():
    domain = SQUARE.subject_to({"b": 2}, at_least="0.5", at_most=1)
    assert domain.text() == "[0, 1]^2 with 2·b <= 1 and -2·b <= -0.5"
    assert domain.contains([1, Fraction(1, 4)]) and not domain.fix(a=1).contains([1, 1])
    assert domain.fitted(2, ["b", "a"]).constraints[0] == ((2, 0), 1)
    assert sx.Box(0, 1).times(domain).constraints[0] == ((0, 0, 2), 1)
    assert sx.Box(**json.loads(json.dumps(domain.to_json()))) == domain != domain.relaxed() == SQUARE


@pytest.mark.parametrize(
    "constraint", [{"coefficients": [1], "at_most": 1}, {"coefficients": [1, 1]}, {"at_most": 1, "a": 1}, [1, 1, 1]]
)
def test_a_malformed_constraint_is_refused(constraint):
    with pytest.raises(sx.DomainError, match="constraint"):
        sx.Box([0, 0], 1, constraints=[constraint])


def test_files_keep_constraints(tmp_path):
    sx.save(diamond().replace(domain=TRIANGLE), tmp_path / "net.safetensors")
    assert sx.load(tmp_path / "net.safetensors").domain == TRIANGLE
    (tmp_path / "domain.json").write_text(
        '{"names": ["a", "b"], "lower": 0, "upper": 1, '
        '"constraints": [{"coefficients": {"a": 1, "b": 1}, "at_most": 1}]}'
    )
    assert sx.load_domain(tmp_path / "domain.json", diamond()) == TRIANGLE


@pytest.mark.parametrize(
    "claim", [sx.Monotone("a"), sx.Lipschitz(0), sx.Robust(1, 0), sx.Always(lambda x, y: y[0] >= 0)], ids=type
)
def test_a_claim_can_hold_on_a_triangle_and_fail_on_its_square(claim, tmp_path):
    assert [decided(BEYOND_THE_DIAGONAL, claim, domain) for domain in (TRIANGLE, SQUARE)] == ["holds", "violated"]
    sx.prove(BEYOND_THE_DIAGONAL, claim, TRIANGLE).proof().save(tmp_path / "p")
    assert "+ x1 <= 1" in str(sx.check(BEYOND_THE_DIAGONAL, tmp_path / "p"))
    assert not sx.check(BEYOND_THE_DIAGONAL, tmp_path / "p", SQUARE)


def test_constants_and_distances_honour_constraints():
    assert sx.lipschitz(BEYOND_THE_DIAGONAL, 1, TRIANGLE).exact == 0
    assert sx.smallest_epsilon(BEYOND_THE_DIAGONAL, 1, SQUARE.subject_to([1, 1], at_most="1.5")).exact == Fraction(1, 2)
    on_the_axis = sx.Box(-1, [1, 1]).subject_to([0, 1], at_least=0, at_most=0)
    assert sx.distance_to_other_class(diamond(), [0, 0], on_the_axis).distance == Fraction(1, 8)


def test_what_cannot_honour_constraints_refuses_them():
    for ask in (
        lambda: sx.verify(diamond(), TRIANGLE, **QUIET),
        lambda: sx.region_at(diamond(), [0.1, 0.1], TRIANGLE),
        lambda: sx.lipschitz(diamond(), 2, TRIANGLE),
        lambda: sx.prove(diamond(), sx.Fair("a", [0, 1]), TRIANGLE),
        lambda: sx.prove(diamond(), sx.Monotone(0), TRIANGLE.subject_to([1, 1], at_least=2)),
    ):
        with pytest.raises(sx.InputError, match="onstraint"):
            ask()
    assert "linear constraints" in str(sx.info(diamond(), TRIANGLE))
    for result in (sx.prove(diamond(), sx.Monotone(0), TRIANGLE), diamond().replace(domain=TRIANGLE)):
        assert "&lt;= 1" in result._repr_mimebundle_()["text/html"]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 9), st.lists(st.integers(-2, 2), min_size=3, max_size=3), st.integers(0, 3))
def test_constrained_records_agree_with_enumeration(seed, coefficients, bound):
    network, domain = random_network(seed, 3), sx.Box([-1] * 3, 1, integer=":").subject_to(coefficients, at_most=bound)
    table = Table(network, [x for x in records(domain) if domain.contains(x)])
    assert decided(network, sx.Monotone(0), domain) == expected(table.is_monotone(0, 0, 1))
    assert sx.smallest_epsilon(network, 1, domain, workers=1).exact == table.epsilon(1)
