"""Moved to `sdn_exact.obligations.trees`."""

from sdn_exact.obligations.trees import BRANCH, DEFERRED, EXACT_WITNESS, FLIP, REFUTED, SKIPPED, WITNESS  # noqa: F401
