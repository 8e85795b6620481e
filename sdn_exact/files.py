"""File access that fails with a remedy and never leaves half a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sdn_exact.errors import FileError

PathLike = str | os.PathLike[str]


def readable(path: PathLike, limit: int | None = None) -> Path:
    """Return the path of an existing, readable file of at most `limit` bytes."""
    file = Path(path)
    if not file.is_file():
        raise FileError(f"{file} {'is not a file' if file.exists() else 'does not exist'}. Check the path.")
    if not os.access(file, os.R_OK):
        raise FileError(f"{file} cannot be read. Check its permissions.")
    if limit is not None and file.stat().st_size > limit:
        raise FileError(f"{file} is larger than the limit of {limit / 2**20:g} MiB. Check that it is the right file.")
    return file


def writable(path: PathLike) -> Path:
    """Return a path that can be written, so that long work is not lost to a mistyped folder."""
    file = Path(path)
    if file.exists() and not file.is_file():
        raise FileError(f"{file} is not a regular file. Give the name of a file to write.")
    if not file.parent.is_dir() or not os.access(file.parent, os.W_OK):
        raise FileError(f"Cannot write {file}: its folder is missing or read-only. Create it, or choose another.")
    return file


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` only if the block succeeds."""
    file = writable(path)
    scratch = file.with_name(f".{file.stem}.{os.urandom(4).hex()}{file.suffix}")
    try:
        yield scratch
        os.replace(scratch, file)
    except OSError as error:
        raise FileError(f"Cannot write {file}: {error.strerror or error}. Free space, or choose another.") from error
    finally:
        scratch.unlink(missing_ok=True)
