"""A network's optimiser, and its state as a checkpoint keeps it."""

import torch

from coverslip.hardware.tensors import Anywhere, Tensors
from coverslip.networks.network import Network


def optimizer_for(network: Network) -> torch.optim.Optimizer:
    chosen = network.settings.optimizer
    backbone = {id(parameter) for parameter in network.backbone_parameters()}
    groups = [
        {"params": [each for each in network.parameters() if id(each) in backbone], "share": chosen.backbone_share},
        {"params": [each for each in network.parameters() if id(each) not in backbone], "share": 1},
    ]
    if chosen.name == "sgd":
        return torch.optim.SGD(groups, chosen.lr, chosen.momentum, weight_decay=chosen.weight_decay)
    adam = torch.optim.AdamW if chosen.name == "adamw" else torch.optim.Adam
    return adam(groups, chosen.lr, (chosen.momentum, 0.999), weight_decay=chosen.weight_decay, fused=True)


def set_rate(optimizer: torch.optim.Optimizer, factor: float) -> None:
    """To that share of the full learning rate."""
    for group in optimizer.param_groups:
        group["lr"] = optimizer.defaults["lr"] * group["share"] * factor


def state_of(optimizer: torch.optim.Optimizer) -> Tensors:
    by_parameter = optimizer.state_dict()["state"].items()
    return {f"{index}.{name}": value for index, kept in by_parameter for name, value in kept.items()}


def restore(optimizer: torch.optim.Optimizer, state: Anywhere) -> None:
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    by_parameter: dict[int, Tensors] = {}
    for key, saved in state.items():
        index, name = key.split(".")
        value = torch.as_tensor(saved)
        if value.ndim:  # a fused step needs its state laid out in memory as the parameter is
            value = torch.empty_like(parameters[int(index)]).copy_(value)
        by_parameter.setdefault(int(index), {})[name] = value
    optimizer.load_state_dict(optimizer.state_dict() | {"state": by_parameter})
