"""The set that a share measures: the boxes that the search decided, and samples within those that it did not."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from sdn_exact.encoding.form import ONE
from sdn_exact.encoding.measure import with_plain_groups
from sdn_exact.encoding.properties import FairClaim
from sdn_exact.encoding.query import Query
from sdn_exact.model.numbers import to_float
from sdn_exact.shares.result import Share
from sdn_exact.specs.branch_and_bound.flat_circuit import flatten
from sdn_exact.specs.branch_and_bound.sampling import Margins
from sdn_exact.views.picture import PLAIN, printable
from sdn_exact.views.style import INK, MUTED, PAPER, class_color, deep_color
from sdn_solvers.matrix import Array

SET_NOTE = "A box of one colour is proved. Within a mixed box, the picture is sampled."
_PIXELS, _SAMPLES_A_BATCH, _MOST_BOXES = 400, 4096, 20_000
_NARROWEST_OUTLINED = 0.012  # of the picture's side
_EXCLUDED = "#c9ced6"
_PROVED = {"inside": deep_color(0), "outside": PAPER, "excluded": _EXCLUDED}
_SAMPLED = {"mixed: outside": "#faf1cf", "mixed: inside": class_color(0), "excluded": _EXCLUDED}


def drawn_inputs(share: Share) -> list[int]:
    """Return the inputs that the set depends on, if it can be drawn against them; and otherwise none."""
    box, event = with_plain_groups(share.domain), share.event
    inputs = list(box.free)
    if isinstance(event.subject, FairClaim) and event.given is None and not box.constraints:
        inputs = [i for i in inputs if i not in event.subject.sensitive]
    return inputs if len(inputs) <= 2 and not any(i in group for group in box.one_hot for i in inputs) else []


def paint_set(axes: Axes, share: Share, inputs: list[int]) -> list[tuple[Patch, str]]:
    """Draw the set, and return the legend of what is seen. A whole value is drawn as a band of width 1."""
    box = share.domain
    is_whole = np.array([i in box.integer for i in inputs])
    ends = np.array([[to_float(side[i]) for i in inputs] for side in (box.lower, box.upper)])
    ends = np.where(is_whole, [np.ceil(ends[0]) - 0.5, np.floor(ends[1]) + 0.5], ends)
    centres = ends[0] + (np.arange(_PIXELS)[:, None] + 0.5) / _PIXELS * (ends[1] - ends[0])
    grid = np.meshgrid(*np.where(is_whole, np.rint(centres), centres).T)
    pixels = _sampled(share, inputs, np.array([axis.ravel() for axis in grid])).reshape(-1, _PIXELS)
    extent = (*ends[:, 0], *(ends[:, 1] if len(inputs) == 2 else (0, 1)))
    colours = ListedColormap([*_SAMPLED.values()])
    axes.imshow(pixels, colours, vmin=0, vmax=2, extent=extent, origin="lower", aspect="auto", interpolation="nearest")
    outcomes = _paint_boxes(axes, share, inputs, is_whole / 2, ends[1] - ends[0])
    for axis, index, whole in zip((axes.xaxis, axes.yaxis), inputs, is_whole):
        axis.set_label_text(printable(box.input_names[index], 40), color=INK, size=10, **PLAIN)
        axis.set_major_locator(MaxNLocator(6, integer=bool(whole), steps=[1, 2, 5, 10]))
    if len(inputs) == 1:
        axes.set_yticks([])
    seen = {name: colour for name, colour in _PROVED.items() if name in outcomes}
    if "mixed" in outcomes:
        seen |= {name: colour for code, (name, colour) in enumerate(_SAMPLED.items()) if (pixels == code).any()}
    return [(Patch(facecolor=colour, edgecolor=MUTED, linewidth=0.5), name) for name, colour in seen.items()]


def _sampled(share: Share, inputs: list[int], points: Array) -> Array:
    """Return, in floats, the place in `_SAMPLED` of each point. `points` has a row for each of the inputs."""
    circuit, outcomes = share.event.build()
    flat = flatten(Query(circuit, outcomes.excluded[0], outcomes.holds[0], ()))
    scaled = np.zeros((circuit.inputs, points.shape[1]))
    for form, values in zip((circuit.variables[i] for i in inputs), points):
        for index in form.variables:
            scaled[index] = (values - to_float(form[ONE])) / to_float(form[index])
    batches = np.array_split(scaled, 1 + points.shape[1] // _SAMPLES_A_BATCH, axis=1)
    holds, excluded = np.hstack([Margins(flat, batch).of(np.array([flat.goal, flat.given])) > 0 for batch in batches])
    return np.where(excluded, 2, holds)


def _paint_boxes(axes: Axes, share: Share, inputs: list[int], padding: Array, sides: Array) -> set[str]:
    """Draw the largest boxes, and return their outcomes. The samples show through the mixed ones and the rest."""
    boxes = share.boxes()
    lower, upper = boxes.lower[:, inputs] - padding, boxes.upper[:, inputs] + padding
    sizes = (upper - lower) / sides
    kept = np.argsort(-sizes.prod(axis=1))[:_MOST_BOXES]
    left, right = lower[kept, 0], upper[kept, 0]
    bottom, top = (lower[kept, 1], upper[kept, 1]) if len(inputs) == 2 else (0 * left, 0 * left + 1)
    corners = np.array([[left, bottom], [right, bottom], [right, top], [left, top]]).transpose(2, 0, 1)
    fills = [_PROVED.get(outcome, "none") for outcome in boxes.outcome[kept]]
    widths = np.where(sizes[kept].min(axis=1) > _NARROWEST_OUTLINED, 0.4, 0)
    drawn = PolyCollection([*corners], facecolors=fills, edgecolors="#8f9bab", linewidths=widths, antialiaseds=False)
    axes.add_collection(drawn, autolim=False)
    return set(boxes.outcome[kept].tolist())
