import time


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def best_in_turn(works, repeats):
    """Each work's least time. They take turns, so that a slow spell of the machine falls on all."""
    runs = [{name: seconds(work) for name, work in works.items()} for _ in range(repeats)]
    return {name: min(run[name] for run in runs) for name in works}
