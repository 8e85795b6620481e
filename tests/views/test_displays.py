"""DataFrames and notebook displays."""

import base64
import io
import re
from html import unescape

import pytest
from PIL import Image

import sdn_exact as sx
from sdn_exact.model.provenance import footer


def shown(result):
    """Return a display's text, without its markup, and its pictures."""
    bundle = result._repr_mimebundle_()
    assert bundle["text/plain"] == repr(result)
    html = bundle["text/html"]
    assert not re.search(r"<[^<>]*injected", html)
    pictures = [Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall(r'base64,([^"]*)', html)]
    return " ".join(unescape(re.sub(r"<[^<>]*>", " ", html)).split()), pictures


def test_samplings_tables_agree_with_its_summary():
    check = sx.cross_check(sx.example(), samples=2000, progress=False)
    counts, estimate = check.to_dataframe().set_index("of"), check.estimate
    assert counts.exact["regions"] == 89 == counts.sampled["regions"] + counts.missed["regions"]
    assert (check.to_dataframe("differences").kind == "missed_regions").sum() == counts.missed["regions"] > 0
    assert check.to_dataframe("recall").samples.iloc[-1] == 2000 and "volume" in {
        *check.to_dataframe("errors").quantity
    }
    for table, count in (("regions", "regions"), ("edges", "edges"), ("components", "region_components")):
        assert len(estimate.to_dataframe(table)) == estimate.counts[count]
    assert {*estimate.to_dataframe().evidence} == {"estimated"}
    audit = sx.audit(sx.example(), estimate.to_json(), progress=False)
    assert (audit.to_dataframe().outcome == "confirmed").sum() == audit.counts["confirmed"]
    assert f"regions 89 {counts.sampled['regions']} {counts.missed['regions']} 0" in shown(check)[0]
    assert shown(estimate)[0].startswith("ESTIMATE")


def test_a_counterexample_is_a_table_and_a_picture(diamonds):
    verdict = sx.prove(diamonds([[0.25, 0.5, 0.5]], 0.25), sx.Monotone(1), progress=False)
    frame = verdict.to_dataframe()
    assert frame.input_x1[0] < frame.input_x1[1] and frame.output_0[0] > frame.output_0[1]
    assert shown(verdict)[0].startswith("VIOLATED") and "record changed" in shown(verdict)[0]
    assert verdict.plot().axes[0].get_xlabel() == "x1"


def test_results_show_their_facts_and_a_picture(coast):
    region = coast.atlas.at([0.1, 0.1])
    facts = [
        (coast.atlas.network, "layer 1 12 sliding door"),
        (coast, "3 island land 3.5% (0.7252, 0.753)"),
        (coast.atlas, "89 regions"),
        (region, "Explicit rules"),
        (coast.findings[3], "Protrusion of class land: radius 17%, share 0.12"),
        (coast.components[0], "Component of class sea"),
        (sx.adjacent(region, region.neighbours()[0]), "They meet on"),
    ]
    for result, fact in facts:
        text, pictures = shown(result)
        assert fact in text and len(pictures) == 1


def test_a_description_and_a_check_have_no_picture(coast):
    assert "Forecast 89 regions" in shown(sx.info(sx.example()))[0]
    text, pictures = shown(coast.findings[0].proof().check())
    assert text.startswith("ACCEPTED") and not pictures


def test_unusual_results_show_too(diamonds, random_network):
    network = random_network(0, [3, 4, 2], sx.Relu())
    assert shown(network.replace(domain=None))[1] == []
    patterns = sx.regions(network, classes=False)
    assert "activation patterns" in shown(patterns)[0] and shown(patterns[0])[1]
    assert "Timed out" in shown(sx.verify(network, timeout=1e-9))[0]
    assert "and 11 more" in shown(sx.verify(diamonds([[n / 11] for n in range(1, 11)], 1 / 128)))[0]


def test_names_stay_text(awkward):
    for result in (awkward, awkward.atlas, awkward.atlas.network, awkward.findings[0], awkward.findings[0].regions[0]):
        assert "<img id=injected src=x><!--" in shown(result)[0]


def test_every_display_ends_with_the_footer(coast):
    network, region = coast.atlas.network, coast.atlas.at([0.1, 0.1])
    estimate = sx.sample_verify(network, samples=100)
    training = sx.train("disc", hidden=4, samples=50, epochs=1, progress=False)
    about_regions = [region, coast.findings[0], coast.components[0], sx.adjacent(region, region.neighbours()[0])]
    endings = [(result, coast.atlas.footer) for result in (*about_regions, estimate)]
    endings += [
        (network, footer(network, network.domain)),
        (training, footer(training.network, training.network.domain)),
    ]
    for result, lines in endings:
        assert " ".join(shown(result)[0].split()).endswith(" ".join(lines))
    assert repr(training).splitlines()[-2:] == endings[-1][1]


def test_a_domain_with_linear_constraints_has_no_map(diamonds):
    domain = sx.Box(0, [1, 1], constraints=[{"coefficients": [1, 1], "at_most": 1}])
    network = diamonds([[0.25, 0.5]], 0.25).replace(domain=domain)
    training = sx.train("disc", hidden=4, samples=50, epochs=1, domain=domain, progress=False)
    for result in (network, training, sx.prove(network, sx.Monotone(1), progress=False)):
        text, pictures = shown(result)
        assert str(domain) in text and not pictures
        with pytest.raises(sx.DomainError, match="A map shows a box"):
            result.plot()
    assert network.plot(domain=sx.Box(0, 1)).axes
