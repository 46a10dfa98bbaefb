"""Named tensors, which stay on their device until a file or the wire needs them."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from coverslip.core.arrays import Arrays

Tensors = dict[str, Tensor]
Anywhere = Mapping[str, Tensor | np.ndarray]


def on_host(values: Anywhere) -> Arrays:
    """Tensors are copied even on a CPU, since training goes on to change them."""
    return {
        name: each.detach().to("cpu", copy=True).numpy() if isinstance(each, Tensor) else each
        for name, each in values.items()
    }


def on_device(values: Anywhere, device: torch.device) -> Tensors:
    """Whatever lies there already is shared, and not copied."""
    return {name: torch.as_tensor(each, device=device) for name, each in values.items()}
