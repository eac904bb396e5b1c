"""How large a network is, and how much arithmetic it does."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from edgeweed.networks.conv import fold
from edgeweed.networks.registry import NetworkSpec


@dataclass(frozen=True)
class Counts:
    training_parameters: int
    deployed_parameters: int
    gflops: float  # twice the multiply-adds of the deployed convolutions and linear layers


def count(spec: NetworkSpec) -> Counts:
    """With the paper's classes and at the paper's size."""
    network = spec.make(spec.paper_classes)
    deployed, products = fold(network), []

    def record(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        # Each value that a layer gives, or that a transposed one takes, meets one slice of its weights.
        values = inputs[0] if isinstance(layer, nn.ConvTranspose2d) else output
        products.append(values.numel() * layer.get_parameter("weight")[0].numel())

    for layer in deployed.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            layer.register_forward_hook(record)
    with torch.no_grad():
        deployed.to("meta")(torch.zeros(1, 3, *spec.paper_size, device="meta"))
    return Counts(_parameters(network), _parameters(deployed), 2 * sum(products) / 1e9)


def _parameters(network: nn.Module) -> int:
    return sum(values.numel() for values in network.parameters())
