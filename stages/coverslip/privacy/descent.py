"""Descend along noisy sums of gradients, whoever makes them. Nothing here sees a training case."""

from collections.abc import Callable

from torch import Tensor

from coverslip.hardware.tensors import on_host
from coverslip.networks.network import Network
from coverslip.training.optimizers import optimizer_for, restore, set_rate, state_of
from coverslip.training.progress import Progress
from coverslip.training.schedules import scheduled_factor


def descend(
    network: Network, noisy_sum: Callable[[int], Tensor], validated: Callable[[], dict[str, float]], progress: Progress
) -> None:
    """Train in place. `noisy_sum` takes the step's number, and `validated` gives an epoch's figures."""
    settings = network.settings
    assert settings.privacy
    steps = settings.privacy.steps_an_epoch
    optimizer = optimizer_for(network)
    if progress.history:
        network.load(on_host(progress.weights))
        restore(optimizer, progress.state)
    # An epoch is saved before anything is shown of it, so a resumed run repeats no step that anyone has seen.
    progress.settings = progress.settings.model_copy(update={"checkpoint_seconds": 0})
    for epoch in progress.epochs():
        for step in range(epoch * steps, (epoch + 1) * steps):
            set_rate(optimizer, scheduled_factor(step / steps, settings))
            _set_gradients(network, noisy_sum(step) / settings.batch)  # the count drawn would give patients away
            optimizer.step()
        progress.record(validated(), network.state_dict(), state_of(optimizer))


def _set_gradients(network: Network, flat: Tensor) -> None:
    parameters = list(network.parameters())
    for parameter, piece in zip(parameters, flat.split([each.numel() for each in parameters]), strict=True):
        # A fused step needs the gradient laid out in memory as the parameter is.
        parameter.grad = parameter.detach().clone().copy_(piece.view(parameter.shape))
