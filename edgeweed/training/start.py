"""The network that a run starts from: new, with a pretrained backbone, or from an earlier checkpoint."""

from pathlib import Path

import torch
from torch import Tensor, nn

from edgeweed.config.perception import is_starter
from edgeweed.core.errors import InputError
from edgeweed.networks.checkpoint import Checkpoint, load_checkpoint
from edgeweed.training.plan import Plan

BASE_FILE = Path(__file__).with_name("bundled") / "base.safetensors"


def start_file(start: Path | str) -> Path:
    """`starter` names the bundled base."""
    return BASE_FILE if is_starter(start) else Path(start)


def new_network(plan: Plan, more_classes: int = 0) -> nn.Module:
    torch.manual_seed(plan.settings.seed)
    return plan.spec.make(len(plan.classes) + more_classes, **({"auxiliary": True} if plan.settings.auxiliary else {}))


def first_network(plan: Plan) -> nn.Module:
    network = new_network(plan)
    if plan.settings.pretrained and plan.spec.pretrained:
        plan.spec.pretrained(network)
    if plan.settings.start:
        _take_weights(network, plan, plan.settings.start)
    return network


def _take_weights(network: nn.Module, plan: Plan, start: str) -> None:
    """With other classes, the layers that name them start anew, unless each class has a forerunner."""
    earlier, own = load_checkpoint(start_file(start)), network.state_dict()
    if earlier.network != plan.spec.name:
        raise InputError(f"{start} holds {earlier.network}, not {plan.spec.name}; train that, or leave out --start")
    weights = {name: value for name, value in earlier.module().state_dict().items() if name in own}
    if earlier.classes != plan.classes:
        wider, forerunners = new_network(plan, more_classes=1).state_dict(), _forerunners(earlier, plan)
        for name in [name for name in weights if own[name].shape != wider[name].shape]:
            value = weights.pop(name)
            if forerunners:
                weights[name] = _rows_of(value, len(earlier.classes), forerunners)
    network.load_state_dict({k: v for k, v in weights.items() if v.shape == own[k].shape}, strict=False)


def _forerunners(earlier: Checkpoint, plan: Plan) -> list[int]:
    """For each class of a semantic network, the earlier one of its name, or else the first of its role."""
    if plan.spec.task != "semantic":
        return []
    roles, found = [earlier.roles.get(name) for name in earlier.classes], []
    for name in plan.classes:
        if name in earlier.classes:
            found.append(earlier.classes.index(name))
        elif name in plan.roles and plan.roles[name] in roles:
            found.append(roles.index(plan.roles[name]))
        else:
            return []
    return found


def _rows_of(head: Tensor, classes: int, wanted: list[int]) -> Tensor:
    """A head has the same number of channels for each class, one class after another."""
    return head.unflatten(0, (classes, -1))[wanted].flatten(0, 1)
