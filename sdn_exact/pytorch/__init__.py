"""Torch modules: importing one as a `Network`, and the sliding door as a layer. It needs the `torch` extra."""

from sdn_exact.errors import require

require("torch", "torch")
