"""Mistakes that a user can mend, and how they are shown."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class CoverslipError(ValueError):
    """Bad input or settings. The message names the cause and, where there is one, the remedy."""


@contextmanager
def plain_errors() -> Iterator[None]:
    """End the program with a message, not a traceback, when the fault is not in the code."""
    try:
        yield
    except (CoverslipError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


@contextmanager
def exit_on_termination() -> Iterator[None]:
    """Unwind as on Ctrl-C, so that drafts are removed. A signal that is ignored, as under nohup, stays so."""
    numbers = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
