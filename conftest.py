"""Docstring examples run with `sx` imported, in a folder of their own."""

import pytest

import sdn_exact


@pytest.fixture(autouse=True)
def example_setting(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("doctest_namespace")["sx"] = sdn_exact
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
