"""The colours that pictures and the page share."""

from sdn_exact.views.scene import NO_CLASS

INK, MUTED, PAPER = "#1c2430", "#5b6675", "#ffffff"
MARKS = {"island": "#c4161c", "protrusion": "#4b2a99", "region": "#a3126b", "input": INK}

# A light and a deep shade for each class. The light ones stay apart under each kind of colour blindness. Maps also name
# their classes and draw the borders between them, so nothing depends on colour alone.
_CLASSES = (
    ("#93bde6", "#17518f"),
    ("#f2e3a2", "#a86a00"),
    ("#f2a488", "#b03a12"),
    ("#6cc7ac", "#0c6b50"),
    ("#ffc4d0", "#b83a60"),
    ("#c8d566", "#5d6b00"),
    ("#c6faff", "#1487ab"),
    ("#a9a23c", "#454000"),
    ("#e2ffda", "#555555"),
    ("#a983d4", "#53389a"),
)


def class_color(label: int) -> str:
    return "#e3e9f0" if label == NO_CLASS else _CLASSES[label % len(_CLASSES)][0]


def deep_color(label: int) -> str:
    """For dots and lines, which may lie on any class's fill."""
    return _CLASSES[label % len(_CLASSES)][1]
