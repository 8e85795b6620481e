"""The exceptions, for bad input and for work that was stopped. Each message names the cause and the remedy."""

import importlib
from types import ModuleType


class InputError(Exception):
    """Something that the user supplied cannot be used; the base class of all errors but `Stopped`.

    The message names the cause and the remedy. The command prints it, and exits with status 2.

    Examples
    --------
    >>> try:
    ...     sx.Box(1, 0)
    ... except sx.InputError as error:
    ...     print(error)
    The lower bound of x0, 1, is above its upper bound, 0. Swap them.
    """


class ModelError(InputError):
    """A network is damaged, or cannot be represented exactly."""


class DomainError(InputError):
    """A domain or a point is missing, malformed, or does not fit the network."""


class OptionError(InputError):
    """A threshold, name or setting is out of range."""


class FileError(InputError):
    """A file cannot be read or written, or is not of the expected kind."""


class MissingExtra(InputError):
    """A feature needs an optional package."""


class Stopped(Exception):
    """The deadline or a work limit was reached.

    `verify`, `regions` and `prove` catch it and return what is proved so far. Functions that have no partial result,
    such as `Atlas.edges`, raise it.
    """


class OverLimit(Stopped):
    """One stage reached its work limit. Later stages that do not need it may still run."""


def require(module: str, extra: str) -> ModuleType:
    """Import a module that belongs to an optional extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f'This needs {module}, which is not installed. In a clone of sdn-exact run: pip install ".[{extra}]"'
        ) from error
