"""Exact verification of small piecewise-affine neural networks, over the whole input space."""

import lazy_loader

from sdn_exact import views as views  # It registers the results' displays.

# Names are imported on first use, so that a small job never waits for numba, sympy, onnx or torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in __all__ if name not in ("SDN", "SlidingDoor", "from_torch", "to_torch")]  # They need torch.
