"""The offline page starts and answers in Firefox too. Playwright cannot drive a stock Firefox, so Marionette does."""

import shutil

import pytest

marionette = pytest.importorskip("marionette_driver.marionette")


@pytest.fixture
def firefox(tmp_path):
    if (program := shutil.which("firefox-esr")) is None:
        pytest.skip("there is no firefox-esr on PATH")
    client = marionette.Marionette(bin=program, headless=True, port=0, workspace=tmp_path, gecko_log=tmp_path / "log")
    client.start_session({"timeouts": {"implicit": 30_000}})
    yield client
    client.cleanup()


def test_the_map_is_drawn_and_a_finding_opens(firefox, coast, tmp_path):
    def find(selector):
        return firefox.find_element("css selector", selector)

    coast.write_html(tmp_path / "page.html")
    firefox.navigate((tmp_path / "page.html").as_uri())
    find("body[data-ready]")
    assert find("#overlay").rect["width"] > 200 and find("#scale").text == "View: 1 × 1"
    find("#overlay").send_keys("m")
    assert find("#tip b").text.endswith(f"region {coast.atlas.at([0.5, 0.5]).index}")
    find(".finding").click()
    assert find(".details td").text == coast.findings[0].to_json()["witness"][0]
