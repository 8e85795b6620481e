"""Climbing to low peaks, which proposes where islands are. It proves nothing."""
