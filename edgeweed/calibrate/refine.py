"""Place each corner by matching the print around it, markers and all.

OpenCV's cornerSubPix sees only the few pixels between the markers, and on small or soft squares they pull it aside.
"""

import contextlib

import cv2
import numpy as np

from edgeweed.calibrate.board import COLUMNS, DOTS, print_image

_SIDE = DOTS // 2  # of a square, in a patch's pixels
_HALF = _SIDE * 7 // 10
_NEIGHBOURS = 12
_MIN_LIKENESS = 0.8
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-4)
_TO_PATCH = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def refine(grey: np.ndarray, ids: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of the corners that look like the print, more exactly."""
    on_print = (np.stack(np.divmod(ids, COLUMNS - 1)[::-1], axis=1) + 1) * _SIDE
    square_px = np.sqrt(np.var(pixels, axis=0).sum() / np.var(on_print, axis=0).sum()) * _SIDE
    blur_px = max(0.5, 0.5 * square_px / _SIDE)  # so that a large square is not undersampled
    image = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), blur_px)
    ink = cv2.resize(print_image().astype(np.float32), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    ink = cv2.GaussianBlur(ink, (0, 0), np.hypot(blur_px, 0.8) * _SIDE / square_px)
    found, middle = {}, np.full(2, _HALF - 0.5)
    for corner, (x, y) in zip(ids.tolist(), on_print, strict=True):
        near = np.argsort(np.linalg.norm(on_print - (x, y), axis=1), kind="stable")[:_NEIGHBOURS]
        photo_from_patch = cv2.findHomography(on_print[near] - (x, y) + middle, pixels[near])[0]
        if photo_from_patch is None:
            continue
        patch = cv2.warpPerspective(image, photo_from_patch, (2 * _HALF, 2 * _HALF), flags=_TO_PATCH, borderValue=-1e6)
        template, shift = ink[y - _HALF : y + _HALF, x - _HALF : x + _HALF], np.eye(2, 3, dtype=np.float32)
        inside = cv2.erode((patch >= 0).view(np.uint8), np.ones((5, 5), np.uint8), borderValue=0)
        with contextlib.suppress(cv2.error):  # which says that they do not match
            likeness, shift = cv2.findTransformECC(  # type: ignore[assignment]
                template, patch.clip(0), shift, cv2.MOTION_TRANSLATION, _STOP, inside, 1
            )
            if likeness > _MIN_LIKENESS:
                column, row, scale = photo_from_patch @ [*(middle + shift[:, 2]), 1]
                found[corner] = column / scale, row / scale
    return np.array(list(found), int), np.array(list(found.values())).reshape(-1, 2)
