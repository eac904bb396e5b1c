"""The ground photo from straight above, under the robot's own grid and lanes, to compare with a tape."""

import io

import cv2
import numpy as np
from matplotlib.figure import Figure

from edgeweed.calibrate.board import COLUMNS, ROWS
from edgeweed.calibrate.lens import picture_grid
from edgeweed.calibrate.plane import Placing, Plane
from edgeweed.config.tool import ToolSettings

_SIDE_PX = 1200
_LANE, _BOARD = "#00a0ff", "#ff3000"


def check_picture(photo: np.ndarray, plane: Plane, placing: Placing, square_mm: float, tool: ToolSettings) -> bytes:
    """As a PNG file."""
    calibration = plane.calibration
    in_view_mm = plane.robot_from_pixels(picture_grid((calibration.width_px, calibration.height_px)))
    near_mm, right_mm = np.nanmin(in_view_mm, axis=0)
    far_mm, left_mm = np.nanmax(in_view_mm, axis=0)
    step_mm = max(far_mm - near_mm, left_mm - right_mm) / _SIDE_PX
    aheads_mm, lefts_mm = np.arange(far_mm, near_mm, -step_mm), np.arange(left_mm, right_mm, -step_mm)
    points_mm = np.stack(np.meshgrid(aheads_mm, lefts_mm, indexing="ij"), axis=-1) - plane.centre_mm
    sources = np.nan_to_num(calibration.pixels_from_ground(points_mm), nan=-9).clip(-9, 2**14).astype(np.float32)
    above = cv2.remap(photo, sources[..., 0], sources[..., 1], cv2.INTER_LINEAR, borderValue=(255, 255, 255))

    figure = Figure((12, 9), layout="constrained")
    axes = figure.subplots()
    edges_mm = (
        np.array([lefts_mm[0], lefts_mm[-1], aheads_mm[-1], aheads_mm[0]]) + np.array([1, -1, -1, 1]) * step_mm / 2
    )
    axes.imshow(above[..., ::-1], extent=tuple(edges_mm))
    axes.autoscale(False)
    axes.grid(color="gold", linewidth=0.5)
    for lane in range(tool.lanes + 1):
        edge_mm = tool.width_mm / 2 - lane * tool.lane_width_mm
        axes.axvline(edge_mm, color=_LANE, linewidth=1, linestyle="--")
        if lane < tool.lanes and right_mm < (middle_mm := edge_mm - tool.lane_width_mm / 2) < left_mm:
            axes.text(middle_mm, near_mm, f"lane\n{lane}", ha="center", va="bottom", color=_LANE, backgroundcolor="w")
    outline_mm = np.array([[-1, 1, 1, -1, -1], [0, 0, 1, 1, 0]]) * [[COLUMNS / 2], [ROWS]] * square_mm
    axes.plot(placing.left_mm + outline_mm[0], placing.ahead_mm + outline_mm[1], color=_BOARD, linewidth=1)
    axes.plot(placing.left_mm, placing.ahead_mm, "+", color=_BOARD, markersize=18)
    axes.xaxis.set_major_formatter(lambda mm, _: side_text(mm))
    axes.set(xlabel="mm from the tool's middle, facing forward", ylabel="mm ahead of the tool")
    axes.set_title(
        f"Forward is up. Residual {calibration.residual_mm:.2f} mm. The red line is where you said the board lay.\n"
        "Its squares should be square, and a tape on the ground should agree with the grid."
    )
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=110, bbox_inches="tight")
    return file.getvalue()


def side_text(left_mm: float) -> str:
    return f"{abs(left_mm):.0f} {'left' if left_mm > 0 else 'right'}" if round(left_mm) else "0"
