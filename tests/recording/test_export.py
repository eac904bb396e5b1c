import numpy as np
import pytest

import edgeweed
from edgeweed.core.errors import InputError
from edgeweed.datasets.join import join
from edgeweed.datasets.mask_writer import MaskWriter
from edgeweed.datasets.open import ClassChoice, open_dataset
from edgeweed.recording.export import export_frames
from edgeweed.recording.reader import Recording
from edgeweed.recording.replay import first_config
from edgeweed.teach.sources import Source
from tests import labelled
from tests.recording.test_replay import filmed  # noqa: F401  (a fixture)
from tests.support import constant_model


@pytest.fixture
def exported(filmed, tmp_path):  # noqa: F811
    """By a semantic model that finds grass on the left, soy in the middle and dock on the right."""
    logits = np.zeros((1, 4, 64, 64), np.float32)
    for code, left in ((1, 0), (2, 24), (3, 48)):
        logits[0, code, :, left : left + 16] = 5
    model = constant_model(tmp_path / "m.onnx", [logits], names=repr(["soil", "grass", "soy", "dock"]))
    see, run = (
        edgeweed.load(model, crop="soy", weed="grass,dock", picture_checks="off", layout="semantic"),
        Recording(filmed[0]),
    )
    export_frames(run, first_config(run), see, tmp_path / "set")
    return open_dataset(tmp_path / "set", split="all")


def across(data):
    class_map = data.samples[-1].labels().class_map
    return [("soil", *data.classes)[class_map[240, x]] for x in (50, 200, 320, 600)]


def test_an_export_keeps_its_species_and_joins_the_set_that_it_came_from(exported, tmp_path):
    assert exported.roles == {"soy": "crop", "grass": "weed", "dock": "weed"}
    labelled.photo(tmp_path / "source/a.jpg")
    coco = labelled.coco(names=("Dock", "grass"))
    coco["categories"].append({"id": 3, "name": "soy"})
    labelled.write(tmp_path / "source/_annotations.coco.json", coco)

    joined = join(open_dataset(tmp_path / "source"), exported, "source", "set")
    assert across(joined) == ["grass", "soil", "soy", "Dock"]
    assert joined.roles == {"soy": "crop", "grass": "weed", "Dock": "weed"}
    with pytest.raises(InputError, match="soy is crop in set and weed in source"):
        join(open_dataset(tmp_path / "source", ClassChoice(weed=("soy",))), exported, "source", "set")


def test_every_species_has_a_colour_of_its_own():
    lines = MaskWriter({f"plant{n}": ("crop", "weed", "weed")[n % 3] for n in range(250)}).legend().decode().split()
    assert len({word for word in lines if "#" in word}) == 252


def test_teach_takes_its_photos_from_a_recording(filmed):  # noqa: F811
    pictures = list(Source(filmed[0]).pictures(()))
    assert len(pictures) > 10
    assert pictures[0].name == f"{Recording(filmed[0]).name}/000000"
