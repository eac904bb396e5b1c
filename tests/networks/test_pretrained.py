import cv2
import pytest
import torch

from edgeweed.core.errors import InputError
from edgeweed.networks.registry import find_network
from edgeweed.rigs.photos import PEANUT
from tests.gpu.needs import need

SPEC = find_network("dsc-deeplabv3plus")


def test_imagenet_weights_meet_the_statistics_that_they_were_trained_on(shared):
    network, agreements = SPEC.make(3).eval(), []
    try:
        SPEC.pretrained(network)
    except InputError as error:
        need(False, str(error))

    def compare(norm, inputs):
        agreements.append(torch.corrcoef(torch.stack([inputs[0].mean((0, 2, 3)), norm.running_mean]))[0, 1])

    for layer in network.backbone.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.register_forward_pre_hook(compare)
    photo = cv2.imread(str(min((PEANUT / "images").glob("*.jpg"))))
    with torch.no_grad():
        network(torch.from_numpy(cv2.dnn.blobFromImage(photo, 1 / 255, (224, 224), swapRB=True)))
    assert torch.stack(agreements).median() > 0.9


def test_a_failed_download_is_one_clear_error(monkeypatch):
    def offline(*_):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(InputError, match=r"cannot fetch timm/.*no route"):
        SPEC.pretrained(SPEC.make(3))
