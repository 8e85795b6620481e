"""Claims files, on a network whose answers can be worked by hand."""

import hashlib
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import sdn_exact as sx
from sdn_exact.assessment import kinds
from sdn_exact.cli.main import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "loans"
TOP = 'model = "model.safetensors"\n'
ROWS = "pay,sex\n1,f\n4.5,f\n4.5,m\n9,m\n"


def network(bonus=1, **details):
    """The score is pay + bonus for men - 5, so sex matters for pay in (5 - bonus, 5]."""
    domain = sx.Box(0, [10, 1, 1], ["pay", "sex=f", "sex=m"], one_hot=["sex"])
    return sx.Network.chain([[[1, 0, bonus]]], [[-5]], [], domain=domain, class_names=("no", "yes"), **details)


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    folder = tmp_path / "model"
    folder.mkdir()
    sx.save(network(), folder / "model.safetensors")
    sx.save(network(1.25), folder / "other.safetensors")
    (folder / "rows.csv").write_text(ROWS)
    declared = "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "X_2", "Y_0"))
    bounded = "".join(f"(assert (>= X_{i} 0))(assert (<= X_{i} 1))" for i in range(3))
    (folder / "query.vnnlib").write_text(f"{declared}{bounded}(assert (>= Y_0 0))")
    monkeypatch.chdir(tmp_path)

    def command(text, *options):
        (folder / "claims.toml").write_text(text, encoding="utf-8")
        status = main(["test", "model/claims.toml", *options])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return command


CLAIMS = [
    ('kind = "fair"\ninput = "sex"', "violated"),
    ('kind = "fair"\ninput = "sex"\nrange = { pay = [5.1, 10] }', "holds"),
    ('kind = "fair"\ninput = "sex"\nrows = "rows.csv"\nmay_fail = "50%"', "holds"),
    ('kind = "fair"\ninput = "sex"\nrows = "rows.csv"\nmay_fail = 1', "violated"),
    ('kind = "monotone"\ninput = "pay"\nincreasing = true', "holds"),
    ('kind = "monotone"\ninput = "pay"\ndecreasing = true', "violated"),
    ('kind = "robust"\ndelta = 0.1\nepsilon = 0.1', "holds"),
    ('kind = "robust-or-abstain"\ndelta = 0.1', "violated"),
    ('kind = "locally-robust"\nradius = 0.4\nfree = "pay"\nrows = "rows.csv"', "holds"),
    ('kind = "locally-robust"\nradius = 0.6\nat = { pay = 4.5, sex = "f" }', "violated"),
    ('kind = "lipschitz"\nconstant = 1\nfix = { sex = "f" }', "holds"),
    ('kind = "bounds"\nat_least = -5\nat_most = 6', "holds"),
    ('kind = "bounds"\nat_most = 5.9', "violated"),
    ('kind = "vnnlib"\nquery = "query.vnnlib"', "holds"),
    ('kind = "verify"', "holds"),
    ('kind = "verify"\nradius = "30%"\nrows = "rows.csv"', "violated"),
    ('kind = "distance"\nrows = "rows.csv"\nat_least = 0.5', "holds"),
    ('kind = "distance"\nrows = "rows.csv"\nat_least = "6%"\nmay_fail = 1', "violated"),
    ('kind = "share"\nclass = "yes"\nat_least = "54%"\nat_most = 0.56', "holds"),
    ('kind = "share"\nfair = "sex"\nat_most = "9%"', "violated"),
    ('kind = "compare"\nother = "other.safetensors"\nepsilon = 0.25', "holds"),
    ('KIND = "Compare"\nother = "other.safetensors"\nsame-class = true', "violated"),
]


def test_every_kind_is_decided_proved_and_reported(run):
    text = TOP + "".join(f"[[claim]]\n{claim}\n" for claim, _ in CLAIMS)
    status, printed = run(text, "--json", "--quiet", "--junit", "out.xml", "--html", "out.html", "--proofs", "a/b")
    answer, expected = json.loads(printed[printed.index("{") : printed.rindex("}") + 1]), [one for _, one in CLAIMS]
    assert status == 1 and [claim["verdict"] for claim in answer["claims"]] == expected
    cases = ElementTree.parse("out.xml").findall("testsuite/testcase")
    assert ["holds" if case.find("failure") is None else "violated" for case in cases] == expected
    page = Path("out.html").read_text(encoding="utf-8")
    assert network().hash in page and hashlib.sha256(ROWS.encode()).hexdigest() in page and "<script" not in page
    for claim, (stated, _) in zip(answer["claims"], CLAIMS):
        proof, other = Path("a/b", claim["proof"]["file"]), network(1.25) if "other" in stated else None
        assert sx.check(network(), proof, other=other) and hashlib.sha256(proof.read_bytes()).hexdigest() in page


def test_a_narrowed_claim_says_so(run):
    status, printed = run(f"{TOP}[[claim]]\n{CLAIMS[1][0]}")
    assert status == 0 and re.match(r"HOLDS .*never changes.* narrowed to pay in \[5.1, 10\]", printed)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('[[claim]]\nkind = "fiar"', 3, "Did you mean 'fair'"),
        ('[[claim]]\nkind = "verify"\n\n[[claim]]\nkind = "fair"\ninptu = "sex"', 7, "Did you mean 'input'"),
        ('[[claim]]\nkind = "fair"\nvalues = [\n"f",\n"m"]\ninput = "gender"', 7, "no input 'gender'"),
        ('[[claim]]\nkind = "fair"\ninput = "sex"\nvalues = [\n"f",\n"x"]', 5, "no category 'x'"),
        ('[[claim]]\nkind = "robust"\ndelta = 1', 2, "needs the key epsilon"),
        ('[[claim]]\nname = "a"', 2, "has no kind"),
        ('[[claim]]\nkind = "monotone"\ninput = "pay"\nincreasing = "no"', 5, "true or false"),
        ('[[claim]]\nkind = "monotone"\ninput = "pay"', 2, "increasing = true"),
        ('[[claim]]\nkind = "fair"\ninput = "sex"\nrows = "none.csv"', 5, "does not exist"),
        ('[[claim]]\nkind = "fair"\ninput = "sex"\nmay_fail = 2', 5, "key rows"),
        ('[[claim]]\nkind = "verify"\ntimeout = -1', 4, "positive number"),
        ('[[claim]]\nkind = "verify"\nradius = 4%', 4, "is not TOML"),
        ('[claim]\nkind = "verify"', 2, "[[claim]]"),
        ('modle = "x"\n[[claim]]\nkind = "verify"', 2, "no key 'modle'"),
        ('[domain]\ninteger = []\nfix = { sex = "x" }\n[[claim]]\nkind = "verify"', 4, "no category 'x'"),
    ],
)
def test_a_mistake_is_named_with_its_line(run, text, line, words):
    status, printed = run(TOP + text)
    assert status == 2 and re.search(rf"line {line}\b", printed) and words in printed


def test_a_file_that_is_too_large_or_deep_is_refused(run):
    assert "limit" in run(TOP + "#" * 2**18)[1] and "nested" in run(f"a = {'[' * 5000}{']' * 5000}")[1]


def test_no_output_overwrites_an_input(run):
    status, printed = run(f"{TOP}[[claim]]\n{CLAIMS[2][0]}", "--junit", "model/rows.csv")
    assert status == 2 and "overwrite" in printed and Path("model/rows.csv").read_text() == ROWS


def test_an_undecided_claim_is_no_pass(run, monkeypatch):
    def stopped(*_, **__):
        raise sx.Stopped("Timed out.")

    monkeypatch.setattr(kinds, "verify", stopped)
    status, _ = run(
        f'{TOP}[[claim]]\nkind = "verify"\n[[claim]]\n{CLAIMS[4][0]}', "--junit", "out.xml", "--html", "a.html"
    )
    assert status == 3 and ElementTree.parse("out.xml").getroot().get("errors") == "1"


def test_ctrl_c_stops_every_later_claim(monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(kinds, "verify", interrupted)
    report = sx.assess(network(), [sx.Monotone("pay"), "verify", sx.Monotone("pay")])
    assert [one.verdict for one in report.outcomes] == ["holds", "undecided", "undecided"] and not report


def test_names_stay_text(tmp_path):
    name = "<img src=x>]]>&\x00\x1b$title"
    report = sx.assess(network(name=name), {name: sx.Fair("sex")}, title=name)
    report.write_html(tmp_path / "out.html")
    report.write_junit(tmp_path / "out.xml")
    assert "<img src=x" not in (tmp_path / "out.html").read_text(encoding="utf-8")
    assert (
        ElementTree.parse(tmp_path / "out.xml").find(".//testcase").get("name") == r"1. <img src=x>]]>&\x00\x1b$title"
    )
    assert "\x1b" not in repr(report) and "<img" not in report._repr_mimebundle_()["text/html"]


def test_proofs_from_python_come_with_their_network(tmp_path):
    report = sx.assess(network(), [sx.Requirement(sx.Fair("sex"), rows=[{"pay": 1, "sex": "f"}])])
    report.write_proofs(tmp_path)
    assert report and sx.check(sx.load(tmp_path / "network.safetensors"), tmp_path / report.proofs[0][0])
    assert report.to_dataframe().verdict.tolist() == ["holds"]


def test_the_example_fails_one_claim(tmp_path):
    report = sx.assess_file(shutil.copytree(EXAMPLE, tmp_path / "loans") / "claims.toml", progress=False)
    assert [one.verdict for one in report.outcomes] == ["violated", *["holds"] * 6]


def test_a_column_that_the_pipeline_drops_is_fair():
    dropping = network()
    dropping = dropping.replace(
        input_names=dropping.domain.names, columns=(*dropping.domain.columns, sx.Column("race", ()))
    )
    assert sx.assess(dropping, [sx.Fair("race")]).verdict == "holds"
    with pytest.raises(sx.OptionError, match="drops the column 'race'"):
        sx.prove(dropping, sx.Fair("race"))


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        ('kind = "bounds"\nat_least = -5\nat_most = 6', "the score of yes is always at least -5 and at most 6."),
        ('kind = "fair"\ninput = "sex"\nrows = "rows.csv"\nrange = { pay = [6, 9] }', "No record is left out"),
        ('kind = "distance"\nrows = "rows.csv"\nat_least = 0.1\nfree = ["pay", "sex"]', "less than 0.1, and sex stays"),
        ('kind = "distance"\nrows = "rows.csv"\nat_least = 2\nfix = { pay = 1 }', "while sex takes any category"),
        ('kind = "distance"\nrows = "rows.csv"\nat_least = 0.1\nfix = { sex = "f" }', "(2 outside the domain)"),
        ('kind = "compare"\nother = "other.safetensors"\nepsilon = 1\nmargin = 1', "Add `same_class = true`"),
        ('kind = "fair"\ninput = "sex"\nvalues = [" --fix"]', "no category ' --fix'"),
        ('kind = "fair"\ninput = "sex"\nrange = { pay = [3, 20] }', "line 5: "),
    ],
)
def test_claims_and_mistakes_are_said_in_the_terms_of_the_file(run, claim, words):
    assert words in run(f"{TOP}[[claim]]\n{claim}\n")[1]
