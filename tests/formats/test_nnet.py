"""`.nnet` files, and what a native file keeps of them."""

from fractions import Fraction

import pytest

import sdn_exact as sx
from formats.graphs import is_plain_chain
from formats.network_files import NNET, head_of, nnet
from sdn_exact.cli.main import main

NOT_CLIPPED = "The .nnet file's bounds are its domain. Beyond them, inputs are not clipped as its own evaluator does."


def test_nnet_is_exact_decimals_from_raw_inputs_to_raw_outputs(tmp_path):
    network = nnet(NNET, tmp_path)
    hidden = Fraction(1, 3) + Fraction("0.5") + Fraction("0.1")
    assert network.evaluate_exact([5, 1]) == ((hidden / 10 - Fraction("0.2")) * 2 + Fraction("0.1"),)
    assert network.domain == sx.Box([0, -1.5], [10, 1.5])
    assert is_plain_chain(network)
    assert nnet("\ufeff" + NNET.replace(",\n", " \r\n\r\n"), tmp_path) == network
    assert nnet(NNET.replace("10,1.5", "inf,3.40282e+38"), tmp_path).domain is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-0.2,\n", "", "ends before a bias of layer 1"),
        ("-0.2,\n", "-0.2,\n1,\n", "line 15 comes after"),
        ("1,0.5,", "1,", "line 9 has 1 number"),
        ("1,0.5,", "1,nan,", "line 9 has 'nan'"),
        ("1,0.5,", "1,1e-99999999,", "digits"),
        ("3,1,2,", "3,0,2,", "divides by zero"),
        ("3,1,2,", "3,2,", "lack the outputs' range"),
        ("4,0,0.1,", "4,1,", "lack the outputs' mean"),
        ("10,1.5,", "-1,inf,", "hold no value"),
        ("2,2,1,\n", "2,99999999999,1,\n", "limit"),
        ("2,2,1,\n", "3,2,1,\n", "disagree"),
    ],
)
def test_a_faulty_nnet_is_refused(old, new, message, tmp_path):
    with pytest.raises(sx.InputError, match=message):
        nnet(NNET.replace(old, new), tmp_path)


def test_nnet_may_lack_an_output_scaling_that_would_change_nothing(tmp_path):
    short, whole = (NNET.replace("0,0.1,\n3,1,2,", ending) for ending in ("0,\n3,1,", "0,0,\n3,1,1,"))
    assert nnet(short, tmp_path).hash == nnet(whole, tmp_path).hash


@pytest.mark.parametrize("upper", ["10,1.5", "10,inf"])
def test_no_domain_reaches_beyond_the_bounds_at_which_nnet_clips(upper, tmp_path):
    imported, path = nnet(NNET.replace("10,1.5", upper), tmp_path), tmp_path / "n.safetensors"
    sx.save(imported, path)
    network = sx.load(path)
    assert network == imported and not network.caveats and head_of(path)["format"] == 3
    query = "(declare-const X_0 Real) (declare-const X_1 Real) (assert (<= 0 X_1 1)) (assert (<= {} X_0 11))"
    for beyond in (
        lambda: sx.regions(network, sx.Box(0, [11, 1])),
        lambda: sx.data_range([[0, 0], [11, 1]], network),
        lambda: sx.prove(network, sx.parse_vnnlib(query.format(9))),
    ):
        with pytest.raises(sx.DomainError, match="x0 reach 11, but the model's file clips it at 10"):
            beyond()
    away_from_zero = network.replace(input_limits=((1, 10), (None, None)))
    assert sx.prove(away_from_zero, sx.parse_vnnlib(query.format(12))).verdict == "holds"
    for options, status in (("--range=1=0:1", 0), ("--range=1=-2:1", 2)):
        assert main(["info", str(path), "--range=0=0:10", options]) == status


def test_a_native_file_with_the_caveat_about_clipping_gets_the_limits(tmp_path):
    network, path = nnet(NNET, tmp_path), tmp_path / "n.safetensors"
    sx.save(network.replace(input_limits=None, caveats=(NOT_CLIPPED,)), path)
    assert head_of(path)["format"] == 2 and sx.load(path) == network


def test_a_native_file_that_lost_its_clipping_bounds_opens_but_answers_nothing(tmp_path):
    imported, path = nnet(NNET.replace("10,1.5", "10,inf"), tmp_path), tmp_path / "n.safetensors"
    sx.save(imported.replace(input_limits=None, caveats=(NOT_CLIPPED,)), path)
    network = sx.load(path)
    assert network.hash == imported.hash and network.evaluate_exact([5, 1]) == imported.evaluate_exact([5, 1])
    assert main(["info", str(path)]) == 0
    sx.save(network.replace(domain=sx.Box(0, 11)), path)
    query = "(declare-const X_0 Real) (declare-const X_1 Real) (assert (<= 0 X_0 11)) (assert (<= 0 X_1 1))"
    for question in (
        lambda: sx.verify(network, sx.Box(0, 11)),
        lambda: sx.prove(network, sx.parse_vnnlib(query)),
        lambda: sx.prove(network.replace(name="other"), sx.Monotone(0), sx.Box(0, 11)),
        lambda: sx.lipschitz(network, domain=sx.Box(0, 11)),
        lambda: sx.region_at(network, [11, 1], sx.Box(0, 11)),
        lambda: sx.regions(sx.load(path)),
    ):
        with pytest.raises(sx.ModelError, match=r"Import the \.nnet file again"):
            question()
