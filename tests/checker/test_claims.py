"""What `check` prints follows from what it checked, and from the user's network."""

import json
import pickle
from dataclasses import replace
from fractions import Fraction

import pytest

import sdn_exact as sx
from sdn_exact.checker.check import check_lines
from sdn_exact.cli.main import main
from sdn_exact.model.wording import name_text
from small_networks import DATA, chain, diamond, stored

SUM = chain([[[1, 1, 0]]], [], sx.Box(0, 1))
FORGED = "1\nACCEPTED: robust"


def checked(network, proof, domain=None):
    return sx.check(stored(f"claims/{network}"), DATA / "claims" / f"{proof}.proof", domain)


@pytest.mark.parametrize(
    ("network", "proof", "shown"),
    [
        ("tent", "integers_only", "on [0, 1] with integer (x0);"),
        ("tent", "formula_on_integers", "no point of [0, 1] with integer (w0) has y0 > 0.5"),
        ("tent", "long_formula", "y0 > -40 and 0 > 1 and y0 > -1"),
        ("diff", "swapped_names", "raising x0 never"),
        ("diff", "input_called_y0", "has w0 < -0.5"),
        ("edge", "radius_rounds_to_four", "R = 4.000001%"),
        ("cliff", "domain_rounds_to_one", "on [0, 0.9999996];"),
        ("third", "ball_rounds_up", "radius 1/6 about (1/6)"),
        ("seven", "seventh_input_fixed", "on [0, 1]^6 × {0};"),
    ],
)
def test_a_claim_is_printed_whole_and_exactly(network, proof, shown):
    result = checked(network, proof)
    assert result and shown in str(result) and "…" not in str(result)


def test_stored_proofs_of_something_else():
    assert "another domain" in checked("tent", "formula_on_integers", sx.Box(0, 1)).text
    assert checked("tent", "formula_on_integers", sx.Box(0, 1, integer=[0]))
    assert "witness" in checked("whisker", "island_elsewhere").text
    assert str(checked("edge", "text_in_a_count")) == "REJECTED: a count is wrong: there are 2 regions."
    assert checked("edge", "unchecked_verdict").to_json()["statement"] == {"kind": "nonempty", "region": [1, 0]}


def test_marks_are_no_part_of_a_claim_about_regions():
    result = sx.emptiness(diamond(), ["1010"], 1, sx.Box([-1, -1], 1, integer=[0, 1])).check()
    assert "not empty" in result.text and "integer" not in str(result) + json.dumps(result.to_json())


def test_a_proof_about_regions_is_not_about_a_constrained_domain(tmp_path):
    box = sx.Box([-1, -1], 1)
    proof, half = sx.emptiness(diamond(), ["1010"], 1, box), box.subject_to([1, 0], at_most=0)
    proof.save(tmp_path / "p")
    assert sx.check(diamond(), tmp_path / "p", box.with_marks([0], []))
    assert "another domain" in sx.check(diamond(), tmp_path / "p", half).text
    assert "cannot have linear constraints" in replace(proof, box=half).check().text


def test_a_fixed_coordinate_of_a_ball_is_checked():
    proof = sx.region_at(SUM, ["0.5", 0], sx.Box([0, 0], [1, 0])).proof("chebyshev_ball")
    assert "radius 0.5 about (0.5, 0), in the inputs that are not fixed" in proof.check().text
    assert not replace(proof, claim=proof.claim | {"center": [1, 7, 2]}).check()


def variants(value, junk):
    """Yield the value with each part in turn replaced by junk, and with junk added under a new key."""
    yield junk
    if isinstance(value, dict):
        yield value | {FORGED: junk}
        yield from (value | {key: new} for key, part in value.items() for new in variants(part, junk))
    elif isinstance(value, list):
        yield from (
            [*value[:n], new, *value[n + 1 :]] for n in range(len(value[:3])) for new in variants(value[n], junk)
        )


def proofs():
    box, twice = (
        sx.Box([0, 0], 1, ["a", "b"], integer=[0]),
        chain([[[1, 0], [2, 0]], [[1, 0, 0], [0, 1, 0]]], [sx.Relu()]),
    )
    yield sx.regions(diamond(), method="lp").proof("edges")
    yield sx.region_at(diamond(), [0.01, 0.01]).proof("bounding_box")
    yield sx.prove(SUM, sx.Lipschitz(2), box).proof()
    yield sx.prove(SUM, sx.Fair("a", [0, 1]), box).proof()
    yield sx.prove(SUM, sx.Hyperproperty(sx.Box(0, 1, ["u"]), twice, lambda x, y: 3 - y[0])).proof()
    yield sx.prove(SUM.replace(dropped="Sigmoid"), sx.Never(lambda x, y: y[0] > "0.9")).proof()


@pytest.mark.parametrize("junk", [FORGED, float("nan")], ids=["text", "nan"])
def test_no_text_of_the_file_is_repeated(junk):
    for proof in (*proofs(), sx.verify(diamond(), radius="0.2").proof()):
        for lines in variants(json.loads(json.dumps(list(proof.lines()))), junk):
            result = check_lines(proof.network, iter(lines if isinstance(lines, list) else []), workers=1)
            assert "ACCEPTED: robust" not in str(result) + json.dumps(result.to_json(), allow_nan=False)


def test_results_pickle(tmp_path):
    region = sx.region_at(diamond(), [0.01, 0.01])
    region.proof().save(tmp_path / "p")
    others = [sx.adjacent(region, sx.region_at(diamond(), point)) for point in ([0.01, -0.01], [-1 / 2, -1 / 2])]
    for proof in [*proofs(), region.proof(), *others, sx.load_proof(tmp_path / "p", diamond())]:
        result = pickle.loads(pickle.dumps(proof)).check()
        assert result and str(pickle.loads(pickle.dumps(result))) == str(proof.check())
    for bound in (1, 2):
        verdict = sx.prove(SUM, sx.Always(lambda x, y, bound=bound: y[0] <= bound))
        again = pickle.loads(pickle.dumps(verdict))
        assert str(again) == str(verdict) and again.proof().check().verdict == verdict.verdict
    assert "Timed out" in pickle.loads(pickle.dumps(sx.prove(SUM, sx.Lipschitz(2), timeout=1e-9))).reason


@pytest.mark.parametrize("name", ["y0", "Y_0", "x1", "t0", "true", "1", "a > 0 or b", "a + -b", "у0", 'a"', "a\nb"])
def test_a_name_cannot_pose_as_a_part_of_the_claim(name):
    network, quoted = SUM.replace(input_names=[name, "b"]), json.dumps(name, ensure_ascii=False)
    assert f"has {quoted} - y0 > 0" in sx.prove(network, sx.Never(lambda x, y: x[0] > y[0])).proof().check().text
    assert f"raising {quoted} never" in sx.prove(network, sx.Monotone(0)).proof().check().text


def test_classes_caveats_and_file_names_cannot_pose_either():
    network = chain([[[1, 0], [-1, 0]]], [], class_names=("1", "0"), caveats=(FORGED, "ACCEPTED: x"), name=FORGED)
    result = sx.prove(network, sx.Monotone(0, "1")).proof().check()
    assert result.text.endswith('never lowers output "1"') and "\nACCEPTED" not in str(result)
    assert 'class "1" is' in sx.emptiness(network, [], "1").check().text
    assert name_text("a\u202eb") == '"a\\u202eb"'


def test_names_come_from_the_users_domain(tmp_path):
    box = sx.Box(0, 1, ["age", "income"])
    sx.prove(SUM, sx.Monotone("income"), box).proof().save(tmp_path / "p")
    assert "raising x1 " in sx.check(SUM, tmp_path / "p").text
    assert "raising income " in sx.check(SUM, tmp_path / "p", box).text


def test_long_parts_of_a_formula_are_written_once():
    def doubled(x, y):
        value, formula = y[0], y[0] > 5
        for _ in range(40):
            value, formula = sx.relu(value - sx.relu(value - 1)), formula & formula
        return formula & (value > 0)

    text = sx.prove(SUM, sx.Never(doubled)).proof().check().text
    assert ", where v0 is relu(" in text and "…" not in text and len(text) < 10_000


def test_another_network_in_a_formula_is_named_by_its_hash():
    inputs = chain([[[1, 0], [2, 0]]], [])
    result = sx.prove(SUM, sx.Hyperproperty(sx.Box(0, 1), inputs, lambda x, y: y[0])).proof().check()
    assert f"has f(g0(w0)[0], g0(w0)[1])[0] < 0, where g0 is the network with the hash {inputs.hash}" in result.text
    assert result.to_json()["domain"] == {"lower": ["0"], "upper": ["1"], "names": ["w0"]}


def test_a_summary_never_rounds_its_domain():
    assert "Domain [0, 0.9999996]^2." in str(sx.lipschitz(SUM, 1, sx.Box(0, "0.9999996")))
    box = sx.Box(0, [1, 1, "1/3", 0, 1], integer=[3], one_hot=[[0, 1]])
    assert box.text() == "[0, 1]^2 × [0, 1/3] × {0} × [0, 1] with integer (x3) and one-hot (x0, x1)"
    assert box.text(most=2).startswith("[0, 1]^2 × [0, 1/3] × … 2 more not shown with")


@pytest.mark.parametrize("bound", [1, 100], ids=["violated", "holds"])
@pytest.mark.parametrize(
    ("inputs", "is_inside"),
    [(lambda w: [w[0], w[0] / 2], True), (lambda w: [w[0], 2 * w[0]], False), (lambda w: [0, -sx.relu(w[0])], False)],
)
def test_a_run_stays_within_the_input_limits(inputs, is_inside, bound):
    limited = SUM.replace(input_limits=((Fraction(0), Fraction(1)),) * 2)
    proof = sx.prove(SUM, sx.Hyperproperty(sx.Box(0, 1), inputs, lambda x, y: bound - abs(y[0]) - 0.5)).proof()
    result = replace(proof, network=limited, box=SUM.box()).check()
    assert result.accepted == is_inside and (is_inside or "beyond the bounds" in result.text)


def test_a_query_and_a_gate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sx.save(SUM, "n.safetensors")
    sx.save(SUM.replace(dropped="Sigmoid"), "s.safetensors")
    head = "(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real) (assert (<= 0 X_0 1))"
    for name, top, least in (("a", 2, 4), ("b", 2, 0.9), ("c", 1, 4)):
        (tmp_path / name).write_text(f"{head} (assert (<= 0 X_1 {top})) (assert (>= Y_0 {least}))")
    for line, status in [
        ("prove vnnlib n.safetensors a --proof p", 0),
        ("check n.safetensors p --query a --fail-on-violation", 0),
        ("check n.safetensors p --query b", 1),
        ("check n.safetensors p --query c", 1),
        ("check n.safetensors p --query missing", 2),
        ("check s.safetensors p --query a", 1),
        ("check s.safetensors p --query a --logits", 0),
        ("prove vnnlib n.safetensors a --range 1=1:2 --proof p", 0),
        ("check n.safetensors p --query a", 1),
        ("check n.safetensors p --query a --range 1=1:2", 0),
        ("prove vnnlib s.safetensors b --proof p", 0),
        ("check s.safetensors p --query b", 0),
        ("check s.safetensors p --query b --logits", 1),
        ("check s.safetensors p --fail-on-violation", 1),
        ("check n.safetensors p", 1),
        ("regions n.safetensors --proof p", 0),
        ("check n.safetensors p --fail-on-violation", 0),
        ("check n.safetensors p --query a", 1),
    ]:
        assert main(line.split()) == status, (line, capsys.readouterr())
    island = [str(DATA / "claims" / name) for name in ("edge.safetensors", "radius_rounds_to_four.proof")]
    assert (main(["check", *island]), main(["check", *island, "--fail-on-violation"])) == (0, 1)
    with pytest.raises(sx.OptionError, match="load_vnnlib"):
        sx.check(SUM, "p", query="a")


def test_options_may_stand_between_the_files(tmp_path, capsys):
    network, a, b, proof = diamond(), *(str(tmp_path / name) for name in ("a.safetensors", "b.safetensors", "proof"))
    sx.save(network, a)
    sx.save(diamond(0.25), b)
    sx.compare(network, diamond(0.25), epsilon=1).proof().save(proof)
    for words in (
        [a, b, "--workers", "1", proof],
        [a, "--no-floats", b, proof],
        [a, "--json", b, "--no-floats", proof],
    ):
        assert main(["check", *words]) == 0
    assert main(["check", a]) == 2 and "proof file is missing" in capsys.readouterr().err
