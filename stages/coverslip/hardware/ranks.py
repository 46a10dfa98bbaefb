"""The processes of one training run under torchrun. Alone, a process is rank 0 of 1 and each call does nothing."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import distributed

from coverslip.core.errors import CoverslipError
from coverslip.core.parallel import CORES

LAUNCHED = "COVERSLIP_RANKS" in os.environ  # a cluster may set RANK for any process, so that alone says nothing
RANK, RANKS, LOCAL_RANK = (
    (int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK")) if LAUNCHED else (0, 1, 0)
)
WRITES = LOCAL_RANK == 0  # one process writes files on each machine


def relaunch(processes: int, machines: int) -> None:
    """Run this same script under torchrun, which finds other machines by PET_MASTER_ADDR and PET_NODE_RANK."""
    if machines > 1 and not {"PET_MASTER_ADDR", "PET_NODE_RANK"} <= os.environ.keys():
        raise CoverslipError("train.machines is above 1: set PET_MASTER_ADDR and PET_NODE_RANK on each machine")
    alone = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"] if machines == 1 else []
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nnodes={machines}", f"--nproc-per-node={processes}"]
    environment = {"OMP_NUM_THREADS": str(max(1, CORES // processes))} | os.environ | {"COVERSLIP_RANKS": "1"}
    if subprocess.run([*torchrun, *alone, *sys.argv], env=environment, check=False).returncode:
        raise CoverslipError("a training process failed; its message is above")


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def summed_on_ranks(values: np.ndarray) -> np.ndarray:
    """A few numbers, added up over all ranks."""
    gathered = [values] * RANKS
    if RANKS > 1:
        distributed.all_gather_object(gathered, values)
    return np.sum(gathered, axis=0)


def from_first[Value](value: Value) -> Value:
    """Rank 0's value, on every rank."""
    shared = [value]
    if RANKS > 1:
        distributed.broadcast_object_list(shared)
    return shared[0]
