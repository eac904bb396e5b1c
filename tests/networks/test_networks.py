import itertools
import json

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from typer.testing import CliRunner

from edgeweed.cli.main import app
from edgeweed.core.errors import InputError
from edgeweed.networks.conv import Branches, Conv, fold
from edgeweed.networks.cpd_weednet import DeepSynthesizer
from edgeweed.networks.deformable import DeformableConv
from edgeweed.networks.deployed import runtime_outputs
from edgeweed.networks.heads import head_output
from edgeweed.networks.outputs import decode_boxes
from edgeweed.networks.registry import find_network
from edgeweed.rigs.photos import PUBLISHED
from edgeweed.rigs.stand_ins import pictures, stand_in

# By arithmetic from the layer tables: classes, training and deployed parameters, and GFLOPs.
COUNTS = {
    "cpd-weednet": (24, 9_935_624, 9_915_656, 33.1),
    "hdms-yolo": (24, 2_276_339, 2_270_683, 11.4),
    "br-yolov9": (12, 8_475_135, 8_352_927, 22.3),
    "rcw-yolov10": (1, 3_564_422, 2_741_859, 8.3),
    "dsc-deeplabv3plus": (3, 2_966_999, 2_946_551, 12.1),
    "yolo11n": (80, 2_624_064, 2_616_232, 6.5),
    "yolo11s-seg": (80, 10_113_232, 10_097_760, 33.0),
    "yolov9s": (80, 7_318_352, 7_198_032, 26.9),
    "yolov10n": (80, 2_775_504, 2_299_248, 6.7),
    "deeplabv3plus": (3, 5_811_427, 5_793_555, 52.5),
}
SIZE = (64, 96)


def test_models_lists_the_counts():
    listed = {row["name"]: row for row in json.loads(CliRunner().invoke(app, ["models", "--json"]).stdout)}
    for name, (*whole, gflops) in COUNTS.items():
        assert [listed[name][key] for key in ("classes", "training_parameters", "deployed_parameters")] == whole
        assert listed[name]["gflops"] == pytest.approx(gflops, abs=0.06)


@pytest.mark.parametrize("name", COUNTS)
def test_folded_equals_unfolded(name):
    network, images = stand_in(name, SIZE, find_network(name).has_auxiliary).module(), pictures(SIZE, range(7, 9))
    folded = fold(network)
    assert not any(isinstance(layer, Conv | Branches) for layer in folded.modules())
    with torch.no_grad():
        result = folded(images)
        assert isinstance(result, torch.Tensor) or len(result) == 1
        for ours, theirs in zip(runtime_outputs(result), runtime_outputs(network(images)), strict=True):
            assert (theirs[0] - theirs[1]).abs().max() > 0.1  # the picture matters
            assert (ours - theirs).abs().max() < 1e-3


@pytest.mark.parametrize("name", PUBLISHED)
def test_every_parameter_gets_a_gradient_even_from_a_batch_of_one(name):
    spec = find_network(name)
    network = spec.make(2, auxiliary=True) if spec.has_auxiliary else spec.make(2)
    result = network(pictures(SIZE, range(1)))
    parts = [result] if spec.task == "semantic" else filter(torch.is_tensor, itertools.chain(*result))
    sum(part.square().mean() for part in parts).backward()
    assert [key for key, values in network.named_parameters() if values.grad is None] == []
    if spec.task != "semantic":
        heads = {"rcw-yolov10": [(1, 1), (10, 1)], "br-yolov9": [(10, 1), (10, 0.25)]}.get(name, [(10, 1)])
        assert [(head.top_k, head.weight) for head in result] == heads


def test_the_one_to_one_head_teaches_only_itself():
    network = find_network("yolov10n").make(1)
    network(pictures(SIZE, range(2)))[0].logits.sum().backward()
    assert {key.split(".")[0] for key, values in network.named_parameters() if values.grad is not None} == {"head"}


def test_boxes_are_distances_in_cells_from_anchors_that_go_row_by_row():
    bins = torch.zeros(4, 16)
    bins[range(4), [1, 2, 3, 4]] = 50
    maps = [bins.view(1, 64, 1, 1).expand(-1, -1, 32 // stride, 64 // stride) for stride in (8, 16, 32)]
    boxes = decode_boxes(head_output(maps, maps))[0].T
    assert boxes[8 + 2].tolist() == pytest.approx([20 - 8, 12 - 16, 20 + 24, 12 + 32])
    assert boxes[-1].tolist() == pytest.approx([48 - 32, 16 - 64, 48 + 96, 16 + 128])


def test_a_deformable_convolution_reads_between_the_pixels_that_its_offsets_name():
    torch.manual_seed(0)
    layer, x, masks = DeformableConv(2, 3), torch.rand(2, 2, 5, 7), torch.rand(2, 9, 5, 7)
    offsets = 2 * torch.randn(2, 18, 5, 7)
    # A bilinear sample is a sum over all pixels, under a tent about the spot.
    taps, rows, columns = torch.arange(9).view(9, 1, 1), torch.arange(5).view(5, 1), torch.arange(7)
    spots = rows + taps // 3 - 1 + offsets[:, 0::2], columns + taps % 3 - 1 + offsets[:, 1::2]
    tents = [F.relu(1 - (spot[..., None] - torch.arange(side)).abs()) for spot, side in zip(spots, (5, 7), strict=True)]
    samples = torch.einsum("bkyxi,bkyxj,bcij->bckyx", *tents, x) * masks[:, None]
    expected = torch.einsum("ock,bckyx->boyx", layer.mix.weight.view(3, 2, 9), samples)
    assert torch.allclose(layer(x, offsets, masks), expected, atol=1e-5)


def test_tokens_attend_only_to_those_of_their_own_parity_and_picture():
    block = DeepSynthesizer()
    block.narrow, block.local, block.widen = nn.ModuleList([nn.Identity()] * 3), nn.Identity(), nn.Identity()
    middle = torch.randn(2, 128, 4, 6, requires_grad=True)
    block(torch.zeros(2, 128, 8, 12), middle, torch.zeros(2, 128, 2, 3))[1, 0, 3, 2].backward()
    expected = torch.zeros(2, 4, 6, dtype=torch.bool)
    expected[1, 1::2, 0::2] = True
    assert torch.equal(middle.grad.abs().sum(1) > 0, expected)


def test_a_name_is_found_as_the_paper_spells_it_and_a_slip_gets_a_suggestion():
    assert find_network("DSC-DeepLabv3+").name == "dsc-deeplabv3plus"
    with pytest.raises(InputError, match="did you mean hdms-yolo"):
        find_network("hmds-yolo")
