"""DataFrames and notebook displays."""

import pytest

import sdn_exact as sx
from sdn_exact.atlas.region import pattern_text


def test_a_diamonds_tables(diamonds):
    report = sx.verify(diamonds([[0.25, 0.5]], 1 / 32, input_names=("a", "b"), class_names=("out", "in")))
    [row] = report.to_dataframe().to_dict("records")
    expected = {"kind": "island", "class": "in", "regions": 4, "volume": 2 / 32**2, "radius": 1 / 32, "center_a": 0.25}
    assert expected.items() <= row.items()
    assert abs(row["witness_a"] - 0.25) + abs(row["witness_b"] - 0.5) < 1 / 32
    assert report.to_dataframe("components").set_index("class").volume.to_dict() == {"out": 511 / 512, "in": 1 / 512}
    edges = report.to_dataframe("edges")
    assert len(edges) == 12 and (edges.source_class != edges.target_class).sum() == 4


def test_an_atlas_has_a_row_for_each_region(coast):
    frame = coast.atlas.to_dataframe("balls")
    assert frame.pattern.tolist() == [pattern_text(region.pattern) for region in coast.atlas]
    assert frame["class"].tolist() == [("sea", "land")[region.label] for region in coast.atlas]
    assert frame.volume.sum() == pytest.approx(1)
    assert [*sx.regions(sx.example(), classes=False).to_dataframe()] == ["pattern"]


def test_a_table_without_rows_keeps_its_columns(coast):
    frame = sx.verify(coast.atlas, radius=0, ratio=0).to_dataframe()
    assert frame.empty and [*frame] == [*coast.to_dataframe()]


def test_a_missing_table_names_its_cause(coast):
    with pytest.raises(sx.OptionError, match="findings, components"):
        coast.to_dataframe("islands")
    with pytest.raises(sx.OptionError, match="did not list"):
        sx.verify(sx.example(), stop_after="regions").to_dataframe("components")
