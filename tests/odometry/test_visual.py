import cv2
import numpy as np
import pytest

from edgeweed.core.vision.frame import Frame
from edgeweed.odometry.sensors.visual import GroundTracker, VisualOdometer
from edgeweed.rigs.moving_ground import FOLDERS, Drive, lay_ground, measure

RANDOM = np.random.default_rng(0)
SOIL = cv2.resize(RANDOM.integers(40, 200, (2000, 80, 3), np.uint8), (320, 8000), interpolation=cv2.INTER_CUBIC)


def soil(x_mm):
    return SOIL[7000 - x_mm : 7240 - x_mm]


def bare(noise=0):
    return RANDOM.integers(100 - noise, 101 + noise, (240, 320, 3), np.uint8)


def shaded(image):
    return np.where(np.add.outer(np.arange(240), np.arange(320) % 120)[..., None] < 130, image // 3, image)


class Camera:
    def __init__(self, latency_s=0.02):
        self.tracker, self.odometer = GroundTracker(320), VisualOdometer(320)
        self.at_s, self.latency_s = 0.0, latency_s

    def show(self, images):
        """The speed in mm/s after the last, or the trouble."""
        for image in images:
            self.at_s += 0.04
            self.odometer.add(self.tracker.track(Frame(image, 0, self.at_s, self.at_s + self.latency_s)))
        now_s = self.at_s + self.latency_s
        return self.odometer.trouble(now_s) or self.odometer.motion_at(now_s).speed_mm_s

    def drive(self, start_mm, step_mm, change=lambda image: image):
        return self.show(change(soil(start_mm + index * step_mm)) for index in range(9))


@pytest.fixture(scope="module")
def ground(shared):
    return lay_ground(FOLDERS["peanut"])


@pytest.mark.parametrize("drive", [Drive(3, 30), Drive(1.5, 15)])
def test_error_is_within_1_percent_over_20_m_of_real_ground(ground, drive):
    result = measure(ground, drive)
    assert abs(result.error_share) <= 0.01
    assert result.worst_mm <= 7
    assert result.invalid_share == 0


def test_too_fast_over_real_ground_is_never_taken_for_a_slower_speed(ground):
    assert measure(ground, Drive(8, 15)).invalid_share == 1


@pytest.mark.parametrize("step_mm", [1, 41, -41, 150])
def test_speed_is_signed_and_in_the_views_scale(step_mm):
    assert Camera().drive(1000, step_mm) == pytest.approx(step_mm * 25, rel=0.01, abs=2)


@pytest.mark.parametrize("size", [(96, 72), (333, 250), (1920, 1440)])
def test_any_frame_size(size):
    speed = Camera().drive(0, 41, lambda image: cv2.resize(image, size, interpolation=cv2.INTER_AREA))
    assert speed == pytest.approx(1025, rel=0.01)


def test_the_robots_own_shadow_does_not_hold_it_still():
    assert Camera().drive(0, 41, shaded) == pytest.approx(1025, rel=0.01)


STRIPES = np.tile(SOIL[:1], (240, 1, 1))
BLIND = {
    "bare": lambda index: bare(),
    "bare with noise": lambda index: bare(8),
    "bare with a shadow": lambda index: shaded(bare()),
    "bare with noise and a shadow": lambda index: shaded(bare(8)),
    "black": lambda index: np.zeros((240, 320, 3), np.uint8),
    "furrows along the track": lambda index: STRIPES,
    "a repeating pattern": lambda index: np.roll(np.tile(SOIL[:40], (6, 1, 1)), index * 30, axis=0),
    "too little overlap": lambda index: soil(1000 + 215 * index),
}


@pytest.mark.parametrize("scene", BLIND)
def test_it_says_when_it_cannot_track_and_comes_back_by_itself(scene):
    camera = Camera()
    camera.drive(0, 40)
    epoch = camera.odometer.epoch
    for index in range(10):
        assert "visual odometry" in camera.show([BLIND[scene](index)])
        assert camera.odometer.motion_at(camera.at_s) is None
    assert camera.drive(5000, 40) == pytest.approx(1000, rel=0.01)
    assert camera.odometer.epoch != epoch


@pytest.mark.parametrize(("dropped", "joins"), [(2, True), (4, False), (50, False)])
def test_dropped_frames_are_bridged_only_while_the_ground_overlaps(dropped, joins):
    camera = Camera()
    camera.drive(0, 40)
    epoch = camera.odometer.epoch
    camera.at_s += dropped * 0.04
    assert camera.drive((9 + dropped) * 40, 40) == pytest.approx(1000, rel=0.01)
    assert (camera.odometer.epoch == epoch) == joins


def test_it_comes_back_after_a_standstill_whose_frames_were_held_back():
    camera = Camera()
    camera.show([soil(0)])
    camera.at_s += 30
    assert "no new frames" in camera.odometer.trouble(camera.at_s)
    assert camera.show(soil(index**2) for index in range(1, 5)) > 0


def test_a_noisy_standstill_does_not_drift():
    camera = Camera()
    assert abs(camera.show(cv2.add(soil(0), bare(8) - 92) for _ in range(100))) < 5
    assert abs(camera.odometer.motion_at(camera.at_s).travelled_mm) < 0.2


def test_late_frames_are_allowed_for_up_to_a_limit():
    assert Camera(latency_s=0.25).drive(0, 40) == pytest.approx(1000, rel=0.01)
    assert "too late" in Camera(latency_s=0.4).drive(0, 40)
