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
    contexts, faults, path = [], [], tmp_path / "page.html"

    def open_page(report, size=(1280, 720), touch=False, **settings):
        report.write_html(path, **settings)
        viewport = dict(zip(("width", "height"), size))
        contexts.append(browser.new_context(offline=True, viewport=viewport, has_touch=touch, is_mobile=touch))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith((path.as_uri(), "data:")) or faults.append(request.url)
        )
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def position(page, across, up):
    """Turn shares of the map's sides into a position in the window."""
    box = page.locator("#overlay").bounding_box()
    return box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"]


def point_at(page, across, up):
    page.mouse.move(*position(page, across, up))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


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


@pytest.mark.parametrize("size", [(1280, 720), (390, 720), (844, 390), (800, 700)])
def test_it_explains_itself_above_the_fold_and_keeps_the_map_in_view(visit, coast, size):
    page = visit(coast, size)
    for words in ("An island is a speck", "4% of each input's range", "changes the decision", "worst is finding 1"):
        expect(page.locator("#explanation p", has_text=words)).to_be_in_viewport()
    page.locator(".finding").last.click()
    expect(page.locator(".chosen .finding")).to_be_in_viewport(ratio=0.99)
    for part in ("#overlay", "#all"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    box = page.locator("#overlay").bounding_box()
    assert box["width"] > 200 and box["width"] * box["height"] < 0.5 * size[0] * size[1]
    assert page.evaluate("document.documentElement.scrollWidth") <= size[0]


def test_the_whole_map_lets_the_page_scroll(visit, coast):
    page = visit(coast, (844, 390))
    expect(page.locator("#overlay")).to_have_css("touch-action", "pan-y")
    point_at(page, 0.5, 0.5)
    page.mouse.wheel(0, 200)
    expect(page.locator("h1")).not_to_be_in_viewport()


def test_a_tap_opens_the_nearest_finding(visit, coast):
    for finding, expected in zip(coast.findings[:3], "123"):
        page = visit(coast, (390, 720), touch=True)
        page.locator("#map").scroll_into_view_if_needed()
        page.touchscreen.tap(*position(page, *map(float, finding.witness)))
        expect(page.locator(".chosen .badge")).to_have_text(expected)


def test_the_tooltip_follows_the_map(visit, coast):
    page = visit(coast)
    point_at(page, 0.1, 0.9)
    expect(page.locator("#tip b")).to_contain_text("sea")
    press(page, "n")  # The first island is a lake.
    expect(page.locator("#tip b")).to_contain_text("land")
    page.mouse.down()
    point_at(page, 0.5, 0.5)
    expect(page.locator("#tip")).to_be_hidden()


def test_the_keys_work_at_once_and_inspect_regions(visit, coast):
    page = visit(coast)
    expect(page.locator("#keys")).to_be_in_viewport()
    press(page, "+")
    expect(page.locator("#scale")).to_have_text("View: 0.5 × 0.5")
    press(page, "0")
    expect(page.locator("#scale")).to_have_text("View: 1 × 1")
    press(page, "Tab", *["ArrowRight"] * 3, *["ArrowUp"] * 4)
    expect(page.locator("#tip code")).to_have_text(pattern_text(coast.atlas.at([11 / 16, 3 / 4]).pattern))
    press(page, "Enter")
    expect(page.locator(".chosen .badge")).to_have_text("2")
    press(page, "p", "p")
    expect(page.locator(".chosen .badge")).to_have_text("4")


def test_show_all_keeps_to_the_chosen_findings_slice_and_names_its_axes(visit, diamonds):
    page = visit(sx.verify(diamonds([[0.25] * 3, [0.75] * 3], 1 / 32, input_names=["a", "b", "c" * 60])))
    page.locator(".finding").last.click()
    expect(page.locator("#caption")).to_contain_text("finding 2: a (across) and b (up) vary")
    for _ in range(2):
        page.get_by_text("Show all").click()
        expect(page.locator("#scale")).to_have_text("View: 1 × 1")
    expect(page.locator("#caption")).to_contain_text("finding 2")
    name = page.locator(".details th", has_text="ccc").first
    assert name.evaluate("cell => cell.scrollWidth <= cell.clientWidth && getComputedStyle(cell).paddingRight > '0px'")


def test_a_close_up_can_be_entered_again_and_its_pair_differs(visit, diamonds):
    page = visit(sx.verify(diamonds([[0.25, 0.5]], 2.0**-100)))
    press(page, "n")
    expect(page.locator("#caption")).to_contain_text("A close-up")
    expect(page.locator(".differing td").nth(1)).to_have_text(re.compile(r"the same [+−] [\d.]+e-3\d"))
    press(page, "-")
    expect(page.locator("#caption")).not_to_contain_text("A close-up")
    press(page, "+")
    expect(page.locator("#caption")).to_contain_text("A close-up")


def test_without_a_clipboard_the_values_are_selected(visit, coast):
    page = visit(coast)
    page.evaluate("Object.defineProperty(navigator, 'clipboard', { value: undefined })")
    press(page, "n")
    page.get_by_text("Copy").first.click()
    expect(page.locator("textarea")).to_have_value(",".join(coast.findings[0].to_json()["witness"]))
    expect(page.locator("textarea")).to_be_focused()


def test_images_are_drawn_and_every_value_is_shown(visit, spot):
    page = visit(spot)
    press(page, "n")
    expect(page.locator(".images figcaption")).to_contain_text(["inside", "outside", "difference", "witness"])
    assert page.locator(".images img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") == 4
    last = page.locator(".details table").first.locator("tr").last
    expect(last).to_contain_text("x15")
    last.scroll_into_view_if_needed()
    expect(last).to_be_in_viewport()
