"""Time each piece of work beside what it is measured against, in one run, and print the ratio.

A benchmark's `measure(scratch)` yields (work, our seconds, yardstick, its seconds). Its PEERS stay out of the project's
own environment.
"""

import argparse
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import coverslip  # noqa: F401  # before torch, as in every stage

NAMES = ("slides", "embedding", "conformal", "rounds", "training", "gpu", "first_run", "waits", "tables", "growth")
PEERS = Path(sys.prefix, "peers")


def install(peers):
    for peer in peers:
        if not (PEERS / peer).exists():
            subprocess.run(
                [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", PEERS / peer, peer], check=True
            )
        sys.path.append(str(PEERS / peer))


parser = argparse.ArgumentParser(prog="run.py bench")
parser.add_argument("name", nargs="?", choices=NAMES)
chosen = parser.parse_args().name
sys.path.append(str(Path(__file__).parents[1]))
for name in [chosen] if chosen else NAMES:
    benchmark = import_module(name)
    install(getattr(benchmark, "PEERS", []))
    with TemporaryDirectory() as scratch:
        results = list(benchmark.measure(Path(scratch)))
    print(f"\n{name}")
    for work, ours, yardstick, theirs in results:
        ratio = f"{theirs / ours:.2f}x faster" if ours < theirs else f"{ours / theirs:.2f}x as long"
        print(f"  {work:<48}{ours:8.3f} s   {yardstick:<32}{theirs:8.3f} s   {ratio}", flush=True)
