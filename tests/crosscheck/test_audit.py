import json

import pytest

import sdn_exact as sx
from sdn_exact.cli.main import main
from sdn_exact.crosscheck.claim_checks import ClaimChecker
from sdn_exact.runtime.work import Work
from sdn_solvers.stopping import watching

TABLE = """claim,pattern,class,point,other_pattern,other_class,other_point
region,11,1,,,,
region,,,0.5 -0.5,,,
region,,1,0.5 0.5,,,
region,,,0 0.5,,,
region,,,2 0.5,,,
edge,11,1,,11,0,
edge,11,0,,00,0,
edge,,,0.5 0.5,,,0.6 0.7
edge,,,0.5 0.5,01,0,
island,,1,0.01 0.02,,,
island,11,0,,,,
protrusion,00,1,,,,
"""
OUTCOMES = "ccrurcrrccrr"


def outcomes(result):
    return "".join(one.outcome[0] for one in result.judgements)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace(",", ";").replace(".", ","),
        "Our tool's output\n\n" + TABLE.upper().replace("OTHER_", "Other ").replace("\n", "\r\n"),
        TABLE.replace("0.5 0.5", '"(0.5, 0.5)"').replace("0.5 -0.5", '"0.5,-0.5"').replace(",1,", ",1.0,"),
    ],
)
def test_a_table_of_claims(diamond, tmp_path, text):
    (tmp_path / "claims.csv").write_text(text)
    result = sx.audit(diamond, tmp_path / "claims.csv", radius="0.2")
    assert outcomes(result) == OUTCOMES
    assert {group: len(items) for group, items in result.unclaimed.items()} == {
        "regions": 6,
        "edges": 10,
        "findings": 0,
    }
    assert all(one.item.proof().check() for one in result.judgements if one.item)


@pytest.mark.parametrize("pattern", [[[0, 3], [0, 1]], "0 3 / 0 1", "(0, 3) (0, 1)", [[0.0, 3], ["0", 1]]])
def test_patterns_however_written(pattern):
    regions = [
        {"pattern": pattern, "class": "Sea"},
        {"pattern": "- 0 / 0 3", "class": 1},
        {"pattern": [[1, 1], [0, 2]], "class": 0},
    ]
    result = sx.audit(sx.example(), {"regions": regions, "edges": [[0, 2]]})
    assert outcomes(result) == "ccrr" and result.refuted[0].item.proof().empty


def test_our_own_results_are_claims():
    network = sx.example()
    result = sx.audit(network, sx.verify(network, sx.Box(0.5, 1), radius="0.05"))
    assert result.verdict == "confirmed" and result.judgements and not result.unclaimed["findings"]
    check = sx.cross_check(network, samples=5000, neighbourhood=0.01)
    result = sx.audit(network, json.loads(json.dumps(check.estimate.to_json())))
    assert len(result.refuted) == sum(len(items) for kind, items in check.differences.items() if "false" in kind) > 0
    assert len(result.unclaimed["edges"]) == len(check.differences["missed_edges"])


def test_claiming_no_findings_lists_them_all():
    assert len(sx.audit(sx.example(), {"findings": []}).unclaimed["findings"]) == 4


def test_definitions_decide(diamond):
    claims = {"findings": [{"kind": "protrusion", "point": [0.01, 0.01]}], "radius": 0, "ratio": "0.55"}
    assert [sx.audit(diamond, claims, sx.Box(0, 1), definitions=name).verdict for name in ("ours", "paper")] == [
        "confirmed",
        "refuted",
    ]


@pytest.mark.parametrize("definitions", ["ours", "paper"])
def test_after_a_timeout_regions_and_edges_are_still_decided(diamond, tmp_path, definitions):
    (tmp_path / "claims.csv").write_text(TABLE)
    result = sx.audit(diamond, tmp_path / "claims.csv", radius="0.2", timeout=1e-9, definitions=definitions)
    assert outcomes(result) == OUTCOMES[:-3] + "uuu" and "regions" not in result.unclaimed


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", TABLE.replace("region,11,1", "region,1,1"), "line 2.*not a pattern"),
        ("a.csv", TABLE.replace("region,11,1", "region,11,7"), "line 2.*no class"),
        ("a.csv", TABLE.replace("region,11,1", "region,11,"), "line 2.*does not name"),
        ("a.csv", TABLE.replace("0.5 -0.5", "0.5"), "line 3.*coordinates"),
        ("a.csv", TABLE.replace("protrusion", "bump"), "line 13.*'bump'"),
        ("a.csv", "x,y\n1,2\n", "lacks the columns"),
        ("a.json", '{"regions": [', "not JSON"),
        ("a.json", "[" * 100_000, "JSON|nested"),
        ("a.json", '{"region": []}', "no list"),
        ("a.json", '{"regions": [3]}', r"regions\[0\].*not an object"),
        ("a.json", '{"regions": [{"point": [0.5, 0.5]}], "edges": [[0, 1]]}', r"edges\[0\].*no listed region"),
        ("a.json", '{"findings": [{"point": [0.5, 0.5]}]}', r"findings\[0\].*kind"),
        ("a.json", '{"regions": [{"point": {"x": 1}}]}', r"regions\[0\]"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_claims_name_the_place(diamond, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(sx.InputError, match=message):
        sx.audit(diamond, tmp_path / name)


def test_exit_statuses(diamond, tmp_path, capsys):
    sx.save(diamond, tmp_path / "net.safetensors")
    words = [
        "cross-check",
        str(tmp_path / "net.safetensors"),
        "--claims",
        str(tmp_path / "claims.csv"),
        "--radius",
        "0.2",
    ]
    (tmp_path / "claims.csv").write_text(TABLE)
    assert main([*words, "--json"]) == 3
    assert json.loads(capsys.readouterr().out)["counts"] == {"confirmed": 5, "refuted": 6, "undecided": 1}
    (tmp_path / "claims.csv").write_text(TABLE.replace("region,,,0 0.5,,,\n", ""))
    assert (main(words), main([*words, "--fail-on-violation"])) == (0, 1)


@pytest.mark.parametrize("stop", [sx.Stopped("Timed out."), KeyboardInterrupt()])
def test_claims_that_are_not_reached_are_undecided(diamond, monkeypatch, stop):
    checked, check = [], ClaimChecker._checked

    def stop_after_two():
        if len(checked) == 2:
            raise stop

    def recorded(self, claim):
        checked.append(check(self, claim))
        return checked[-1]

    monkeypatch.setattr(ClaimChecker, "_checked", recorded)
    claims = {"regions": [{"point": [0.5, 0.5], "class": label} for label in (0, 1, 0, 1)]}
    with watching(stop_after_two):
        result = sx.audit(diamond, claims)
    assert outcomes(result) == "cruu" and result.verdict == "refuted"
    assert len(result.notes) == 1 and not result.unclaimed


def test_the_timeout_covers_the_checks_of_claims(diamond, monkeypatch):
    check = ClaimChecker._checked

    def check_until_the_deadline(self, claim):
        monkeypatch.setattr(Work, "elapsed", 1e9)
        return check(self, claim)

    monkeypatch.setattr(ClaimChecker, "_checked", check_until_the_deadline)
    result = sx.audit(diamond, {"regions": [{"pattern": "11", "class": 1}] * 3}, timeout=1000)
    assert outcomes(result)[1:] == "uu" and result.verdict == "undecided" and "Timed out" in result.notes[0]


def test_the_constraints_of_a_claimed_domain_are_not_dropped(diamond):
    domain = sx.Box(-1, [1, 1], constraints=[{"coefficients": [1, 1], "at_most": 0}])
    with pytest.raises(sx.DomainError, match="linear constraints"):
        sx.audit(diamond, {"domain": domain.to_json(), "regions": []})
