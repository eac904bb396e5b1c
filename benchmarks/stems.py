"""A point tool on seedlings that the simulator does not draw: its tracks and stems, and what a control step costs.

`--picture FILE` instead draws its stems on real plants, for the eye, since none of them has a measured stem.
"""

import argparse
import itertools
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.report import report
from edgeweed.core.masks.stems import find_stems
from edgeweed.rigs.photos import BEET, PEANUT, require_shared
from edgeweed.rigs.point_drive import PointDrive, scatter
from edgeweed.rigs.seedlings import FORMS

_TILE_PX, _TILES = 140, (8, 10)


def accuracy() -> bool:
    once, misses, plants = 0, [], 0
    print(f"{'form':<12}{'plants':>7}{'once':>8}{'p50 mm':>8}{'p95 mm':>8}{'centroid':>10}{'in bound':>10}")
    for seed, form in enumerate(FORMS, 100):
        drive = PointDrive(scatter(6000, 400, 100, seed, [form], radius_mm=24), jitter_mm=1).go(7, 1000)
        single = [each[0] for each in drive.strikes() if len(each) == 1]
        miss_mm, bound_mm = np.array([(miss_mm, target.error_mm) for target, miss_mm in single]).T
        leaves = drive.ground_of("broadleaf")
        centroids = [(leaves[np.abs(leaves - e.stem) < 1.1 * e.radius_mm] - e.stem).mean() for e in drive.seedlings]
        print(
            f"{form:<12}{len(drive.seedlings):>7}{len(single) / len(drive.seedlings):>8.1%}{np.median(miss_mm):>8.1f}"
            f"{np.percentile(miss_mm, 95):>8.1f}{np.percentile(np.abs(centroids), 95):>10.1f}"
            f"{np.mean(miss_mm <= bound_mm):>10.1%}"
        )
        once, plants = once + len(single), plants + len(drive.seedlings)
        misses += miss_mm.tolist()
    p95_mm = np.percentile(misses, 95)
    met = report("separate plants offered just once", f"{once / plants:.1%} of {plants}", "99%", once >= 0.99 * plants)
    return report("stem error, p95", f"{p95_mm:.1f} mm", "3 mm", p95_mm <= 3) and met


def cost() -> None:
    for spacing_mm, radius_mm in ((200, 18), (50, 14), (22, 6)):
        drive = PointDrive(field := scatter(3000, 400, spacing_mm, 0, ["rosette", "lopsided"], radius_mm))
        times_s, step = list[float](), drive.weeder.step

        def timed(*given, step=step, times_s=times_s):  # type: ignore[no-untyped-def]
            began_s, orders = time.thread_time(), step(*given)
            times_s.append(time.thread_time() - began_s)
            return orders

        drive.weeder.step = timed  # type: ignore[method-assign, assignment]
        drive.go(4, 1000)
        p50, p99 = np.percentile(times_s[80:300], [50, 99]) * 1000
        offered = f"{len(drive.offered)} of {len(field)} offered"
        print(f"{len(field) / 1.2:>5.0f} plants/m2 at 1 m/s: a step takes {p50:.1f} ms, p99 {p99:.1f} ms; {offered}")


def picture(out: Path) -> None:
    """Red is the stem, yellow its bound, and blue the centroid."""
    require_shared()
    beet, peanut = (sorted(folder.glob("masks/*")) for folder in (BEET, PEANUT))
    tiles = [tile for mask in beet[::5] for tile in _tiles(mask, 0)[:1]]
    tiles += itertools.islice((tile for mask in peanut for tile in _tiles(mask, 2)[:2]), _TILES[0] * _TILES[1])
    tiles += [np.zeros_like(tiles[0])] * (_TILES[0] * _TILES[1])
    rows = (np.hstack(tiles[row * _TILES[1] : (row + 1) * _TILES[1]]) for row in range(_TILES[0]))
    cv2.imwrite(str(out), np.vstack(list(rows)))


def _tiles(mask_file: Path, channel: int) -> list[np.ndarray]:
    mask, photo = cv2.imread(str(mask_file)), cv2.imread(str(mask_file.parents[1] / "images" / f"{mask_file.stem}.jpg"))
    assert mask is not None
    assert photo is not None
    _, blobs, stats, _ = cv2.connectedComponentsWithStats((mask[..., channel] > 0).view(np.uint8))
    tiles = []
    for blob, (x, y, width, height, area) in enumerate(stats.tolist()):
        side = max(width, height) + 4
        if blob and area > 120 and side < 220 and min(x, y, mask.shape[1] - x - side, mask.shape[0] - y - side) >= 2:
            window, scale = np.s_[y - 2 : y - 2 + side, x - 2 : x - 2 + side], _TILE_PX / side
            leaf = 255 * (blobs[window] == blob).astype(np.uint8)
            tile = cv2.resize(cv2.convertScaleAbs(photo[window], alpha=100 / photo[window].mean()), (_TILE_PX,) * 2)
            marks = [((stem.x_px, stem.y_px), stem.error_px) for stem in find_stems(leaf)]
            cv2.circle(
                tile, [int((at + 0.5) * scale) for at in np.argwhere(leaf).mean(axis=0)[::-1]], 2, (255, 90, 0), -1
            )
            for point, error_px in marks:
                cv2.circle(tile, centre := [int((at + 0.5) * scale) for at in point], 3, (0, 0, 255), -1)
                cv2.circle(tile, centre, int(error_px * scale), (0, 255, 255))
            tiles.append(tile)
    return tiles


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path)
    if out := parser.parse_args().picture:
        picture(out)
    else:
        cost()
        sys.exit(not accuracy())
