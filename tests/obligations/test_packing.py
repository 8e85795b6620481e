"""Packed lists of integers."""

import base64
import zlib

import numpy as np
import pytest

from sdn_exact.obligations.packing import unpacked
from sdn_exact.obligations.rejection import Rejected
from sdn_exact.proofs.packing import packed


def text(data):
    return base64.b64encode(data).decode()


def test_a_list_packed_by_hand():
    assert unpacked({"bytes": 2, "zlib": text(zlib.compress(bytes([0, 1, 2, 87, 0, 0, 0, 2])))}) == [0, -1, 1, -300]


@pytest.mark.parametrize("bits", [0, 1, 7, 8, 15, 44, 61])
@pytest.mark.parametrize("count", [0, 5, 200])
def test_integers_come_back(bits, count):
    integers = np.random.default_rng(bits).integers(-(2**bits), 2**bits, count, endpoint=True)
    assert unpacked(packed(integers)) == integers.tolist()


def test_integers_of_any_size_come_back():
    assert unpacked(packed(np.array([2**100, -1] * 50, object))) == [2**100, -1] * 50


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-3], lambda data: data + b"0", lambda data: data[::-1], lambda data: b""]
)
def test_damage_is_rejected(damage):
    with pytest.raises(Rejected):
        unpacked({"bytes": 1, "zlib": text(damage(zlib.compress(bytes(range(99)))))})


def test_a_list_that_unpacks_to_too_much_is_rejected():
    with pytest.raises(Rejected, match="too long"):
        unpacked({"bytes": 1, "zlib": text(zlib.compress(bytes(2**25 + 1), 1))})
