import sys
import time
from typing import NamedTuple

# A process starts with its parent's peak memory, so a small one stands between the benchmark and the command.
MEASURING = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print("\\n", time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak


def cost(project, *command):
    return Cost(*map(float, project.run(sys.executable, "-c", MEASURING, *command).split()[-3:]))


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def best_in_turn(works, repeats):
    """Each work's least time. They take turns, so that a slow spell of the machine falls on all."""
    runs = [{name: seconds(work) for name, work in works.items()} for _ in range(repeats)]
    return {name: min(run[name] for run in runs) for name in works}
