"""The exceptions, for bad input and for work that was stopped. Each message names the cause and the remedy."""

import importlib
from types import ModuleType


class InputError(Exception):
    """Something that the user supplied cannot be used. The command exits with status 2."""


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
    """The deadline or a work limit was reached. Whoever started the work reports what is proved so far."""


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
