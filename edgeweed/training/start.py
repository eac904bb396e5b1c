"""The network that a run starts from: new, with a pretrained backbone, or from an earlier checkpoint."""

from pathlib import Path

import torch
from torch import nn

from edgeweed.core.errors import InputError
from edgeweed.networks.checkpoint import load_checkpoint
from edgeweed.training.plan import Plan


def new_network(plan: Plan, more_classes: int = 0) -> nn.Module:
    torch.manual_seed(plan.settings.seed)
    return plan.spec.make(len(plan.classes) + more_classes, **({"auxiliary": True} if plan.settings.auxiliary else {}))


def first_network(plan: Plan) -> nn.Module:
    network = new_network(plan)
    if plan.settings.pretrained and plan.spec.pretrained:
        plan.spec.pretrained(network)
    if plan.settings.start:
        _take_weights(network, plan, Path(plan.settings.start))
    return network


def _take_weights(network: nn.Module, plan: Plan, path: Path) -> None:
    """With other classes, the layers that name them start anew, even where there are as many as before."""
    earlier, own = load_checkpoint(path), network.state_dict()
    if earlier.network != plan.spec.name:
        raise InputError(f"{path} holds {earlier.network}, not {plan.spec.name}; train that, or leave out --start")
    weights = {k: v for k, v in earlier.module().state_dict().items() if k in own and v.shape == own[k].shape}
    if earlier.classes != plan.classes:
        wider = new_network(plan, more_classes=1).state_dict()
        weights = {name: value for name, value in weights.items() if value.shape == wider[name].shape}
    network.load_state_dict(weights, strict=False)
