"""Rigs that differ from their config, with true masks over the texture of real photos; see docs/self-check.md.

python -m benchmarks.self_check rows [WORD...]   each flaw alone; a word picks the rows that begin so
python -m benchmarks.self_check random           seeded rigs with several flaws each
python -m benchmarks.self_check sound            what the check costs a sound rig, and wheel slip
python -m benchmarks.self_check alarms           a long drive with a sound rig
python -m benchmarks.self_check cost             CPU time for each frame
"""

import argparse
import functools
import json
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2

from edgeweed.odometry.fusion import bounds, fused
from edgeweed.rigs.flawed_rigs import ENCODER, ROWS, WIDE, FlawedRig, random_rig
from edgeweed.rigs.photos import PEANUT_TRAIN, require_shared
from edgeweed.sim.scenario import Scenario
from edgeweed.sim.trial import Trial

SOIL = PEANUT_TRAIN / "images"
_CROPS_A_METRE = 7.5  # a little under what eight lanes pass over
_LEG_M = 250
_ORDINARY = ("tool",)  # that the robot reverses is no alarm
# They add up to a day's work: straight passes, changes of speed, stops, reversing and bends, with a receiver's noise.
_SOUND_LEGS = (
    FlawedRig({"speed_m_s": 3, "from_rest": True}),
    FlawedRig({"speed_m_s": 3, "swing_percent": 40, "speed_noise_m_s": 0.03, "exposure_ms": 2, "drop_percent": 2}),
    FlawedRig({"speed_m_s": 2.5, "stop_every_m": 60, "reverse_m": 2, "accel_m_s2": 1, "speed_noise_m_s": 0.02}),
    FlawedRig({"speed_m_s": 3, "turn_radius_m": 10, "speed_noise_m_s": 0.03}, WIDE),
)
Result = dict[str, Any]


class Results:
    """Kept in a file, one to a line, so that a long measurement can be stopped and taken up again."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._done = dict(map(json.loads, path.read_text().splitlines())) if path and path.exists() else {}

    def of(self, name: str, rig: FlawedRig, metres: float, seed: int = 0, checked: bool = True) -> Result:
        if (key := f"{name}, {metres:g} m, seed {seed}") not in self._done:
            trial = rig.trial(metres, seed, SOIL)
            if not checked:
                _switch_off(trial)
            self._done[key] = _result(trial.drive())
            if self._path:
                with self._path.open("a") as file:
                    print(json.dumps([key, self._done[key]]), file=file)
        return dict(self._done[key])


def _switch_off(trial: Trial) -> None:
    cycle = trial.run.cycle
    cycle.weeder.odometer, cycle.self_check = cycle.speed.source.odometer, None


def _result(trial: Trial) -> Result:
    summary = trial.summary()
    counts = {key: summary[key] for key in ("crops", "crops_hit", "weeds", "weeds_hit", "all_weeds", "all_weeds_hit")}
    said = {subject: words for subject, words in summary["troubles"].items() if subject not in _ORDINARY}
    said |= (
        {each["label"]: str(each["measured"]) for each in summary["self_check"]["corrections"]}
        if summary["self_check"]
        else {}
    )
    return counts | {"said": said, "misses": summary["miss_reasons"]}


def report(name: str, results: Iterable[Result]) -> Counter[str]:
    sums, misses, said = Counter[str](), Counter[str](), dict[str, str]()
    for result in results:
        misses.update(result.pop("misses"))
        said |= result.pop("said")
        sums.update(result)
    print(
        f"{name}: {sums['crops_hit']} of {sums['crops']} crop plants hit; {sums['weeds_hit'] / sums['weeds']:.2%} of "
        f"{sums['weeds']} reachable weeds, {sums['all_weeds_hit'] / sums['all_weeds']:.1%} of all"
    )
    print("    missed:", "; ".join(f"{count} {reason}" for reason, count in misses.most_common(3)))
    print("".join(f"    said {subject}: {words[:100]}\n" for subject, words in said.items()), end="", flush=True)
    return sums + Counter(alarms=len(said))


def rows(results: Results, words: list[str], crops: int) -> bool:
    hit = 0
    for name in [name for word in words or [""] for name in ROWS if name.startswith(word)]:
        metres = round(crops / _CROPS_A_METRE / ROWS[name].cameras)
        hit += report(name, [results.of(name, ROWS[name], metres)])["crops_hit"] * (not name.startswith("mirrored"))
    return not hit


def random_rigs(results: Results, first: int, count: int) -> bool:
    drives = [results.of("random", random_rig(seed), 10, seed) for seed in range(first, first + count)]
    for seed, result in enumerate(drives, first):
        result["said"] = {f"by rig {seed}": f"{result['crops_hit']} crop plants hit"} if result["crops_hit"] else {}
    sums = report(f"{count} random rigs", drives)
    return sums["crops_hit"] <= sums["crops"] / 10_000


def sound(results: Results, metres: float) -> bool:
    def percent(name: str, rig: FlawedRig, checked: bool = True) -> float:
        sums = report(name, [results.of(name, rig, metres, checked=checked)])
        return 100 * sums["weeds_hit"] / sums["weeds"]

    first, wheel = FlawedRig({"speed_m_s": 2}), FlawedRig({"speed_m_s": 2}, odometry=ENCODER)
    slipping = replace(wheel, options=wheel.options | {"slip_percent": 2})
    loss = percent("sound, unchecked", first, checked=False) - percent("sound", first)
    slip_loss = percent("encoder", wheel) - percent("encoder, 2% slip", slipping)
    percent("encoder, 2% slip, unchecked", slipping, checked=False)
    print(f"The check costs {loss:.2f} points, and the slip {slip_loss:.2f}")
    return loss <= 0.5 and slip_loss <= 1


def alarms(results: Results, km: float) -> bool:
    legs = range(round(1000 * km / _LEG_M))
    sums = report(
        f"{km:g} km", (results.of("sound leg", _SOUND_LEGS[leg % len(_SOUND_LEGS)], _LEG_M, leg) for leg in legs)
    )
    return not (sums["alarms"] or sums["crops_hit"])


def cost(width_px: int, height_px: int) -> bool:
    """Whole colour frames at 30 a second, with the 130 control steps that go with them."""
    rig, spent_s = FlawedRig(camera={"width_px": width_px, "height_px": height_px}), Counter[str]()
    trial = Trial(rig.config(), Scenario(metres=6, speed_m_s=2, swing_percent=20, soil=SOIL), None)
    trial.world.thumbnail = trial.world.photograph  # type: ignore[method-assign]

    inside: list[str] = []

    def timed(name: str, method: Callable[..., Any], *arguments: Any) -> Any:
        inside.append(name)
        started_s = time.thread_time()
        result = method(*arguments)
        spent_s.update({inside[0]: (time.thread_time() - started_s) * (len(inside) == 1)})  # type: ignore[dict-item]
        inside.pop()
        return result

    check = trial.run.cycle.self_check
    for name in ("track", "poll", "place", "report", "review"):
        setattr(check, name, functools.partial(timed, name, getattr(check, name)))
    vars(fused)["forecast"] = functools.partial(timed, "forecast", bounds.forecast)
    frames = trial.drive().run.cycle.captures[0].count
    parts = ", ".join(f"{name} {1000 * seconds / frames:.2f}" for name, seconds in spent_s.items())
    print(f"{width_px}x{height_px}: {1000 * spent_s.total() / frames:.2f} ms a frame ({parts})")
    return 1000 * spent_s.total() / frames <= 0.7


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["rows", "random", "sound", "alarms", "cost"])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--crops", type=int, default=1000, help="about this many crop plants for each row")
    parser.add_argument("--rigs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=400)
    parser.add_argument("--km", type=float, default=10)
    parser.add_argument("--keep", type=Path, help="a file of results; drives that it holds are not made again")
    given = parser.parse_args()
    require_shared()
    cv2.setNumThreads(1)
    results = Results(given.keep)
    parts = {
        "rows": lambda: rows(results, given.words, given.crops),
        "random": lambda: random_rigs(results, given.first_seed, given.rigs),
        "sound": lambda: sound(results, round(1.5 * given.crops / _CROPS_A_METRE)),
        "alarms": lambda: alarms(results, given.km),
        "cost": lambda: min([cost(640, 480), cost(1280, 720)]),
    }
    return parts[given.part]()


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
