"""The offline page, in headless Chromium."""

import re
import shutil

import pytest
from matplotlib.colors import to_hex

import sdn_exact as sx
from sdn_exact.atlas.region import pattern_text
from sdn_exact.views.style import class_color

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report's page. It may raise no error, and ask for nothing but itself."""
    context, faults, path = browser.new_context(offline=True), [], tmp_path / "page.html"

    def open_page(report, **settings):
        report.write_html(path, **settings)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_page
    context.close()
    assert not faults


def point_at(page, across, up):
    """Move the mouse to shares of the map's sides."""
    box = page.locator("#overlay").bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"])


def color_at(page, across, up):
    script = "(c, [x, y]) => [...c.getContext('2d').getImageData(x * c.width, (1 - y) * c.height, 1, 1).data]"
    return to_hex([value / 255 for value in page.locator("#ground").evaluate(script, [across, up])])


def test_it_shows_the_verdict_the_findings_and_each_regions_pattern(visit, coast):
    page = visit(coast)
    expect(page.locator("h1")).to_have_text("NOT ROBUST at R = 4%, r = 0.2: 3 islands, 1 protrusion")
    expect(page.locator(".finding")).to_contain_text(["sea", "land", "land", "protrusion"])
    for place in ([0.1, 0.1], [0.3, 0.9], [0.9, 0.1], [0.45, 0.55]):
        region = coast.atlas.at(place)
        point_at(page, *place)
        expect(page.locator("#tip b")).to_have_text(f"{('sea', 'land')[region.label]} · region {region.index}")
        expect(page.locator("#tip code")).to_have_text(pattern_text(region.pattern))
        assert color_at(page, *place) == class_color(region.label)


def test_the_wheel_a_drag_and_the_keys_move_the_view(visit, coast):
    page = visit(coast)
    point_at(page, 0.1, 0.1)
    page.mouse.wheel(0, -1000)
    expect(page.locator("#scale")).to_have_text("View: 0.05 × 0.05")
    point_at(page, 0.9, 0.5)
    page.mouse.down()
    point_at(page, 0.1, 0.5)
    page.mouse.up()
    expect(page.locator("#across span").first).to_have_text("0.14")
    page.keyboard.press("-")
    expect(page.locator("#scale")).to_have_text("View: 0.1 × 0.1")
    page.keyboard.press("0")
    expect(page.locator("#scale")).to_have_text("View: 1 × 1")


def test_clicking_a_finding_goes_to_it_and_shows_its_witness(visit, coast):
    page = visit(coast)
    page.locator(".finding").first.click()
    expect(page.locator(".details table").first.locator("td")).to_have_text(coast.findings[0].to_json()["witness"])
    expect(page.locator("#scale")).to_have_text("View: 0.0089 × 0.0089")
    point_at(page, 0.5, 0.5)
    expect(page.locator("#tip b")).to_contain_text("sea")
    assert color_at(page, 0.5, 0.8) == class_color(1)


def test_a_needle_is_found_by_its_ring_on_the_map(visit, diamonds):
    page = visit(sx.verify(diamonds([[0.25, 0.5]], 2.0**-60)))
    point_at(page, 0.255, 0.505)
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#scale")).to_have_text("View: 2.2e-18 × 2.2e-18")
    assert [color_at(page, 0.6, 0.6), color_at(page, 0.8, 0.8)] == [class_color(1), class_color(0)]
    page.get_by_text("Show all").click()
    expect(page.locator("#scale")).to_have_text("View: 1 × 1")


def test_each_finding_of_a_larger_network_has_its_slice(visit, diamonds):
    page = visit(sx.verify(diamonds([[0.25, 0.25, 0.25], [0.75, 0.75, 0.75]], 1 / 32)))
    expect(page.locator("#caption")).to_contain_text("An exact two-input slice through the witness of finding 1")
    page.locator(".finding").last.click()
    expect(page.locator("#caption")).to_contain_text("finding 2")
    expect(page.locator("#scale")).to_have_text(re.compile(r"View: 0\.[01]"))
    point_at(page, 0.51, 0.51)
    expect(page.locator("#tip b")).to_have_text("class 1")


def test_one_input_and_an_unfinished_search_have_maps_too(visit, diamonds):
    page = visit(sx.verify(diamonds([[0.25]], 1 / 32)))
    assert [color_at(page, 0.26, 0.9), color_at(page, 0.5, 0.9)] == [class_color(1), class_color(0)]
    page = visit(sx.verify(sx.example(), timeout=1e-9), timeout=1e-9)
    expect(page.locator("#notes")).to_contain_text("Timed out")
    expect(page.locator("#caption")).to_contain_text("an estimate")
    point_at(page, 0.1, 0.1)
    expect(page.locator("#tip")).to_contain_text("landsampled")


def test_names_stay_text(visit, awkward):
    page, network = visit(awkward), awkward.atlas.network
    point_at(page, 0.9, 0.9)
    expect(page.locator("#tip b")).to_contain_text(network.class_names[0])
    page.locator(".finding").click()
    expect(page.locator(".finding")).to_contain_text(network.class_names[1])
    expect(page.locator("#up b")).to_have_text(network.input_names[1])
    assert page.title() == f"{network.name}: NOT ROBUST" and not page.locator("#injected").count()


def test_thirty_thousand_regions_can_be_told_apart(visit, random_network):
    atlas = sx.regions(random_network(0, [2, 290, 3], sx.Relu()), sx.Box(-2, 2), progress=False)
    assert len(atlas) > 30_000
    page = visit(sx.verify(atlas, stop_after="regions"))
    for _ in range(10):
        page.get_by_label("Zoom in").click()
    point_at(page, 0.5, 0.5)
    expect(page.locator("#scale")).to_have_text("View: 0.0039 × 0.0039")
    expect(page.locator("#tip code")).to_have_text(pattern_text(atlas.at([0, 0]).pattern))
