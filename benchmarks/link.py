"""The edgeweed protocol on a bad link and a drifting clock, in virtual time. Exits with 1 if a target is missed.

`python -m benchmarks.link [noise] [loss] [drift] [uno]` runs the bridge's own logic against the real firmware.
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.report import report
from edgeweed.rigs.bad_links import drifting, lossy, noisy, under_load
from edgeweed.rigs.firmware import CoreFirmware, SimulatedUno, build


def measure_noise(folder: Path) -> list[bool]:
    with closing(CoreFirmware(build(folder, "host_core"))) as core:
        pulses, unsent, recovered, faults = noisy(core, 1_000_000)
    return [
        report("1,000,000 frames, 11% spoilt: fired but not sent", f"{unsent} of {pulses}", "0", unsent == 0),
        report(f"on time once the noise ends ({len(faults)} faults)", f"{recovered:.2%}", "100%", recovered == 1),
    ]


def measure_loss(folder: Path) -> list[bool]:
    with closing(CoreFirmware(build(folder, "host_core"))) as core:
        pulses, share = lossy(core, 420)
    return [report(f"1% of frames lost: on time, of {pulses}", f"{share:.3%}", "99.9%", share >= 0.999)]


def measure_drift(folder: Path) -> list[bool]:
    results = []
    for drift_ppm in (5000, -5000):
        errors_ms = []
        for seed in range(10):  # many short runs, since the fit is at its worst when it has just settled
            with closing(CoreFirmware(build(folder, "host_core"))) as core:
                errors_ms.extend(drifting(core, drift_ppm, 12, seed) * 1000)
        p99_ms, name = np.percentile(errors_ms, 99), f"{drift_ppm:+} ppm, 0 to 5 ms jitter: edge error, p99 (max)"
        results.append(report(name, f"{p99_ms:.2f} ({max(errors_ms):.2f}) ms", "1 ms", p99_ms <= 1))
    return results


def measure_uno(folder: Path) -> list[bool]:
    results = []
    for together, name in ((False, "Uno, lanes apart"), (True, "Uno, lanes together")):
        simulator, image = (build(folder, target, "ACTIVE_LOW=0") for target in ("simulated_uno", "edgeweed_board.elf"))
        with closing(SimulatedUno(simulator, image)) as uno:
            planned, pulses, errors_s = under_load(uno, 20, together)
        worst_ms, p99_ms = np.abs(errors_s).max() * 1000, np.percentile(np.abs(errors_s), 99) * 1000
        figure = f"{worst_ms:.3f} ({p99_ms:.3f}) ms"
        results.append(report(f"{name}: pulses fired", f"{pulses} of {planned}", "all", pulses == planned))
        results.append(report(f"{name}: edge error, max (p99)", figure, "0.25 ms", worst_ms <= 0.25))
    return results


if __name__ == "__main__":
    parts = {"noise": measure_noise, "loss": measure_loss, "drift": measure_drift, "uno": measure_uno}
    with tempfile.TemporaryDirectory() as scratch:
        all_met = [met for name in sys.argv[1:] or parts for met in parts[name](Path(scratch))]
    sys.exit(0 if all(all_met) else 1)
