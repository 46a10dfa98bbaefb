"""Where a network runs, and at what precision."""

import torch

from coverslip.core.errors import CoverslipError
from coverslip.hardware.gpus import cuda_works, unused_gpu
from coverslip.hardware.ranks import LOCAL_RANK


def choose_device(name: str = "auto") -> torch.device:
    available = {"cuda": cuda_works(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, present in available.items() if present)
    if not available[name]:
        reason = (name == "cuda" and unused_gpu()) or "this machine has no such device"
        raise CoverslipError(f"train.device is {name}, but {reason}")
    if name != "cuda":
        return torch.device(name)
    if torch.cuda.device_count() <= LOCAL_RANK:
        raise CoverslipError(f"train.processes is more than this machine's {torch.cuda.device_count()} GPUs")
    torch.cuda.set_device(LOCAL_RANK)
    return torch.device(name, LOCAL_RANK)


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """With "auto", 16 bits only where the hardware has them: emulated, they are slower than 32."""
    if name != "auto":
        return getattr(torch, name)
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return torch.float32


def announce(device: torch.device, precision: torch.dtype, asked_for: str) -> None:
    where = str(device)
    if device.type == "cuda":
        where += f" ({torch.cuda.get_device_name(device)})"
    print(f"training on {where} in {str(precision).removeprefix('torch.')}", flush=True)
    if asked_for == "auto" and (problem := unused_gpu()):
        print(f"note: {problem}", flush=True)
