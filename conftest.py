"""Docstring examples run with `sx` imported, in a folder of their own."""

import os

import pytest

import sdn_exact

# Otherwise a small test would run a kernel that is not cached as Python, and never try its machine code.
os.environ.setdefault("SDN_EXACT_WAIT_FOR_KERNELS", "1")


@pytest.fixture(autouse=True)
def example_setting(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("doctest_namespace")["sx"] = sdn_exact
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
