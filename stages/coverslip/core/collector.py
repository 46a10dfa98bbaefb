"""Python's garbage collector, which would take a quarter of a short run in walking what the imports have made."""

import atexit
import gc
import os


def spare_the_collector() -> None:
    """For Coverslip's own processes, which close every file that they write."""
    gc.set_threshold(50_000)
    atexit.register(_leave_uncollected)


def _leave_uncollected() -> None:
    """triton, which torch imports, would list its uncollected objects as leaks. Any error is printed before this."""
    gc.freeze()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
