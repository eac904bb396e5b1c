"""The whole of `edgeweed eval`: the scores, by subset too, a threshold to use, and the photos that went worst."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from edgeweed.evaluation.cells import MIN_COVERAGE
from edgeweed.evaluation.photo import Examiner, Outcome
from edgeweed.evaluation.precision import count
from edgeweed.evaluation.score import Report, cells_at, summarise

THRESHOLDS = tuple(step / 20 for step in range(1, 20))
MOST_CROP_HIT = 0.01
WORST_PHOTOS = 6


@dataclass(frozen=True)
class ThresholdResult:
    """The result at one confidence threshold."""

    conf: float
    weed_f1: float | None
    weed_hit: float | None
    crop_hit: float | None
    box_f1: float | None  # the mean over the labelled classes


@dataclass(frozen=True)
class Advice:
    trial: ThresholdResult
    reason: str


@dataclass(frozen=True, eq=False)
class Study:
    examiner: Examiner
    outcomes: Sequence[Outcome]
    report: Report
    subsets: dict[str, Report]  # empty unless there are several
    trials: tuple[ThresholdResult, ...]  # empty where no threshold applies
    advice: Advice | None
    worst: tuple[tuple[Outcome, int], ...]  # with the number of wrong cells in each


def make_study(outcomes: Sequence[Outcome], examiner: Examiner) -> Study:
    report, groups = summarise(outcomes, examiner), defaultdict(list)
    for outcome in outcomes:
        groups[outcome.sample.subset or "."].append(outcome)
    subsets = {name: summarise(group, examiner) for name, group in groups.items()} if len(groups) > 1 else {}
    trials = tuple(_trial(outcomes, examiner, conf) for conf in THRESHOLDS) if report.boxes else ()
    wrong = sorted(((outcome, _wrong_cells(outcome, examiner)) for outcome in outcomes), key=lambda pair: -pair[1])
    worst = tuple(pair for pair in wrong[:WORST_PHOTOS] if pair[1])
    return Study(examiner, outcomes, report, subsets, trials, recommend(trials), worst)


def recommend(trials: Sequence[ThresholdResult]) -> Advice | None:
    """Crop comes first. Of thresholds that do equally well, the middle one leaves most room."""

    def best(among: Sequence[ThresholdResult], merits: Sequence[float | None], reason: str) -> Advice:
        top = max(merit or 0 for merit in merits)
        tied = [trial for trial, merit in zip(among, merits, strict=True) if (merit or 0) == top]
        return Advice(tied[len(tied) // 2], reason)

    if useful := [trial for trial in trials if trial.weed_f1]:
        limit = f"{MOST_CROP_HIT:.0%} of the crop"
        if useful[0].crop_hit is None:
            return best(useful, [trial.weed_f1 for trial in useful], "the best weed cell F1; no crop is labelled")
        if safe := [trial for trial in useful if (trial.crop_hit or 0) <= MOST_CROP_HIT]:
            return best(safe, [trial.weed_f1 for trial in safe], f"the best weed cell F1 that hits at most {limit}")
        merits = [1 - (trial.crop_hit or 0) for trial in useful]
        return best(useful, merits, f"the least crop hit; every threshold that finds weed hits over {limit}")
    if any(trial.box_f1 for trial in trials):
        return best(trials, [trial.box_f1 for trial in trials], "the best F1 of the boxes; no weed cell was found")
    return None


def _trial(outcomes: Sequence[Outcome], examiner: Examiner, conf: float) -> ThresholdResult:
    cells, photos = cells_at(outcomes, conf), [outcome.boxes for outcome in outcomes if outcome.boxes]
    labels, right, wrong = count(photos, len(examiner.objects.names), conf)
    f1 = 2 * right[labels > 0] / (labels + right + wrong)[labels > 0]
    return ThresholdResult(conf, cells.weed_f1, cells.weed_hit, cells.crop_hit, float(f1.mean()) if f1.size else None)


def _wrong_cells(outcome: Outcome, examiner: Examiner) -> int:
    """Weed marked wrongly, and crop missed or sprayed. `green` is asked only for vegetation."""
    cells, true = outcome.cells[examiner.conf], outcome.labelled >= MIN_COVERAGE
    weed, _, vegetation = cells.marked != true
    crop = true[1] & (cells.sprayed | ~cells.marked[1])
    if examiner.see.settings.mode == "green":
        return int(vegetation.sum())
    seeks_weed = examiner.see.settings.mode == "indirect" or "weed" in examiner.see.roles
    return int((weed | crop if seeks_weed else crop).sum())
