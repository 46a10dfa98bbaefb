"""The processes of one training run under torchrun. Alone, a process is rank 0 of 1 and each call does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import distributed

Value = TypeVar("Value")

RANK = int(os.environ.get("RANK", 0)) if "TORCHELASTIC_RUN_ID" in os.environ else 0
RANKS = int(os.environ.get("WORLD_SIZE", 1)) if "TORCHELASTIC_RUN_ID" in os.environ else 1
WRITES = RANKS == 1 or os.environ["LOCAL_RANK"] == "0"  # one process writes files on each machine


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    if RANKS > 1:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    yield
    if RANKS > 1:
        distributed.destroy_process_group()


def summed(values: torch.Tensor) -> torch.Tensor:
    if RANKS > 1:
        distributed.all_reduce(values)
    return values


def from_first(value: Value) -> Value:
    """Rank 0's value, on every rank."""
    shared = [value]
    if RANKS > 1:
        distributed.broadcast_object_list(shared)
    return shared[0]
