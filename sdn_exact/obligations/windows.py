"""A network within a window of its domain."""

from __future__ import annotations

from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.obligations.questions import Window
from sdn_exact.obligations.rejection import need


def forms_within(forms: Forms, window: Window) -> Forms:
    """Return the forms on a window's own cube. Its regions are those whose interior meets the window's."""
    need(all(low < high for low, high in zip(*window)), "a window has no interior")
    return Forms(forms.network, Domain(forms.box.from_cube(window.lower), forms.box.from_cube(window.upper)))
