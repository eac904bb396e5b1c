"""A point tool's targets, scored by where a tool that obeys them would strike."""

import itertools
from dataclasses import replace

import numba
import numpy as np
import pytest

from edgeweed.control.commands import Arm, Disarm
from edgeweed.control.points import clearance, composite, tracker
from edgeweed.control.rig_findings import rig_troubles
from edgeweed.core.gate import Closure
from edgeweed.core.masks import midribs, stems
from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.plants import Detection
from edgeweed.odometry.fusion.report import NOT_CHECKED, CameraCheck
from edgeweed.rigs.point_drive import PointDrive, Seedling, scatter
from edgeweed.sim.robot import robot_config

FIELD = scatter(800, 400, 80, seed=0, forms=("rosette", "lopsided", "cotyledons", "grass"))
PAST_S = 1.7  # at 1 m/s


def assert_each_struck_once(drive, within_mm=3.0):
    strikes = drive.strikes()
    assert [len(each) for each in strikes] == [1] * len(strikes)
    assert all(miss_mm <= target.error_mm for ((target, miss_mm),) in strikes)
    assert np.percentile([miss_mm for ((_, miss_mm),) in strikes], 90) <= within_mm
    assert len({target.id for target in drive.offered}) == len(drive.offered)


def struck(drive):
    return [each for each, strikes in zip(drive.seedlings, drive.strikes(), strict=True) if strikes]


@pytest.mark.parametrize("lead_ms", [0, 250])
def test_each_plant_is_offered_once_and_just_in_time(lead_ms):
    drive = PointDrive(FIELD, lead_ms=lead_ms).go(PAST_S, 1000)
    assert_each_struck_once(drive)
    assert all(0 <= t.arrives_host_s - t.offered_host_s - lead_ms / 1000 <= 0.04 + 1e-9 for t in drive.offered)
    assert drive.counts == {"offered": len(FIELD), "cancelled": 0}


def test_thin_leaves_survive_frames_that_are_placed_a_few_millimetres_apart():
    assert_each_struck_once(PointDrive(FIELD, jitter_mm=2.5).go(PAST_S, 1000), within_mm=3.5)


def test_a_plant_that_is_longer_than_a_band_is_put_together():
    large = scatter(800, 400, 130, seed=0, forms=("rosette", "lopsided"), radius_mm=55)
    assert_each_struck_once(PointDrive(large, see=lambda plants, _: plants.in_rows((0.05, 0.3))).go(PAST_S, 1000))


def test_a_plant_on_the_seam_between_two_cameras_is_one_plant():
    cameras = [{"view_width_mm": 240, "ahead_mm": 500 + left_mm, "left_mm": left_mm} for left_mm in (118, -118)]
    on_the_seam = [Seedling(complex(900 + 90 * n, 3 * n - 12), "lopsided", 30) for n in range(8)]
    assert_each_struck_once(PointDrive(on_the_seam, cameras).go(PAST_S, 1000))


def test_leaves_that_are_separate_blobs_are_one_plant():
    assert_each_struck_once(PointDrive(scatter(500, 400, 100, 0, ["detached"], 30)).go(PAST_S, 1000), within_mm=4)


def test_single_frames_neither_lose_nor_invent_nor_rename_a_plant():
    frames, random = itertools.count(), np.random.default_rng(0)

    def flicker(plants, motion):
        weed, turn = plants.weed.copy(), next(frames) % 7
        if turn == 0:
            weed[:] = False
        for row, column in random.integers(0, 350, (2 * (motion.travelled_mm > 200), 2)):
            weed[row : row + 4, column : column + 4] = True
        return replace(plants, weed=weed, by_class={"grass" if turn == 3 else "broadleaf": weed})

    drive = PointDrive(FIELD, see=flicker).go(PAST_S, 1000)
    assert_each_struck_once(drive)
    assert {target.name for target in drive.offered} == {"broadleaf"}


def test_only_the_treated_class_over_the_least_size_and_within_reach_is_offered():
    wanted = Seedling(900 + 0j, "rosette", 25, "grass")
    others = [replace(wanted, stem=900 + 90j, name="broadleaf"), replace(wanted, stem=900 - 90j, radius_mm=8)]
    drive = PointDrive([wanted, *others, replace(wanted, stem=1000 + 208j)], treat=["grass"], min_plant_mm2=200)
    assert struck(drive.go(1.1, 1000)) == [wanted]
    assert drive.counts == {"offered": 1, "cancelled": 0, "too small": 1, "out of reach": 1}


def test_no_bound_and_no_spot_reaches_into_a_crop_buffer():
    beets = [Seedling(complex(x_mm, 0), "dense", 35, "beet") for x_mm in range(500, 1700, 200)]
    weeds = [
        each for each in scatter(800, 400, 50, 0, radius_mm=12) if min(abs(each.stem - b.stem) for b in beets) > 45
    ]
    drive = PointDrive(beets + weeds, spare=["crop"], crop_buffer_mm=20, spot_mm=10).go(PAST_S, 1000)
    crop = drive.ground_of("beet")
    spare_mm = [np.abs(crop - drive.aim(target)).min() - target.error_mm - 25 for target in drive.offered]
    assert -0.5 < min(spare_mm) < 5
    assert drive.counts["near crop"] > 10
    assert len(drive.offered) > 80


def test_nothing_is_offered_on_or_beside_ground_that_was_not_seen():
    def smudged(plants, _):
        unseen = np.zeros_like(plants.weed)
        unseen[:, 280:] = True  # all that is over 40 mm to the right
        return plants.doubting(unseen, Doubt.COVERED)

    drive = PointDrive(FIELD, see=smudged).go(PAST_S, 1000)
    assert min(target.left_mm - target.error_mm for target in drive.offered) >= -45
    assert {each for each in FIELD if each.stem.imag > 0} <= set(struck(drive))


def test_a_closed_stretch_of_one_lane_is_left():
    class Ditch:
        def closures(self, tool, motion, near_mm, far_mm):
            return [Closure("no-spray zone", 0, 0, 1000, 1300)] if far_mm > 500 else []

        def note_treated(self, tool, motion, stretches):
            """A ditch remembers nothing."""

    drive = PointDrive(FIELD, lanes=2, lane_width_mm=200)
    drive.weeder.gates.append(Ditch())
    drive.go(PAST_S, 1000)
    assert not [
        t for t in drive.offered if t.left_mm + t.error_mm > 0 and -t.error_mm < t.x_mm - 1000 < 300 + t.error_mm
    ]
    assert 5 < drive.counts["no-spray zone"] == len(FIELD) - len(drive.offered) < 16


def test_a_disarm_cancels_what_is_on_its_way_and_nothing_is_offered_until_an_arm():
    drive = PointDrive(FIELD).go(1.0, 1000)
    drive.weeder.command(Disarm(), drive.now_s)
    drive.go(0.3, 1000).weeder.command(Arm(), drive.now_s)
    drive.go(0.4, 1000)
    assert 0 < len(drive.cancelled) == drive.counts["cancelled"]
    assert not [target for target in drive.offered if 1.001 < target.offered_host_s < 1.3]
    assert max(target.offered_host_s for target in drive.offered) > 1.3
    assert sum(drive.counts.values()) - len(drive.cancelled) == len(FIELD)


def test_stopping_and_reversing_offer_no_plant_twice():
    drive = PointDrive(FIELD).go(1.0, 1000).go(0.5, 1000, 0).go(0.5, 0).go(1.0, -1000).go(0.5, 0, 1000).go(1.3, 1000)
    true = np.array([each.stem for each in FIELD])
    assert np.bincount([np.abs(true - complex(t.x_mm, t.y_mm)).argmin() for t in drive.offered]).max() == 1
    assert len(struck(drive)) >= len(FIELD) - 10
    assert all(miss_mm <= target.error_mm for each in drive.strikes() for target, miss_mm in each)


def test_a_sudden_change_of_speed_or_steering_cancels_the_targets_that_it_would_spoil():
    drive = PointDrive(FIELD, lead_ms=200).go(0.8, 1000).go(0.4, 700).go(0.6, 700, radius_mm=1000)
    assert {target.arrives_host_s > 1.2 for target in drive.cancelled} == {False, True}
    assert all(miss_mm <= target.error_mm for each in drive.strikes() for target, miss_mm in each)


def test_in_a_bend_a_target_is_where_the_tool_meets_it():
    radius_mm = 2500
    bent = [
        replace(
            each, stem=1j * radius_mm - 1j * (radius_mm - each.stem.imag / 2) * np.exp(1j * each.stem.real / radius_mm)
        )
        for each in FIELD[::2]
    ]
    assert_each_struck_once(PointDrive(bent).go(PAST_S, 1000, radius_mm=radius_mm))


def test_a_lost_pose_cancels_and_what_was_seen_before_it_is_not_offered():
    drive = PointDrive(FIELD).go(0.9, 1000)
    drive.odometer.lost = True
    drive.go(0.05, 1000)
    drive.odometer.lost, drive.odometer.epoch = False, 1
    drive.go(0.8, 1000)
    assert drive.cancelled
    later = [target.x_mm for target in drive.offered if target.offered_host_s > 0.9]
    assert min(later) > 950 + 320  # the near edge of the view
    assert max(map(len, drive.strikes())) == 1


def test_a_mat_costs_a_bounded_amount_a_step_and_what_is_left_is_counted(monkeypatch):
    steps, compose = [], tracker.compose
    mat = scatter(800, 400, 22, seed=0, forms=["rosette"], radius_mm=6)
    drive = PointDrive(mat)
    monkeypatch.setattr(tracker, "compose", lambda *given: (steps.append(drive.now_s), compose(*given))[1])
    drive.go(0.6, 3000)
    assert np.unique(steps, return_counts=True)[1].max() <= 8
    assert drive.counts["offered"] > 50
    assert drive.counts["too many at once"] > 50
    assert sum(drive.counts.values()) == pytest.approx(len(mat), rel=0.25)


def test_a_solid_carpet_has_no_stems():
    drive = PointDrive(FIELD[:1], see=lambda plants, _: replace(plants, weed=np.ones_like(plants.weed), by_class={}))
    assert not drive.go(1.0, 1000).offered
    assert drive.counts["in a mat"]


def test_no_loop_is_left_to_compile_in_a_control_step(monkeypatch):
    called = set()

    def noting(loop):
        return lambda *given: (called.add((loop, *map(numba.typeof, given))), loop(*given))[1]

    for module in (clearance, composite, midribs, stems):
        for name, loop in vars(module).items():
            if hasattr(loop, "signatures"):
                monkeypatch.setattr(module, name, noting(loop))
    drive = PointDrive([*FIELD[:5], Seedling(1000 + 0j, "rosette", 20), Seedling(1026 + 9j, "rosette", 20)])
    at_the_start = set(called)
    assert drive.go(1.1, 1000).offered
    assert called == at_the_start


@pytest.mark.parametrize("has_stems", [True, False])
def test_a_detectors_plants_are_its_boxes_even_where_they_overlap(has_stems):
    pair = [Seedling(900 + 0j, "rosette", 10), Seedling(915 + 20j, "rosette", 10)]

    def detect(plants, motion):
        weed, found = np.zeros_like(plants.weed), []
        for each in pair:
            x, y = 240 - each.stem.imag, 680 - each.stem.real + motion.travelled_mm
            x1, y1, x2, y2 = np.clip([x - 5, y - 5, x + 25, y + 25], 0, [480, 360] * 2).tolist()
            weed[int(y1) : int(y2), int(x1) : int(x2)] = True
            found.append(Detection("grass", "weed", 0.9, (x1, y1, x2, y2), (x, y) if has_stems else None))
        return replace(plants, weed=weed, by_class={"grass": weed}, detections=tuple(found))

    drive = PointDrive(pair, see=detect).go(1.0, 1000)
    assert [(t.name, t.stem_from) for t in drive.offered] == [("grass", "keypoint" if has_stems else "box")] * 2
    for target, each in zip(drive.offered, pair, strict=True):
        assert abs(drive.aim(target) - each.stem) <= (0.1 if has_stems else target.error_mm)


def test_an_unknown_delay_is_named_for_what_it_does_to_targets_in_any_mode():
    rig = replace(NOT_CHECKED, cameras=(CameraCheck(unknown_delay_s=0.1),))
    assert "many plants are not offered" in rig_troubles(rig, robot_config([{"kind": "point"}]))["delay"]
    assert not any(rig_troubles(rig, robot_config()).values())
