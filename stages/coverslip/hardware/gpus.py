"""Why torch cannot use an NVIDIA GPU that is present, and what to install."""

import os
import re
import shutil
import subprocess

import torch

FIRST_DRIVER = {"12": 525, "13": 580}  # for each major version of CUDA
LAST_FOR_CUDA_12 = "2.14.1"  # of torch
BUILDS = "https://download.pytorch.org/whl"


def cuda_works() -> bool:
    """torch calls a GPU available even where it has no kernels for it, as CUDA 13 has none for a V100."""
    if not torch.cuda.is_available():
        return False
    if not torch.version.cuda:  # ROCm
        return True
    major, minor = torch.cuda.get_device_capability(0)
    return 10 * major + minor >= min(int(name.partition("_")[2].rstrip("af")) for name in torch.cuda.get_arch_list())


def unused_gpu() -> str:
    """Empty where there is no GPU, where it works, or where the user has hidden it."""
    if cuda_works() or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not (gpu := _first_gpu()):
        return ""
    name, capability, driver = gpu
    cuda = torch.version.cuda
    if not cuda:
        reason = "it was built without CUDA"
    elif torch.cuda.is_available():
        reason = "it has no kernels for that GPU"
    elif driver < (needed := FIRST_DRIVER.get(cuda.partition(".")[0], 0)):
        reason = f"its CUDA {cuda} needs driver {needed} or later, and this one is {driver}"
    else:
        return f"torch cannot start CUDA on this machine's {name}. Check its driver and CUDA_VISIBLE_DEVICES."
    return f"torch {torch.__version__} cannot use this machine's {name}: {reason}. {_remedy(capability, driver)}"


def _remedy(capability: float, driver: int) -> str:
    """The builds for CUDA 13 start at capability 7.5, and those for CUDA 12.6 end at 9."""
    if capability >= 7.5 and driver >= FIRST_DRIVER["13"]:
        version, build = torch.__version__.partition("+")[0], "cu132"
    elif capability <= 9 and driver >= FIRST_DRIVER["12"]:
        version, build = LAST_FOR_CUDA_12, "cu126"
    else:
        return f"Install NVIDIA's driver {FIRST_DRIVER['13']} or later."
    return f"Run: pip install --force-reinstall torch=={version} torchvision --index-url {BUILDS}/{build}"


def _first_gpu() -> tuple[str, float, int] | None:
    """Its name, compute capability and driver, as the driver's own tool lists them."""
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    found = re.match(r"(.+), (\d+\.\d+), (\d+)\.", listed)
    return (found[1], float(found[2]), int(found[3])) if found else None
