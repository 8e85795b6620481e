"""`result.plot()`. matplotlib is loaded only when something is drawn."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sdn_exact.errors import FileError, OptionError
from sdn_exact.runtime.files import PathLike, writable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_picture_path(path: PathLike) -> None:
    """Refuse a path that no picture can be written to, before any long work."""
    if writable(path).suffix.lower() not in _SUFFIXES:
        raise FileError(
            f"Cannot tell what kind of picture {path} should be. End its name with .png, .svg, .pdf or .jpg."
        )


def plot(result: Any, path: PathLike | None = None, **settings: Any) -> Figure:
    """Return a result's picture, and write it to `path` if one is given. docs/exploring.md lists the settings."""
    from sdn_exact.views.picture import save

    if path is not None:
        check_picture_path(path)
    figure = _figure(result, settings)
    if path is not None:
        save(figure, path)
    return figure


def _figure(result: Any, settings: dict[str, Any]) -> Figure:
    from sdn_exact.crosscheck.comparison import CrossCheck
    from sdn_exact.shares.result import Share
    from sdn_exact.specs.nearest.results import Distances
    from sdn_exact.views.distance_plot import draw_distances
    from sdn_exact.views.maps import draw_map
    from sdn_exact.views.recall_plot import recall_figure
    from sdn_exact.views.result_content import content_of
    from sdn_exact.views.share_plot import draw_share

    if isinstance(result, CrossCheck):
        return recall_figure(result)
    own: dict[type, Callable[..., Figure]] = {Share: draw_share, Distances: draw_distances}
    draw = own.get(type(result), draw_map)
    known = [*inspect.signature(draw).parameters][1:]
    if unknown := [name for name in settings if name not in known]:
        raise OptionError(f"plot has no setting {unknown[0]!r}. Choose from {', '.join(known)}.")
    return draw(result if type(result) in own else content_of(result), **settings)
