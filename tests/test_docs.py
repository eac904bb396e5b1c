"""The docs' examples, in the order in which each page gives them."""

import re
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import typer

import edgeweed
from edgeweed.cli.main import app
from edgeweed.sim.field import Field, row_crop
from tests import labelled
from tests.compiler.test_build import colour_network
from tests.support import constant_model, edgeweed_command, raw

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOW_PAGES = {"benchmarks", "evaluation", "networks", "recording"}
# These need hardware, someone at the keyboard or minutes of training, or never end. Their options are checked.
ONLY_PARSED = re.compile(
    r"edgeweed (run|bridge|doctor|serve|train|teach|boom report|calibrate (?!board))|safetensors|runs/"
)
COMMAND = typer.main.get_command(app)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def lines(page):
    return [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("edgeweed ")]


def parse(command, arguments):
    if (inner := getattr(command, "commands", None)) and arguments[0] in inner:
        return parse(inner[arguments[0]], arguments[1:])
    return command.make_context("edgeweed", arguments)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The files that the examples take for granted."""
    folder, field = tmp_path_factory.mktemp("desk"), Field(row_crop(0, 3000, 640, 0))
    images = [field.photograph(500 + 200 * index, 0, 640, 160, 120) for index in range(8)]
    video = cv2.VideoWriter(str(folder / "clip.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (160, 120))
    for index, image in enumerate(images):
        labelled.write(folder / f"photos/{index}.jpg", image)
        video.write(image)
    video.release()
    labelled.write(folder / "photo.jpg", images[0])
    labelled.write(folder / "ground.jpg", field.photograph(1250, 0, 640, 640, 2500))
    for split in ("train", "valid"):
        labelled.photo(folder / f"soy/{split}/a.jpg")
        coco = labelled.coco(names=("soy_plant", "grassy_weed"))
        coco["categories"].append({"id": 3, "name": "caruru_weed"})
        labelled.write(folder / f"soy/{split}/_annotations.coco.json", coco)
    labelled.photo(folder / "field/images/a.jpg")
    labelled.write(folder / "field/masks/a.png", labelled.mask())
    constant_model(folder / "soy.onnx", [raw(5, [20, 20, 8, 8, 0.9])], names="['soy']")
    for name in ("weeds.onnx", "best.onnx"):
        colour_network(folder / name)
    (folder / "boom.toml").write_text(blocks(ROOT / "docs/wide-boom.md", "toml")[0])
    (folder / "robot.toml").write_text(blocks(ROOT / "docs/first-robot.md", "toml")[0])
    return folder


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=pytest.mark.slow if page.stem in SLOW_PAGES else ())
        for page in PAGES
        if lines(page) or blocks(page, "python")
    ],
)
def test_a_pages_examples(page, desk, tmp_path, monkeypatch, slow_clock):
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))
    if page.stem == "evaluation":  # its model is a detector whose classes state their roles
        constant_model("weeds.onnx", [raw(6, [10, 20, 8, 8, 0.9, 0], [40, 40, 8, 8, 0, 0.8])])
    for line in lines(page):
        arguments = shlex.split(line, comments=True)[1:]
        parse(COMMAND, arguments.copy())
        if not ONLY_PARSED.search(line):
            arguments += {"build": ["--cache", "cache"], "bench": ["--seconds", "1"]}.get(arguments[0], [])
            result = edgeweed_command(*arguments)
            assert result.returncode == 0, (line, result.stderr)
    for block in blocks(page, "python"):
        exec(block, {"edgeweed": edgeweed, "frame": np.full((480, 640, 3), 100, np.uint8)})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
