"""The photos that went worst: their labels, the result, and heat maps of the scores behind it."""

import cv2
import numpy as np
from matplotlib.figure import Figure

from edgeweed.core.vision.plants import Role
from edgeweed.evaluation.study import Study
from edgeweed.evaluation.tables import printable
from edgeweed.perception.findings import Instances
from edgeweed.perception.overlay import CROP, WEED, tint
from edgeweed.perception.perceiver import Survey

_PANEL_PX = 440
_TINT = 0.65
_FULL_EXG = 0.5  # a healthy leaf


def draw_worst(study: Study) -> Figure | None:
    if not study.worst:
        return None
    examiner, rows = study.examiner, []
    for outcome, wrong in study.worst:
        sample, image = outcome.sample, outcome.sample.image()
        survey = examiner.see.survey(image)
        plants = survey.plants(examiner.conf)
        weed, crop, _ = examiner.truth(sample, *sample.plants())
        panels = {
            f"{printable(sample.photo.name)[:40]}: labels": tint(image, weed, crop, _TINT),
            f"result: {wrong} wrong cells": tint(image, plants.weed_mask, plants.crop_mask, _TINT),
            **_heat_maps(image, survey, examiner.see.settings.mode),
        }
        scale = _PANEL_PX / max(sample.size)
        size = max(1, round(sample.size[0] * scale)), max(1, round(sample.size[1] * scale))
        rows.append({title: cv2.resize(panel, size, interpolation=cv2.INTER_AREA) for title, panel in panels.items()})
    tallest = max(len(panel) for row in rows for panel in row.values())
    figure = Figure((len(rows[0]) * _PANEL_PX / 100 + 1, len(rows) * (tallest + 35) / 100 + 0.5), layout="constrained")
    grid, heat = figure.subplots(len(rows), len(rows[0]), squeeze=False), None
    for line, panels in zip(grid, rows, strict=True):
        for axes, (title, panel) in zip(line, panels.items(), strict=True):
            if panel.ndim == 3:
                axes.imshow(panel[..., ::-1])
            else:
                heat = axes.imshow(panel, cmap="inferno", vmin=0, vmax=1)
            axes.set_title(title, fontsize=10)
            axes.set_axis_off()
    if heat:
        figure.colorbar(heat, ax=grid, shrink=1 / len(rows), fraction=0.015, pad=0.01, anchor=(0, 1))
    keys = [grid[0, 0].fill([], [], color=np.divide(colour[::-1], 255))[0] for colour in (WEED, CROP)]
    figure.legend(keys, ["weed", "crop"], loc="outside upper left", ncols=2)
    return figure


def _heat_maps(image: np.ndarray, survey: Survey, mode: str) -> dict[str, np.ndarray]:
    """A semantic network hands back classes only, so it has none."""
    maps = {}
    if mode != "model":
        from edgeweed.perception.colour import LEVELS_PER_EXG, exg_levels

        maps[f"excess green, as a share of {_FULL_EXG}"] = exg_levels(image) / np.float32(LEVELS_PER_EXG * _FULL_EXG)
    if isinstance(survey.findings, Instances):
        roles: tuple[Role, ...] = ("weed", "crop") if mode == "model" else ("crop",)
        maps |= {f"{role} score": best_scores(survey.findings, role) for role in roles}
    return maps


def best_scores(findings: Instances, role: Role) -> np.ndarray:
    """For each pixel, the score of the best detection of this role that covers it."""
    size = findings.letterbox.frame_width, findings.letterbox.frame_height
    heat = np.zeros(size[::-1], np.float32)
    findings = findings.pick(np.flatnonzero([found.role == role for found in findings.detections()])[::-1])
    if findings.prototypes is None:
        for (x1, y1, x2, y2), score in zip(
            findings.boxes.corners.round().astype(int), findings.boxes.scores, strict=True
        ):
            heat[y1:y2, x1:x2] = score
    else:
        for mask, score in zip(findings.masks(), findings.boxes.scores, strict=True):
            heat[mask.window][mask.pixels] = score
    return heat
