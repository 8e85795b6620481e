"""Standard error, which may be closed or full. Nothing that is written there is worth losing a result for."""

import os
import sys
from contextlib import suppress
from typing import Any, TextIO


class _Messages:
    """A stream that writes to whatever `sys.stderr` is at the time, or to nowhere."""

    def write(self, text: str) -> None:
        try:
            sys.stderr.write(text)
            sys.stderr.flush()
        except OSError:
            discard(sys.stderr)
        except (AttributeError, ValueError):  # It is None, or closed.
            pass

    def flush(self) -> None:
        pass

    def isatty(self) -> bool:
        return sys.stderr is not None and not sys.stderr.closed and sys.stderr.isatty()

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)


MESSAGES: Any = _Messages()


def say(text: str) -> None:
    MESSAGES.write(f"{text}\n")


def discard(stream: TextIO) -> None:
    """Send a broken stream to the null device, so that Python's last flush of it cannot change the exit status."""
    with suppress(OSError, ValueError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
