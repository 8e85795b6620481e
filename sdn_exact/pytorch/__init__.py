"""Everything that needs torch. No other part of the package imports it."""

from sdn_exact.errors import require

require("torch", "torch")
