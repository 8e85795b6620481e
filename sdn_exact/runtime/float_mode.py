"""The processor's floating-point mode, which any library can change, and which every error bound relies on."""

import sys

from sdn_exact.errors import OptionError


def require_ieee_arithmetic() -> None:
    """Refuse to work on a thread that flushes subnormal numbers to zero, or does not round to nearest."""
    least, half_step = sys.float_info.min, sys.float_info.epsilon / 2
    if least / 4 * 4 != least:
        raise OptionError(
            "The processor is set to flush subnormal numbers to zero, which changes weights and voids the error "
            "bounds. Call torch.set_flush_denormal(False) first, or leave out the library that set it."
        )
    if not 1 + half_step == 1 == 1 - half_step / 2:
        raise OptionError("The processor is set not to round to nearest. Restore its rounding mode first.")
