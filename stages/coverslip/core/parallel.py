"""Work on many files at once."""

import os
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from tqdm import tqdm

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

tqdm.set_lock(threading.RLock())  # its own lock spans processes, and starts one more to clean up after it


def thread_map[Item, Result](
    work: Callable[[Item], Result], items: Collection[Item], title: str = ""
) -> Iterator[Result]:
    """`work` on every item, in order, with only a few results held at a time. A `title` shows a progress bar.

    Threads suffice, because the decoders release the GIL.
    """

    def results() -> Iterator[Result]:
        with ThreadPoolExecutor(CORES) as pool:
            running: deque[Future[Result]] = deque()
            for item in items:
                running.append(pool.submit(work, item))
                if len(running) > 4 * CORES:
                    yield running.popleft().result()
            yield from (future.result() for future in running)

    return iter(tqdm(results(), title, total=len(items), mininterval=1, disable=not title))
