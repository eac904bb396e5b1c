"""A camera's JPEG is decoded only as far as it is needed, and gives what a whole decoding would."""

import io
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from edgeweed.cameras.camera import CameraLost, Picture
from edgeweed.cameras.capture import Capture
from edgeweed.cameras.jpeg import read_jpeg
from edgeweed.cameras.jpeg_stream import header_segments
from edgeweed.cameras.pacer import WholeFramePacer
from edgeweed.core.errors import InputError
from tests.cameras.sensor import CLOUD, Drive, Sensor

SAMPLING = cv2.IMWRITE_JPEG_SAMPLING_FACTOR


def ground(seed=0, width=200, height=150):
    return cv2.resize(np.random.default_rng(seed).integers(30, 220, (20, 20, 3), np.uint8), (width, height))


def encoded(image, *options):
    return cv2.imencode(".jpg", image, options)[1].tobytes()


def decoded(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)


@pytest.mark.parametrize(
    ("size", "shape"),
    [((1920, 1080), (270, 480)), ((1280, 720), (360, 640)), ((640, 480), (480, 640)), ((1081, 1921), (481, 271))],
)
def test_it_is_decoded_at_the_least_scale_that_fills_the_network(size, shape):
    picture = Picture(read_jpeg(encoded(ground(0, *size)), "camera", (461, 346)), 0.0)
    assert (picture.size_px, picture.is_decoded) == (size, False)
    assert picture.image.shape == picture.pixels.shape == (*shape, 3)


@pytest.mark.parametrize("fill_px", [None, (100, 75), (50, 37)])
@pytest.mark.parametrize(
    "options", [(), (SAMPLING, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422), (cv2.IMWRITE_JPEG_RST_INTERVAL, 3)]
)
def test_the_top_rows_are_those_of_the_whole_and_nothing_is_printed(options, fill_px, capfd):
    jpeg = read_jpeg(encoded(ground(0, 203, 150), *options), "camera", fill_px)
    top = jpeg.top(rows := jpeg.shape[0] // 3)
    assert not jpeg.is_decoded
    assert not top[rows:].any()
    assert cv2.absdiff(top[: rows - 1], jpeg.whole()[: rows - 1]).max() <= 2
    assert capfd.readouterr().err == ""


def test_a_usb_cameras_jpeg_needs_no_huffman_tables():
    data = whole = encoded(ground())
    while at := header_segments(data).get(0xC4):
        data = data[:at] + data[at + 2 + int.from_bytes(data[at + 2 : at + 4], "big") :]
    jpeg = read_jpeg(data, "camera", None)
    assert len(data) < len(whole)
    assert cv2.absdiff(jpeg.top(50)[:49], decoded(whole)[:49]).max() <= 2
    assert np.array_equal(jpeg.whole(), decoded(whole))


def turned():
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 3
    Image.fromarray(ground()).save(file, "JPEG", exif=exif)
    return file.getvalue()


@pytest.mark.parametrize(
    "data", [turned(), encoded(ground(), cv2.IMWRITE_JPEG_PROGRESSIVE, 1), encoded(ground()[..., 0])], ids=range(3)
)
def test_a_turned_progressive_or_grey_one_is_decoded_at_once(data):
    assert np.array_equal(read_jpeg(data, "camera", (50, 37)), decoded(data))


@given(st.lists(st.tuples(st.integers(0, 900), st.binary(max_size=3)), min_size=1, max_size=3))
def test_a_damaged_one_is_refused_or_has_the_shape_that_it_claims(changes):
    data = encoded(ground(0, 48, 32))
    for at, replacement in changes:
        data = data[:at] + replacement + data[at + 1 :]
    try:
        picture = Picture(read_jpeg(data, "camera", (24, 16)), 0.0)
    except InputError:
        return
    assert not picture.jpeg or picture.jpeg.top(5).shape == picture.pixels.shape
    assert picture.image.shape == picture.pixels.shape


def whole_frames(times_s, speed_mm_s=1000, stamped=True, data=lambda number: encoded(ground(number))):
    """W for each frame that was handed over decoded, j for one that was not, and - for one that was held back."""
    speed_at, letters = speed_mm_s if callable(speed_mm_s) else lambda _: speed_mm_s, ""
    capture = Capture(SimpleNamespace(recorded=False), lambda: speed_at(len(letters)), pacer=WholeFramePacer(640))
    for number, at_s in enumerate(times_s):
        capture.accept(Picture(read_jpeg(data(number), "camera", None), at_s, stamped=stamped), at_s)
        frame = capture.frames.take(0)
        letters += "-" if frame is None else "W" if frame.is_decoded else "j"
    return letters, capture.trouble


@pytest.mark.parametrize(
    ("fps", "speed_mm_s", "letters"),
    [
        (15, 1000, "WWWWWWWW"),
        (30, 1000, "WjWjWjWj"),
        (60, 1000, "WjjjWjjj"),
        (60, -4000, "WjWjWjWj"),
        (30, 4000, "WWWWWWWW"),
        (60, None, "WWWWWWWW"),
    ],
)
def test_enough_frames_are_decoded_whole_to_follow_the_ground(fps, speed_mm_s, letters):
    assert whole_frames(np.arange(8) / fps, speed_mm_s)[0] == letters


def test_every_frame_is_decoded_whole_for_a_while_after_a_late_one_or_a_change_of_speed():
    times_s = np.arange(50) / 30
    late, _ = whole_frames(times_s + 0.012 * (np.arange(50) == 5), stamped=False)
    assert (late[:40], late[44:].count("j")) == ("WjWj" + 36 * "W", 3)
    braking, _ = whole_frames(times_s, lambda number: 1000 if number < 5 else 800)
    assert (braking[:20], braking[24:].count("j")) == ("WjWj" + 16 * "W", 13)


def test_black_damaged_and_repeated_jpegs_are_held_back():
    times_s, good = np.arange(9) / 60, encoded(ground())
    letters, trouble = whole_frames(times_s, data=lambda number: encoded(ground(number) // (16 if number > 3 else 1)))
    assert (letters, "black" in trouble) == ("Wjjj-----", True)

    at = header_segments(good)[0xC4] + 5
    letters, trouble = whole_frames(times_s, data=lambda _: good[:at] + b"\xfe" * 16 + good[at + 16 :])
    assert (letters, "damaged" in trouble) == ("---------", True)

    def with_the_time(number):
        return good[:2] + b"\xff\xfe\x00\x03" + bytes([number]) + good[2:]

    assert whole_frames(times_s, data=with_the_time)[0] == "W--------"


class MjpegSensor(Sensor):
    """As OpenCV's V4L2 back end, it gives the driver's bytes as one row once its conversion is off."""

    converts, mishap = True, staticmethod(lambda data, frame: data)

    def get(self, key):
        return cv2.VideoWriter.fourcc(*"MJPG") if key == cv2.CAP_PROP_FOURCC else super().get(key)

    def set(self, key, value):
        if key != cv2.CAP_PROP_CONVERT_RGB:
            return super().set(key, value)
        self.converts = bool(value)
        return True

    def retrieve(self):
        image = super().retrieve()[1]
        return True, image if self.converts else np.frombuffer(self.mishap(encoded(image), self.frames), np.uint8)[None]


@pytest.mark.parametrize(
    "mishap",
    [
        lambda data, _: data,
        lambda data, _: data + bytes(100),
        lambda data, _: data[:-2],
        lambda data, frame: data if frame % 3 else data[50:],
    ],
    ids=["sound", "padded", "no end marker", "some damaged"],
)
def test_a_usb_camera_hands_over_its_own_bytes_and_its_exposure_follows_the_light(monkeypatch, mishap):
    sensor = MjpegSensor()
    sensor.mishap = mishap
    drive = Drive(monkeypatch, sensor)
    assert drive.camera.read().jpeg
    assert drive.run(40, light=4 * CLOUD).level[-1] == pytest.approx(drive.run(40, light=CLOUD).level[-1], rel=0.15)


@pytest.mark.parametrize("kept", [np.s_[50:], np.s_[:-300]], ids=["no start", "cut short"])
def test_a_usb_camera_that_sends_only_damaged_frames_is_lost(monkeypatch, kept):
    sensor = MjpegSensor()
    sensor.mishap = lambda data, _: data[kept]
    with pytest.raises(CameraLost, match="damaged"):
        Drive(monkeypatch, sensor).camera.read()


@pytest.mark.parametrize(("sheds", "sequences"), [(False, list(range(9))), (True, [0] * 7 + [7, 7])])
def test_with_many_cameras_a_jpeg_is_dropped_undecoded_while_the_last_one_waits(sheds, sequences):
    capture, waiting = Capture(SimpleNamespace(recorded=False), lambda: 1000), []
    capture.sheds, pictures = sheds, [Picture(read_jpeg(encoded(ground(n)), "camera", None), n / 30) for n in range(9)]
    for picture in pictures:
        capture.accept(picture, picture.exposed_host_s)
        waiting.append(capture.frames.peek().sequence)
    assert waiting == sequences
    assert [number for number, picture in enumerate(pictures) if picture.is_decoded] == sorted(set(sequences))
