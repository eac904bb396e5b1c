import io
import os
import subprocess
import sys

import cv2
import pytest
from PIL import Image, PngImagePlugin

from edgeweed.core.errors import InputError
from edgeweed.core.outputs import OutFile, OutFolder
from tests.support import soil


def picture(suffix=".png", side=8):
    return cv2.imencode(suffix, soil(side, side))[1].tobytes()


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_picture_is_replaced_by_the_next_and_still_opens(tmp_path, suffix):
    for side in (8, 9):
        path = OutFolder(tmp_path).write(f"a{suffix}", picture(suffix, side))
    assert list(tmp_path.iterdir()) == [path]
    assert cv2.imread(str(path)).shape == (9, 9, 3)
    with Image.open(path) as opened:
        opened.verify()


def test_a_picture_that_someone_drew_on_is_theirs(tmp_path):
    path = OutFolder(tmp_path).write("a.png", picture())
    with Image.open(io.BytesIO(path.read_bytes())) as opened:
        opened.putpixel((1, 1), (255, 0, 0))
        (kept := PngImagePlugin.PngInfo()).add_text("Comment", opened.text["Comment"])
        opened.save(path, pnginfo=kept)
    drawn = path.read_bytes()
    assert [OutFolder(tmp_path).write("a.png", picture(side=side)).name for side in (8, 9)] == ["a_2.png"] * 2
    assert path.read_bytes() == drawn


def test_an_unsealed_file_with_the_same_bytes_gets_no_copy(tmp_path):
    (tmp_path / "a.png").write_bytes(picture())
    assert OutFolder(tmp_path).write("a.png", picture()).name == "a.png"


def test_links_pipes_folders_inputs_and_read_only_results_stay(tmp_path):
    OutFolder(tmp_path).write_all(dict.fromkeys(("input.png", "locked.png", "target.png"), picture()))
    (tmp_path / "locked.png").chmod(0o444)
    (tmp_path / "link.png").symlink_to("target.png")
    (tmp_path / "broken.png").symlink_to("nowhere")
    (tmp_path / "folder.png").mkdir()
    os.mkfifo(tmp_path / "pipe.png")
    for side in (9, 10):
        for stem in ("input", "locked", "link", "broken", "folder", "pipe"):
            folder = OutFolder(tmp_path, inputs=[tmp_path / "input.png"])
            assert folder.write(f"{stem}.png", picture(side=side)).name == f"{stem}_2.png"
    with pytest.raises(InputError, match="not an earlier chart"):
        OutFile(tmp_path / "pipe.png", "chart")


def test_a_file_that_appears_during_the_work_stays(tmp_path):
    file = OutFile(tmp_path / "a.png", "chart")
    (tmp_path / "a.png").write_text("mine")
    assert file.write(picture()).name == "a_2.png"
    assert (tmp_path / "a.png").read_text() == "mine"


def test_only_our_own_stale_files_are_deleted(tmp_path):
    OutFolder(tmp_path).write("ours.png", picture())
    (tmp_path / "theirs.png").write_bytes(picture())
    (tmp_path / "empty.png").touch()
    OutFolder(tmp_path).write_all(dict.fromkeys(("ours.png", "theirs.png", "empty.png", "none.png")))
    assert sorted(os.listdir(tmp_path)) == ["empty.png", "theirs.png"]


def test_a_folder_is_held_against_another_process_until_that_is_killed(tmp_path):
    script = (
        "import pathlib, sys; from edgeweed.core.outputs import OutFolder\n"
        "with OutFolder(pathlib.Path(sys.argv[1])).held(): print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        with pytest.raises(InputError, match="another edgeweed command"), OutFolder(tmp_path).held():
            pass
        other.kill()
    with OutFolder(tmp_path).held():
        pass
    assert not os.listdir(tmp_path)
