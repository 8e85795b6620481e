"""Loading cached machine code: quickly, and from a folder that cannot be written or is damaged too."""

from contextlib import suppress
from typing import Any


def improve_loading(kernel: Any) -> None:
    """The kernel must count no references. It then needs none of the compiler's registries, which numba would import
    first, and which take a third of a short command.
    """
    with suppress(AttributeError, ImportError):
        cache = kernel._cache
        load_writable = cache._load_overload if kernel.stats.cache_path else cache.load_overload

        def load(signature: Any, context: Any) -> Any:
            try:
                found = load_writable(signature, context)
            except Exception:  # A crash can leave a file cut short, and unpickling that can raise anything.
                found = None
                _forget(cache)
            return found or _load_read_only(kernel.py_func, signature, context)

        cache.load_overload = load


def _forget(cache: Any) -> None:
    """Empty a kernel's index, which numba reads again before it saves. Failing that, do without the cache."""
    try:
        cache.flush()
    except OSError:
        cache.disable()


def _load_read_only(function: Any, signature: Any, context: Any) -> Any:
    """numba passes over a folder that it cannot write, as when one user builds an image and another runs it."""
    with suppress(Exception):  # Whatever is wrong with the folder, the kernel can be compiled.
        from numba.core.caching import CompileResultCacheImpl, FunctionCache

        class Files(CompileResultCacheImpl):
            _locator_classes = tuple(
                type(locator.__name__, (locator,), {"ensure_cache_path": lambda _: None})
                for locator in CompileResultCacheImpl._locator_classes
            )

        class ReadOnlyCache(FunctionCache):
            _impl_class = Files

        return ReadOnlyCache(function)._load_overload(signature, context)
    return None
