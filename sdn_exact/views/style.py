"""The colours that pictures and the page share."""

from sdn_exact.views.scene import NO_CLASS

INK, MUTED, PAPER = "#1c2430", "#5b6675", "#ffffff"
MARKS = {"island": "#c4161c", "protrusion": "#4b2a99", "region": INK, "input": INK}

# After Paul Tol's light scheme, which readers with any common colour blindness can tell apart. Maps also name their
# classes in place and draw the borders between them, so nothing depends on colour alone.
_CLASSES = (
    "#8fbbe6",
    "#f0e09a",
    "#ee8866",
    "#44bb99",
    "#ffaabb",
    "#bbcc33",
    "#b5ecff",
    "#aaaa00",
    "#dddddd",
    "#a48fd0",
)


def class_color(label: int) -> str:
    return "#e3e9f0" if label == NO_CLASS else _CLASSES[label % len(_CLASSES)]
