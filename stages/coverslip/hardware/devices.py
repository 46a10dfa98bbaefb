"""Where a network runs, and at what precision."""

import torch

from coverslip.core.errors import CoverslipError
from coverslip.hardware.ranks import LOCAL_RANK


def choose_device(name: str = "auto") -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, present in available.items() if present)
    if not available[name]:
        raise CoverslipError(f"train.device is {name}, but this machine has no such device")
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
