"""Mistakes that a user can mend, and how they are shown."""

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
