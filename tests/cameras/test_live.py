import itertools
import threading
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweed.cameras import opencv
from edgeweed.cameras.camera import CameraLost, Picture
from edgeweed.cameras.capture import Capture
from edgeweed.cameras.jpeg_stream import JpegSplitter
from edgeweed.cameras.sources import make_camera
from edgeweed.cameras.v4l2 import V4l2Camera
from edgeweed.config.camera import CameraSettings
from edgeweed.core.errors import InputError
from edgeweed.rigs.outside import mjpeg_server, wait_for

LIVE = SimpleNamespace(recorded=False)


def noise(seed):
    return np.random.default_rng(seed).integers(0, 255, (24, 32, 3), np.uint8)


def jpeg(seed, *options):
    return cv2.imencode(".jpg", noise(seed), options)[1].tobytes()


def settings(source, **keys):
    return CameraSettings(source=source, view_width_mm=640, ahead_mm=700, **keys)


WITH_THUMBNAIL = jpeg(1)[:2] + b"\xff\xe1" + (len(jpeg(2)) + 2).to_bytes(2, "big") + jpeg(2) + jpeg(1)[2:]
JPEGS = [jpeg(0), WITH_THUMBNAIL, jpeg(3, cv2.IMWRITE_JPEG_PROGRESSIVE, 1), jpeg(4, cv2.IMWRITE_JPEG_RST_INTERVAL, 1)]


@given(st.integers(1, 3000))
def test_images_survive_any_chunking_and_a_cut_off_one_is_dropped(chunk):
    stream = b"\r\n--frame\r\n\r\n".join([b"", jpeg(5)[:-100], *JPEGS])
    splitter = JpegSplitter()
    found = [image for at in range(0, len(stream), chunk) for image, _ in splitter.feed(stream[at : at + chunk], 0)]
    assert found == JPEGS


@given(st.lists(st.sampled_from([b"\xff", b"\xd8", b"\xd9", b"\xff\xd8\xff", b"\0", b"\xe0", b"x"])))
def test_the_splitter_recovers_from_noise(pieces):
    splitter = JpegSplitter()
    splitter.feed(b"".join(pieces), 0)
    assert splitter.feed(JPEGS[0] * 70, 1)[-1] == (JPEGS[0], 1)


def test_an_image_is_stamped_as_it_begins_to_arrive():
    splitter = JpegSplitter()
    assert splitter.feed(JPEGS[0][:50], 1.0) + splitter.feed(JPEGS[0][50:], 1.02) == [(JPEGS[0], 1.0)]


def test_only_the_newest_frame_is_handed_over_with_its_number():
    capture = Capture(LIVE, lambda: 1000)
    capture.accept(Picture(noise(0), 1.0), 1.01)
    capture.accept(Picture(noise(1), 1.3, skipped=2), 1.31)
    frame = capture.frames.take(0)
    assert (frame.sequence, frame.exposed_host_s, capture.period_s()) == (3, 1.3, pytest.approx(0.1))
    assert capture.frames.take(0) is None


def test_a_repeated_frame_is_held_back_and_is_a_fault_only_on_the_move():
    moving = []
    capture = Capture(LIVE, lambda: -1000 if moving else 50)
    capture.accept(Picture(noise(0), 0), 0)
    assert capture.frames.take(0)
    capture.accept(Picture(noise(0), 9), 9)
    moving.append(True)
    capture.accept(Picture(noise(0), 9.5), 9.5)
    assert (capture.frames.take(0), capture.trouble) == (None, None)
    with pytest.raises(CameraLost, match="frozen"):
        capture.accept(Picture(noise(0), 10.1), 10.1)


def test_black_frames_are_held_back():
    capture = Capture(LIVE, lambda: 1000)
    capture.accept(Picture(noise(0) // 16, 0), 0)
    assert capture.frames.take(0) is None
    assert "black" in capture.trouble


def test_mjpeg_reconnects_when_the_stream_ends():
    seeds, stop, hang_up = itertools.count(), threading.Event(), threading.Semaphore(0)

    def one_image():
        yield jpeg(next(seeds))
        hang_up.acquire()

    with mjpeg_server(one_image) as url:
        capture = Capture(make_camera(settings(url.replace("//", "//me:secret@"), latency_ms=500)), lambda: 1000)
        assert "secret" not in capture.camera.name
        threading.Thread(target=capture.run, args=(stop,), daemon=True).start()
        first = capture.frames.take(30)
        hang_up.release()
        second = capture.frames.take(30)
        stop.set()
        hang_up.release()
        wait_for(lambda: capture.trouble)
    assert (first.sequence, second.sequence) == (0, 1)
    assert first.arrived_host_s - first.exposed_host_s >= 0.5


def driven(camera, monkeypatch, arrivals_and_stamps):
    """Put a driver that gives these times in place of OpenCV's."""
    times, current = iter(arrivals_and_stamps), [arrivals_and_stamps[0][0], 0]
    monkeypatch.setattr(opencv, "now_s", lambda: current[0])
    camera._capture = SimpleNamespace(
        open=lambda *_: True,
        set=lambda *_: True,
        grab=lambda: current.__setitem__(slice(None), next(times)) or True,
        retrieve=lambda: (True, noise(0)),
        get=lambda key: current[1] * 1000 if key == cv2.CAP_PROP_POS_MSEC else -1,
    )
    camera.open()
    return camera


@pytest.mark.parametrize(("stamp_s", "exposed_s"), [(499.97, 499.97), (0, 499.9), (1.7e9, 499.9)])
def test_a_drivers_stamp_is_used_only_if_it_is_on_our_clock(monkeypatch, stamp_s, exposed_s):
    camera = driven(V4l2Camera("", "/dev/null", settings("0", latency_ms=100)), monkeypatch, [(500, stamp_s)])
    assert camera.read().exposed_host_s == pytest.approx(exposed_s)


def test_rtsp_goes_by_arrival_and_drops_frames_that_were_held_up(monkeypatch):
    times = [(50, 0), (50.6, 0.6), (51, 0.7), (51.01, 0.8), (51.02, 1.02)]
    camera = driven(make_camera(settings("rtsp://127.0.0.1/a", latency_ms=100)), monkeypatch, times)
    assert [camera.read().exposed_host_s for _ in range(2)] == pytest.approx([50.5, 50.92])


@pytest.mark.parametrize(
    ("source", "words"),
    [("/dev/shm/no.mp4", "exist"), ("ftp://a/b", "valid address"), ("http://a:b", "valid"), ("no.mp4", "exist")],
)
def test_a_source_that_cannot_work_is_refused(source, words):
    with pytest.raises(InputError, match=words):
        make_camera(settings(source))
