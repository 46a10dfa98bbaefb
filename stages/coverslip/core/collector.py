"""Python's garbage collector, which would take a quarter of a short run in walking what the imports have made."""

import atexit
import gc


def spare_the_collector() -> None:
    """For Coverslip's own processes, which close every file that they write."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
