"""The short texts of pictures and pages."""

from types import SimpleNamespace

from sdn_exact.views.wording import finding_share


def test_a_share_that_is_only_bounded_is_not_shown_as_its_middle():
    texts = [finding_share(SimpleNamespace(share_bounds=ends, evidence="proved")) for ends in ((0, 0.06), (0.1, 0.1))]
    assert texts == ["0 to 0.06", "0.1"]
