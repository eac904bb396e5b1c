import resource
import shutil

import cv2
import numpy as np
import pytest

from edgeweed.core.errors import InputError
from edgeweed.teach import sources
from edgeweed.teach.coach import Coach
from edgeweed.teach.labels import choose_kept_out
from edgeweed.teach.lesson import default_folder, open_lesson
from edgeweed.teach.sources import Source
from edgeweed.teach.taps import parse_taps


def some_photos(plot, folder, numbers, first=0):
    folder.mkdir(exist_ok=True)
    for name, number in enumerate(numbers, first):
        shutil.copy(plot.photos / f"{number}.png", folder / f"{name}.png")
    return folder


def names(lesson):
    return [photo.name for photo in lesson.album.photos]


def tap(photo, x_px=5, y_px=5, name="crop", **keys):
    return parse_taps([{"photo": photo, "x_px": int(x_px), "y_px": int(y_px), "class": name, **keys}])[0]


def test_blank_repeated_and_damaged_photos_are_left_out(plot, begin, tmp_path, caplog):
    folder = some_photos(plot, tmp_path / "photos", [0, 0, 1])
    cv2.imwrite(str(folder / "black.png"), np.zeros((192, 256, 3), np.uint8))
    (folder / "cut.jpg").write_bytes(b"\xff\xd8")
    shutil.copy(plot.photos / "9.png", folder / "gr\udcfcn.png")
    assert names(begin(folder)) == ["0.png", "2.png"]
    assert "cut.jpg is damaged" in caplog.text


def test_the_sharpest_frame_of_each_stretch_of_a_video_is_taken(plot, begin, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (256, 192))
    for number in range(9):
        image = cv2.imread(str(plot.photos / f"{number}.png"))
        video.write(image if number in (1, 3, 8) else cv2.blur(image, (1, 7)))
    video.release()
    assert names(begin(tmp_path / "clip.avi")) == ["clip.avi/000001", "clip.avi/000003", "clip.avi/000008"]


def test_a_large_folder_is_thinned_but_keeps_what_is_tapped(plot, monkeypatch):
    monkeypatch.setattr(sources, "STRETCHES", 4)
    taken = [picture.name for picture in Source(plot.photos).pictures({"5.png", "7.png"})]
    assert (len(taken), taken[1:3]) == (5, ["5.png", "7.png"])


def test_taps_outlive_their_source_and_never_reach_another_photo_of_the_same_name(plot, begin, tmp_path):
    lesson = begin(some_photos(plot, tmp_path / "monday", [0, 1]))
    lesson.change_taps({"onion": "crop"}, [tap("1.png", name="onion")], [])
    tapped = lesson.album.image(lesson.album.named("1.png"))
    assert names(begin(some_photos(plot, tmp_path / "monday", [2], first=2))) == ["0.png", "1.png", "2.png"]

    shutil.rmtree(tmp_path / "monday")
    for _ in range(2):
        lesson = begin(some_photos(plot, tmp_path / "friday", [3, 4]))
        assert names(lesson) == ["0.png", "1.png", "2.png", "0.png (3)", "1.png (4)"]
    assert lesson.taps.taps == [tap("1.png", name="onion")]
    assert np.array_equal(lesson.album.image(lesson.album.named("1.png")), tapped)


def test_the_same_command_returns_to_its_lesson_and_another_field_gets_its_own(plot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, folder = Source(plot.photos), default_folder(plot.photos)
    with open_lesson(source, folder, None), pytest.raises(InputError, match="another edgeweed command"):
        open_lesson(source, folder, None).__enter__()
    assert default_folder(plot.photos) == folder != default_folder(some_photos(plot, tmp_path / "photos", [0]))


def test_a_tap_on_a_large_photo_counts_in_its_own_pixels(plot, begin, tmp_path):
    (folder := tmp_path / "large").mkdir()
    cv2.imwrite(str(folder / "a.jpg"), cv2.resize(cv2.imread(str(plot.photos / "0.png")), None, fx=8, fy=8))
    lesson = begin(folder)
    assert lesson.views()["a.jpg"].pixel(tap("a.jpg", 2047, 768)) == (639, 240)
    with pytest.raises(InputError, match="which is 2048x1536 pixels"):
        lesson.change_taps({}, [tap("a.jpg", 2048, 0)], [])


@pytest.fixture
def tapped(plot, begin):
    lesson = begin(plot.photos)
    lesson.change_taps({}, parse_taps(plot.taps["taps"]), [])
    return lesson


def labels(lesson, name):
    return lesson.teacher_if_ready().label(lesson.views()[name]).classes


def test_the_teacher_labels_photos_that_have_no_tap(plot, tapped):
    found, true = labels(tapped, "15.png"), plot.masks["15.png"]
    for code in (1, 2):
        assert ((found == code) & (true == code)).sum() > 0.7 * ((found == code) | (true == code)).sum()


@pytest.mark.parametrize("name", ["weed", "soil", "leek"])
def test_a_tap_has_its_way_against_all_the_others(plot, tapped, name):
    y, x = np.argwhere(cv2.erode((plot.masks["15.png"] == 1).view(np.uint8), np.ones((5, 5))))[0]
    tapped.change_taps({"leek": "crop"}, [tap("15.png", x, y, name)], [])
    assert ["soil", *tapped.teacher_if_ready().classes][labels(tapped, "15.png")[y, x]] == name


def test_the_brush_keeps_to_the_leaves(plot, tapped):
    tapped.change_taps({}, [tap("15.png", 128, 96, "weed", radius_px=200)], [])
    found, true = labels(tapped, "15.png"), plot.masks["15.png"]
    assert not (found == 1).any()
    assert (found[true == 1] == 2).mean() > 0.9
    assert (found[true == 0] == 0).mean() > 0.97


def test_the_coach_asks_for_what_is_missing_and_says_when_it_is_enough(plot, begin):
    lesson = begin(plot.photos)
    coach, taps, said = Coach(lesson, improves=False), parse_taps(plot.taps["taps"]), []
    for count in (0, 5, 15, 75, 150):
        lesson.change_taps({}, taps[:count], [])
        said.append(coach.advice())
    for advice, words in zip(
        said, ["Choose crop", "choose weed", "10 more crop", "still help", "train now"], strict=True
    ):
        assert words in advice.words
    assert [(each.can_train, each.is_enough) for each in said[1::2]] == [(False, False), (True, False)]
    assert said[-1].is_enough


def test_next_leads_to_a_plant_on_a_photo_that_is_new(plot, tapped):
    photo, (x, y) = Coach(tapped, improves=False).lead(["10", "11", "12", "13"])
    assert photo.name in ("14.png", "15.png")
    assert plot.masks[photo.name][y, x]
    assert Coach(tapped, improves=False).lead([str(n) for n in (*range(16), 0)])[0].number == 1


def test_a_corrected_photo_is_no_longer_kept_out_and_nor_is_a_species_only_one(tapped):
    assert choose_kept_out(tapped.taps, names(tapped)) == ["0.png", "1.png", "13.png"]
    tapped.change_taps({"dock": "weed"}, [tap("0.png")], [])
    assert choose_kept_out(tapped.taps, names(tapped))[:2] == ["1.png", "2.png"]
    rare = tapped.taps.model_copy(update={"taps": [tap("1.png", name="dock"), *tapped.taps.taps]})
    assert choose_kept_out(rare, names(tapped))[:2] == ["2.png", "3.png"]


def test_a_full_disk_or_a_second_command_loses_no_tap(plot, tapped):
    saved, limits = (tapped.folder / "taps.json").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (64, limits[1]))
    try:
        with pytest.raises(InputError, match="free some space"):
            tapped.change_taps({}, [], tapped.taps.taps[:1])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with (
        pytest.raises(InputError, match="another edgeweed command"),
        open_lesson(Source(plot.photos), tapped.folder, None),
    ):
        pass
    assert (tapped.folder / "taps.json").read_bytes() == saved == tapped.taps.as_bytes()
