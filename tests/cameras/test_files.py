import struct

import cv2
import numpy as np
import pytest

from edgeweed.cameras import playback
from edgeweed.cameras.files import list_photos, read_photo
from edgeweed.core.errors import InputError

IMAGE = np.zeros((32, 48, 3), np.uint8)
IMAGE[:16, :16] = 200


@pytest.mark.parametrize(
    "saved", [IMAGE[..., 0], np.dstack([IMAGE, np.full((32, 48), 255, np.uint8)]), IMAGE.astype(np.uint16) * 257]
)
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_grey_rgba_and_16_bit(tmp_path, saved, suffix):
    path = tmp_path / f"champ été{suffix}"
    path.write_bytes(cv2.imencode(suffix, saved)[1].tobytes())
    assert np.array_equal(read_photo(path), IMAGE)


def test_exif_rotation(tmp_path):
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x0112, 3, 1, 6, 0)
    jpeg = cv2.imencode(".jpg", IMAGE)[1].tobytes()
    (tmp_path / "a.jpg").write_bytes(jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:])
    assert np.allclose(read_photo(tmp_path / "a.jpg"), np.rot90(IMAGE, -1), atol=5)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("share", [0, 0.1, 0.7])
def test_a_truncated_photo_is_refused(tmp_path, suffix, share):
    data = cv2.imencode(suffix, np.random.default_rng(0).integers(0, 255, (99, 99, 3), np.uint8))[1].tobytes()
    (tmp_path / f"a{suffix}").write_bytes(data[: int(len(data) * share)])
    with pytest.raises(InputError, match="damaged"):
        read_photo(tmp_path / f"a{suffix}")


def test_a_photo_with_more_after_its_end_is_whole(tmp_path):
    (tmp_path / "a.jpg").write_bytes(cv2.imencode(".jpg", IMAGE)[1].tobytes() + b"a motion photo's video")
    assert read_photo(tmp_path / "a.jpg").shape == IMAGE.shape


def test_photos_are_listed_in_counting_order_without_hidden_files(tmp_path):
    for name in ("10.jpg", "2.JPG", "._2.JPG", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in list_photos(tmp_path)] == ["2.JPG", "10.jpg"]


def test_playback_keeps_a_cameras_pace_and_skips_what_it_missed(monkeypatch):
    clock = [100.0]
    monkeypatch.setattr(playback, "now_s", lambda: clock[0])
    monkeypatch.setattr(playback.time, "sleep", lambda seconds: clock.__setitem__(0, clock[0] + seconds))
    camera = playback.Playback("clip", iter([(at_s, IMAGE) for at_s in (0, 0.25, 0.5, 0.75)]))
    assert [camera.read().exposed_host_s, camera.read().exposed_host_s, clock[0]] == [100, 100.25, 100.25]
    clock[0] = 100.7
    late = camera.read()
    assert (late.exposed_host_s, late.skipped, camera.read()) == (100.75, 1, None)
