"""File access that fails with a remedy, never leaves half a file, and lets no command write over what it read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from sdn_exact.errors import FileError

PathLike = str | os.PathLike[str]

_inputs: ContextVar[list[Path] | None] = ContextVar("inputs", default=None)


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Within this block, a file that was found `readable` is no longer `writable`."""
    token = _inputs.set([])
    try:
        yield
    finally:
        _inputs.reset(token)


def readable(path: PathLike, limit: int | None = None, *, protect: bool = True) -> Path:
    """Return the path of an existing, readable file of at most `limit` bytes."""
    file = Path(path)
    with _explained(f"Cannot read {file}", "Check the path."):
        if not file.is_file():
            raise FileError(f"{file} {'is not a file' if file.exists() else 'does not exist'}. Check the path.")
    if not os.access(file, os.R_OK):
        raise FileError(f"{file} cannot be read. Check its permissions.")
    if limit is not None and file.stat().st_size > limit:
        raise FileError(f"{file} is larger than the limit of {limit / 2**20:g} MiB. Check that it is the right file.")
    if protect and (inputs := _inputs.get()) is not None:
        inputs.append(file.absolute())
    return file


def writable(path: PathLike) -> Path:
    """Return a path that can be written, so that long work is not lost to a mistyped folder."""
    file = Path(path)
    with _explained(f"Cannot write {file}", "Choose another name."):
        if file.exists() and not file.is_file():
            raise FileError(f"{file} is not a regular file. Give the name of a file to write.")
        if not file.parent.is_dir() or not os.access(file.parent, os.W_OK):
            raise FileError(f"Cannot write {file}: its folder is missing or read-only. Create it, or choose another.")
        if file.exists() and any(map(file.samefile, _inputs.get() or ())):
            raise FileError(f"Writing {file} would overwrite a file that this command reads. Give another name.")
    return file


def made_folder(path: PathLike) -> Path:
    """Return a folder, after making it if need be."""
    with _explained(f"Cannot make the folder {path}", "Choose another name."):
        Path(path).mkdir(parents=True, exist_ok=True)
    return Path(path)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` only if the block succeeds."""
    file = writable(path)
    scratch = file.with_name(f".sdn-exact.{os.urandom(6).hex()}{file.suffix[:16]}")
    try:
        with _explained(f"Cannot write {file}", "Free space, or choose another."):
            yield scratch
            os.replace(scratch, file)
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def _explained(failure: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"{failure}: {error.strerror or error}. {remedy}") from error
