"""Pictures, tables and the offline page, on a small network and on one with over 30,000 regions."""

import shutil
from pathlib import Path

import sdn_exact as sx
from benchmarks.harness import Bench

# Resolves once the browser has drawn what the events changed.
_WHEEL = """async (steps) => {
  const canvas = document.getElementById("overlay"), { x, y, width } = canvas.getBoundingClientRect();
  for (let step = 0; step < steps; step++) {
    canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: -20, clientX: x + width / 2, clientY: y + width / 2 }));
    await new Promise(requestAnimationFrame);
  }
}"""
_STEPS = 30


def run(bench: Bench) -> None:
    picture, page = bench.scratch / "map.png", bench.scratch / "page.html"
    for options in ((), ("--plot", picture), ("--html", page)):
        bench.report(" ".join(["demo", *options[:1]]), bench.command("demo", *options, repeat=3))
    doors = sx.verify(bench.network([2, 48, 48, 5], sx.Door(2)), progress=False)
    sliced = sx.verify(bench.network([3, 16, 16, 5], sx.Door(2)), progress=False)
    large = sx.verify(bench.network([2, 280, 4], sx.Relu()), stop_after="regions", progress=False)
    for report in (doors, sliced, large):
        _views(bench, report, picture, page)
    _browse(bench, page)


def _views(bench: Bench, report: sx.Report, picture: Path, page: Path) -> None:
    name = f"{report.atlas.network.name} ({len(report.atlas):,} regions, {len(report.findings)} findings)"
    bench.report(f"plot, {name}", bench.call(lambda: report.plot(picture), 2))
    bench.report(f"DataFrame, {name}", bench.call(report.atlas.to_dataframe, 2))
    timing = bench.call(lambda: report.write_html(page), 2)
    bench.report(f"write_html, {name}", timing, f"{page.stat().st_size / 1e6:.2f} MB")


def _browse(bench: Bench, path: Path) -> None:
    if (chromium := shutil.which("chromium")) is None:
        print("  skipped: no chromium on PATH")
        return
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        page = browser.new_page(offline=True)
        opening = bench.call(lambda: (page.goto(path.as_uri()), page.wait_for_selector("body[data-ready]")))
        bench.report("open the last page in Chromium, without a GPU", opening, "the CPU time is not the browser's")
        zooming = bench.call(lambda: page.evaluate(_WHEEL, _STEPS))
        bench.report(f"zoom it by {_STEPS} steps", zooming, f"{_STEPS / zooming.wall:.0f} frames a second")
