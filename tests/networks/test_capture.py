"""What would stop the torch back end on a GPU, found without one."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from edgeweed.backends.torch_runner import TorchRunner
from edgeweed.networks.conv import fold
from edgeweed.networks.registry import find_network
from edgeweed.rigs.photos import PUBLISHED

# These copy from the host or wait for the GPU, and a CUDA graph can capture neither.
NEED_THE_HOST = {"lift_fresh", "_local_scalar_dense", "nonzero", "masked_select", "index"}


class HostWatch(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.found = set()

    def __torch_dispatch__(self, operator, types, arguments=(), keys=None):
        name, keys = operator.overloadpacket.__name__, keys or {}
        if name in NEED_THE_HOST or keys.get("device") == torch.device("meta"):
            self.found.add(name)
        return operator(*arguments, **keys)


def host_operators(network):
    """The default device is not the network's, as on a GPU, so a tensor that is made with no device shows."""
    runner = TorchRunner(network, (64, 64), crops=[1])
    with torch.device("meta"), HostWatch() as watch:
        runner.run()
    return watch.found


@pytest.mark.parametrize("name", ["furrow", *PUBLISHED])
def test_a_frame_needs_nothing_of_the_host(name):
    assert not host_operators(fold(find_network(name).make(3).eval()))


def test_a_network_that_needs_the_host_is_seen():
    class Careless(torch.nn.Module):
        def forward(self, images):
            return images[:, : len(torch.arange(3))] + images.mean().item()

    assert host_operators(Careless()) == {"arange", "_local_scalar_dense"}
