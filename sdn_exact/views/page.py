"""One offline page with a report's verdict, its findings and their maps."""

from __future__ import annotations

import base64
import hashlib
import json
import time
import zlib
from html import escape
from string import Template
from typing import Any

import numpy as np

from sdn_exact.analysis.report import Report
from sdn_exact.model.domain import Domain
from sdn_exact.runtime.files import PathLike, replacing, writable
from sdn_exact.version import __version__
from sdn_exact.views import wording
from sdn_exact.views.content import report_content
from sdn_exact.views.explanation import explanation
from sdn_exact.views.finding_details import finding_details
from sdn_exact.views.images import ImageLayout
from sdn_exact.views.marks import Mark, finding_marks
from sdn_exact.views.markup import asset
from sdn_exact.views.scene import MAP_SECONDS, Scene
from sdn_exact.views.style import INK, MARKS, class_color
from sdn_solvers.matrix import Array

MOST_FINDINGS = 1000
_EXTRA_MAPS, _EXTRA_CELLS = 100, 100_000
_DEEPEST_ZOOM = 1e5  # Beyond it the vertices' rounding could show, so a finding gets a close-up that is cut afresh.
_SCRIPTS = ("scene.js", "viewer.js", "controls.js", "details.js", "page.js")


def write_html(
    report: Report, path: PathLike, *, inputs: Any = None, image: Any = None, timeout: float | None = None
) -> None:
    """`inputs` chooses the maps' axes. `timeout` limits the first map's search, and that of all the others together."""
    writable(path)
    layout = ImageLayout.of(report.atlas.network, report.domain, image)
    text = _page(report, _Maps(report, inputs, timeout).to_json(layout))
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace", newline="\n")


class _Maps:
    """The first map shows the domain, or a slice of it. The others show findings that the first cannot."""

    def __init__(self, report: Report, inputs: Any, timeout: float | None) -> None:
        self.drawn, self.domain, self.inputs = report_content(report), report.domain, inputs
        self.findings = report.findings[:MOST_FINDINGS]
        self.marks = finding_marks(self.findings)
        top = next(iter(self.marks), None)
        self.first = self.drawn.scene(self.domain, top, inputs, timeout)
        whole = self.first.window == report.atlas.domain.relaxed() and report.atlas.complete
        self.maps = [_map(self.first, self.drawn.caption(self.first, self.domain, top), self.marks, numbered=whole)]
        self.deadline, self.cells = time.monotonic() + (timeout or MAP_SECONDS), 0

    def to_json(self, layout: ImageLayout | None) -> dict[str, Any]:
        network = self.drawn.network
        findings = [
            finding_details(finding, mark, self.domain, layout) | self._places(mark)
            for finding, mark in zip(self.findings, self.marks)
        ]
        classes = [[wording.class_title(network, label), class_color(label)] for label in range(network.classes)]
        return {"maps": self.maps, "findings": findings, "classes": classes, "ink": INK, "kinds": MARKS}

    def _places(self, mark: Mark) -> dict[str, Any]:
        """Say which map holds a finding's witness, what view of it shows the finding, and which map is its close-up."""
        scene = self.first if mark.is_on(self.first) else self._add(mark, self.domain, self.inputs)
        if scene is None:
            return {"map": None}
        number, window = 0 if scene is self.first else len(self.maps) - 1, mark.close_up(scene)
        low, high = scene.place(window.lower), scene.place(window.upper)
        reaches = (high - low)[: len(scene.inputs)] / 2
        too_fine = reaches.min() < max(1 / _DEEPEST_ZOOM, reaches.max() / 2)
        near = len(self.maps) - 1 if too_fine and self._add(mark, window, scene.inputs, number) else None
        return {"map": number, "view": [*(low + high) / 2, max(reaches.max(), 1 / _DEEPEST_ZOOM)], "near": near}

    def _add(self, mark: Mark, box: Domain, inputs: Any, parent: int | None = None) -> Scene | None:
        seconds = self.deadline - time.monotonic()
        if seconds <= 0 or len(self.maps) > _EXTRA_MAPS or self.cells > _EXTRA_CELLS:
            return None
        scene = self.drawn.scene(box, mark, inputs, seconds)
        caption = f"A close-up of finding {mark.badge}. " if parent is not None else ""
        self.maps.append(
            _map(scene, caption + self.drawn.caption(scene, self.domain, mark), [mark]) | {"parent": parent}
        )
        self.cells += len(scene.polygons)
        return scene


def _map(scene: Scene, caption: str, marks: list[Mark], numbered: bool = False) -> dict[str, Any]:
    """The regions of a `numbered` map have the indices that they have in the report's atlas."""
    polygons = scene.polygons
    integers = {"starts": polygons.starts, "segments": polygons.segments, "sides": polygons.sides}
    integers |= {"owners": scene.owners, "labels": scene.labels}
    patterns = wording.pattern_texts(scene.network, scene.region_complex.keys) if scene.region_complex else []
    return {
        "axes": [{"title": axis.title, "ends": axis.ends} for axis in scene.axes],
        "caption": caption,
        "numbered": numbered and scene.region_complex is not None,
        "deepest": _DEEPEST_ZOOM,
        "points": _packed(polygons.points.astype("<f8").tobytes()),
        "integers": {name: _packed(np.asarray(values, "<i4").tobytes()) for name, values in integers.items()},
        "patterns": _packed("\n".join(patterns).encode()),
        "marks": [_mark(mark, cells, scene) for mark in marks if len(cells := mark.cells(scene)) or mark.is_on(scene)],
    }


def _mark(mark: Mark, cells: Array, scene: Scene) -> dict[str, Any]:
    return {
        "finding": int(mark.badge) - 1,
        "cells": cells.tolist(),
        "spot": mark.spot(scene, cells).tolist(),
        "witnessed": mark.is_on(scene),
        "ball": mark.ball and mark.ball_on(scene).ravel().tolist(),
    }


def _packed(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 1)).decode()


def _page(report: Report, content: dict[str, Any]) -> str:
    network, script = report.atlas.network, "\n".join(map(asset, _SCRIPTS))
    verdict, _, found = wording.headline(report).partition(" at R = ")
    counts = wording.stage_counts(report)
    notes = [*report.progress, *report.notes]
    if len(report.findings) > MOST_FINDINGS:
        notes.append(f"The first {MOST_FINDINGS:,} findings are listed; --json has them all.")
    about = [*report.footer, f"sdn-exact {__version__}, network hash {network.hash[:12]}."]
    return Template(asset("page.html")).substitute(
        name=escape(network.name),
        state=report.verdict,
        verdict=escape(verdict),
        found=escape(f"at R = {found}"),
        explanation="".join(f"<p><b>{escape(lead)}</b> {escape(rest)}</p>" for lead, rest in explanation(report)),
        counts="".join(f"<div><dt>{name}</dt><dd>{count:,}</dd></div>" for name, count in counts),
        notes="".join(f"<p>{escape(note)}</p>" for note in notes),
        about=escape(" ".join(about)),
        # Without "<", no name can end the element that holds the data.
        content=json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        style=asset("base.css") + asset("page.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
