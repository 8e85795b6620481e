"""What the page says of one finding."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

from sdn_exact.analysis.findings import Finding
from sdn_exact.atlas.region import pattern_text
from sdn_exact.model.domain import Domain
from sdn_exact.model.fields import fields_of
from sdn_exact.model.numbers import exact_text
from sdn_exact.views import wording
from sdn_exact.views.images import ImageLayout, png
from sdn_exact.views.marks import Mark
from sdn_exact.views.markup import png_address
from sdn_solvers.matrix import Vector

_LISTED_PATTERNS = 5
_LONGEST_NUMBER = 14


def finding_details(finding: Finding, mark: Mark, domain: Domain, layout: ImageLayout | None) -> dict[str, Any]:
    network, pair, regions = finding.network, finding.pair, finding.region_set.regions
    keys = finding.region_set.region_complex.keys[regions[:_LISTED_PATTERNS]].tolist()
    more = [f"and {len(regions) - len(keys):,} more"] if len(regions) > len(keys) else []
    apart = f"Two inputs {_rounded(pair.distance, 2)} apart, with different classes"
    near = finding.records
    nearest = (
        [_table(f"{'A' if near.inside else 'The nearest'} record: {near.names[0]}", [near.nearest_input], domain)]
        if near
        else []
    )
    return {
        "kind": mark.kind,
        "title": wording.finding_title(finding),
        "summary": wording.finding_summary(finding),
        "images": [(text, png_address(png(pixels))) for text, pixels in layout.pictures(mark.inputs)] if layout else [],
        "tables": [
            _table("Witness: an exact input inside it", [finding.witness], domain),
            _table(apart, [pair.inside, pair.outside], domain, [*map(network.class_name, pair.labels)]),
            *nearest,
        ],
        "patterns": [pattern_text(network.pattern(key)) for key in keys] + more,
    }


def _table(title: str, points: Sequence[Vector], domain: Domain, heads: Sequence[str] = ()) -> dict[str, Any]:
    """The fields that differ come first."""
    rows = [[field.name, *_texts(field.values)] for field in fields_of(domain, points)]
    exact = "\n".join(",".join(map(exact_text, point)) for point in points)
    return {"title": title, "heads": heads, "rows": rows, "exact": exact}


def _texts(values: Sequence[Fraction | str]) -> list[str]:
    """Write one field's values. If two differ by less than rounding shows, the second is written as a step."""
    texts, first, last = [*map(_text, values)], values[0], values[-1]
    if isinstance(first, str) or isinstance(last, str):
        return texts
    if first != last and _rounded(first, 9) == _rounded(last, 9):
        texts[-1] = f"the same {'+' if last > first else '−'} {_rounded(abs(last - first), 2)}"
    return texts


def _text(value: Fraction | str) -> str:
    if isinstance(value, str):
        return value
    text = exact_text(value)
    return text if len(text) <= _LONGEST_NUMBER else f"≈ {_rounded(value, 9)}"


def _rounded(value: Fraction, digits: int) -> str:
    """In decimals, since a float would round the smallest gaps to zero."""
    quotient = Context(prec=digits).divide(Decimal(value.numerator), Decimal(value.denominator)).normalize()
    return f"{quotient:f}" if -5 < quotient.adjusted() < 9 else f"{quotient:e}"
