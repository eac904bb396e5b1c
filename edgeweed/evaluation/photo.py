"""One photo's result beside its labels, kept small enough to hold for a whole data set."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edgeweed.core.errors import ModelOutputError
from edgeweed.core.masks.patch import Patch
from edgeweed.core.prefetch import prefetch
from edgeweed.datasets.dataset import IGNORED, SOIL, Dataset, Plant, Sample
from edgeweed.evaluation.classes import by_role, data_roles, match_classes
from edgeweed.evaluation.objects import Pairing, as_boxes, as_masks, pair
from edgeweed.evaluation.pixels import pixel_confusion
from edgeweed.evaluation.spraying import Cells, cover, judge
from edgeweed.perception.findings import ClassMap, Instances
from edgeweed.perception.perceiver import Perceiver, Survey
from edgeweed.perception.rasters import paint_boxes

COCO_DETECTIONS = 100  # of one class in one photo


@dataclass(frozen=True, eq=False)
class Outcome:
    sample: Sample
    labelled: np.ndarray  # the share of each cell that weed, crop and either cover
    cells: dict[float, Cells]  # by confidence threshold
    boxes: Pairing | None
    masks: Pairing | None
    pixels: np.ndarray | None  # the confusion of its class maps


class Examiner:
    def __init__(self, see: Perceiver, dataset: Dataset, conf: float, thresholds: Sequence[float] = ()) -> None:
        self.see, self.conf = see, conf
        self._thresholds = sorted({conf, *thresholds})
        roles = data_roles(see, dataset)
        self.objects = match_classes(see, dataset, roles)
        self.pixels = self.objects if see.settings.mode == "model" else by_role(see, dataset, roles)
        self._having = {role: np.zeros(256, bool) for role in ("weed", "crop", "other")}
        self._having["other"][IGNORED] = True
        for code, name in enumerate(dataset.classes, 1):
            if roles.get(name) in self._having:
                self._having[roles[name]][code] = True
        self._kinds = np.argmax([np.zeros(256, bool), *self._having.values()], axis=0).astype(np.uint8)  # 0 for none

    def examine_all(self, samples: Iterable[Sample]) -> list[Outcome]:
        """Several at a time. They take turns at the model, and each is read and scored on a thread of its own."""
        return [outcome.result() for _, outcome in prefetch(self.examine, samples)]

    def examine(self, sample: Sample) -> Outcome:
        try:
            survey = self.see.survey(sample.image())
        except ModelOutputError as error:
            raise ModelOutputError(f"{sample.photo}: {error}") from None
        plants, class_map = sample.plants() if isinstance(survey.findings, Instances) else sample.areas()
        weed, crop, ignored = self.truth(sample, plants, class_map)
        boxes = masks = pixels = None
        if isinstance(survey.findings, Instances) and self.objects.names:
            boxes, masks = self._pair(survey.findings, plants, sample.size, class_map is not None)
        if class_map is not None and (predicted := self._class_map(survey, sample.size)) is not None:
            pixels = pixel_confusion(cv2.LUT(class_map, self.pixels.from_data), predicted, len(self.pixels.names))
        cells = self._cells(survey, ignored if ignored.any() else None)
        return Outcome(sample, cover(weed, crop), cells, boxes, masks, pixels)

    def truth(self, sample: Sample, plants: list[Plant], class_map: np.ndarray | None) -> list[np.ndarray]:
        """Where the labels have weed, crop, and what is ignored. Boxes stand in where there are no masks."""
        if class_map is not None:
            kinds = cv2.LUT(class_map, self._kinds)
            return [kinds == kind for kind in range(1, len(self._having) + 1)]
        corners = np.array([plant.box for plant in plants]).reshape(-1, 4)
        codes = np.array([plant.code for plant in plants], int)
        weed, crop, ignored = (
            paint_boxes(corners[having[codes]], sample.size, sample.size[::-1]) for having in self._having.values()
        )
        return [weed, crop, ignored & ~(weed | crop)]

    def _cells(self, survey: Survey, ignored: np.ndarray | None) -> dict[float, Cells]:
        scores = survey.findings.boxes.scores if isinstance(survey.findings, Instances) else np.zeros(0)
        counts = {conf: int((scores > conf).sum()) for conf in self._thresholds}
        distinct = {count: conf for conf, count in counts.items()}
        judged = {count: judge(survey.plants(conf), ignored) for count, conf in distinct.items()}
        return {conf: judged[count] for conf, count in counts.items()}

    def _pair(
        self, findings: Instances, plants: list[Plant], size: tuple[int, int], has_masks: bool
    ) -> tuple[Pairing, Pairing | None]:
        truth: list[tuple[int, bool, Plant]] = []
        for plant in plants:
            if (code := int(self.objects.from_data[plant.code])) == IGNORED:
                truth += [(index, True, plant) for index in range(len(self.objects.names))]
            elif code != SOIL:
                truth.append((code - 1, plant.crowd, plant))
        labelled, crowd = np.array([row[0] for row in truth], int), np.array([row[1] for row in truth], bool)
        outlines = [plant.mask or Patch(0, 0, np.zeros((0, 0), bool)) for *_, plant in truth]
        areas_px = np.array([mask.area_px for mask in outlines]) if has_masks else None

        classes = self.objects.from_model[findings.boxes.classes].astype(int) - 1
        kept = np.zeros(len(classes), bool)
        for index, labels in enumerate(np.bincount(labelled[~crowd], minlength=len(self.objects.names))):
            kept[np.flatnonzero(classes == index)[: COCO_DETECTIONS if labels <= COCO_DETECTIONS else 2 * labels]] = (
                True
            )
        findings, classes = findings.pick(kept), classes[kept]

        true_boxes = as_boxes(labelled, np.array([plant.box for *_, plant in truth]), areas_px)
        boxes = pair(true_boxes, crowd, as_boxes(classes, findings.boxes.corners), findings.boxes.scores)
        if not has_masks or findings.prototypes is None:
            return boxes, None
        found = as_masks(classes, list(findings.masks()), size)
        return boxes, pair(as_masks(labelled, outlines, size), crowd, found, findings.boxes.scores)

    def _class_map(self, survey: Survey, size: tuple[int, int]) -> np.ndarray | None:
        findings, codes = survey.findings, self.pixels.from_model
        predicted = np.zeros(size[::-1], np.uint8)
        if self.see.settings.mode != "model":
            plants = survey.plants(self.conf)
            predicted[plants.crop_mask], predicted[plants.weed_mask] = codes
        elif isinstance(findings, ClassMap):
            predicted = cv2.resize(codes[findings.indices], size, interpolation=cv2.INTER_NEAREST)
        elif findings and findings.prototypes is not None:
            findings = findings.above(self.conf)
            for index, mask in reversed(list(zip(findings.boxes.classes, findings.masks(), strict=True))):
                predicted[mask.window][mask.pixels] = codes[index]
        else:
            return None
        return predicted
