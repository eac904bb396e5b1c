import struct

import cv2
import numpy as np
import pytest
from PIL import Image

from edgeweed.cameras import playback
from edgeweed.cameras.files import list_photos, read_photo, read_video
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


def test_a_photo_over_the_limit_is_refused_from_its_header(tmp_path, monkeypatch):
    Image.new("1", (10_000, 8001)).save(tmp_path / "a.png")
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(InputError, match="over 80 megapixels"):
        read_photo(tmp_path / "a.png")


def write_video(path, codec):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 20, (48, 32))
    for noise in np.random.default_rng(0).integers(0, 40, (60, *IMAGE.shape), np.uint8):
        writer.write(IMAGE + noise)
    writer.release()
    return path


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "MJPG"), ("a.mkv", "MJPG")])
def test_a_video_that_is_cut_short_gives_what_it_has_and_says_so(tmp_path, caplog, name, codec):
    path = write_video(tmp_path / name, codec)
    assert [at_s for at_s, _ in read_video(path)] == pytest.approx(np.arange(60) / 20)
    assert caplog.text == ""
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert 20 < len(list(read_video(path))) < 45
    assert "is cut short" in caplog.text


def test_a_phones_video_is_turned_upright(tmp_path):
    data = (path := write_video(tmp_path / "a.mp4", "mp4v")).read_bytes()
    upright, turned = (
        struct.pack(">9i", a << 16, b << 16, 0, -b << 16, a << 16, 0, 0, 0, 1 << 30) for a, b in ((1, 0), (0, 1))
    )
    path.write_bytes(turned.join(data.rsplit(upright, 1)))
    assert np.abs(next(read_video(path))[1] - 20.0 - np.rot90(IMAGE, -1)).mean() < 15


def test_playback_keeps_a_cameras_pace_and_skips_what_it_missed(monkeypatch):
    clock = [100.0]
    monkeypatch.setattr(playback, "now_s", lambda: clock[0])
    monkeypatch.setattr(playback, "sleep_until", lambda host_s: clock.__setitem__(0, max(clock[0], host_s)))
    camera = playback.Playback("clip", iter([(at_s, IMAGE) for at_s in (0, 0.25, 0.5, 0.75)]))
    assert [camera.read().exposed_host_s, camera.read().exposed_host_s, clock[0]] == [100, 100.25, 100.25]
    clock[0] = 100.7
    late = camera.read()
    assert (late.exposed_host_s, late.skipped, camera.read()) == (100.75, 1, None)
