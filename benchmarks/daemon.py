"""The daemon's latency, memory and CPU: alone, and with the recorder and three viewers. Exits with 1 on a miss.

`starter` runs on decoded 1280x720 frames at 60 fps, with a view 480 mm long, at 2 m/s, and drives a simulated board.
Usage: python -m benchmarks.daemon [ROUNDS]
"""

import contextlib
import http.client
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.report import report

FPS, SPEED_M_S, VIEW_WIDTH_MM, SECONDS = 60, 2.0, 480 * 1280 / 720, 15
ROOT = Path(__file__).resolve().parents[1]


def tables(port: str, folder: Path | None) -> dict:
    services = {"web": {"port": 0}, "record": {"folder": str(folder)}} if folder else {}
    return services | {
        "camera": {"view_width_mm": VIEW_WIDTH_MM, "ahead_mm": 700},
        "perception": {"mode": "model", "model": "starter"},
        "odometry": {"source": "fixed", "speed_m_s": SPEED_M_S},
        "tool": {"lanes": 10},
        "board": {"kind": "edgeweed", "port": port},
        "safety": {"bench_test": True},
    }


def usage(pid: int) -> dict[str, float]:
    """Of a process and its children. Resident memory includes the libraries' code, which the system may page out."""
    pids = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    stats = [Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split() for each in pids]
    status = "".join(Path(f"/proc/{each}/status").read_text() for each in pids)
    mb, data_mb = (sum(map(int, re.findall(rf"{key}:\s+(\d+)", status))) * 1024 / 1e6 for key in ("VmRSS", "RssAnon"))
    cpu_s = sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")
    return {"cpu_s": cpu_s, "mb": mb, "data_mb": data_mb}


def robot(changes: dict, strip_file: str) -> None:
    """As `edgeweed run`, in a process of its own, but with frames that are already decoded."""
    import logging

    from benchmarks.strips import moving_frames
    from edgeweed.cameras.playback import Playback
    from edgeweed.cli.daemon import running
    from edgeweed.control.records import StageTimings
    from edgeweed.perception.perceiver import make_perceiver
    from edgeweed.runtime.pipeline import Pipeline
    from edgeweed.runtime.watchers.run_log import RunLog
    from edgeweed.runtime.watchers.watch import summarise, watch
    from edgeweed.sim.robot import robot_config

    logging.basicConfig(level=logging.INFO, format="%(message)s")
    config, decided_ms = robot_config(**changes), []
    camera = Playback("photos", moving_frames(np.load(strip_file), FPS, SPEED_M_S, VIEW_WIDTH_MM))
    pipeline = Pipeline(config, [camera], make_perceiver(config.perception))
    pipeline.arm_at_start()
    with running(pipeline):
        note = pipeline.weeder.journal

        def note_and_time(entry: object) -> None:
            note(entry)
            if isinstance(entry, StageTimings):
                decided_ms.append(1000 * entry.stages_s["decided"])

        watch(pipeline, 4, run_log := RunLog())
        pipeline.weeder.journal, before = note_and_time, usage(os.getpid())
        watch(pipeline, 4 + SECONDS, run_log)
        used = usage(os.getpid())
        troubles = [ask() for ask in pipeline.cycle.other_troubles.values()]
    result = {"decided_ms": decided_ms, "cores": (used["cpu_s"] - before["cpu_s"]) / SECONDS, "troubles": troubles}
    print(json.dumps(result | summarise(pipeline.cycle.status) | used))


@contextlib.contextmanager
def viewers(port: int) -> Iterator[list[int]]:
    """Two ask as the page does. The third asks for pictures without end, and reads none."""
    stop, pictures = threading.Event(), []

    def ask_often(path: str, period_s: float) -> None:
        with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as line:
            due_s = time.monotonic()
            while not stop.wait((due_s := max(due_s + period_s, time.monotonic())) - time.monotonic()):
                line.request("GET", path)
                if line.getresponse().read().startswith(b"\xff\xd8"):
                    pictures.append(1)

    asks = [("/api/status", 0.2), ("/api/preview/1.jpg", 0.1)] * 2
    threads = [threading.Thread(target=ask_often, args=ask) for ask in asks]
    with socket.create_connection(("127.0.0.1", port)) as stalled:
        stalled.sendall(b"GET /api/preview/1.jpg HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500)
        for thread in threads:
            thread.start()
        yield pictures
    stop.set()
    for thread in threads:
        thread.join()


def one_run(strip_file: Path, folder: Path | None) -> dict:
    from edgeweed.sim.boards import make_board
    from edgeweed.sim.rig import LiveBoard, Pty
    from edgeweed.sim.robot import robot_config

    with contextlib.ExitStack() as stack:
        changes = tables((pty := stack.enter_context(contextlib.closing(Pty()))).path, folder)
        stack.enter_context(LiveBoard(make_board(robot_config(**changes).board.link(10)), pty))
        command = [sys.executable, "-m", "benchmarks.daemon", "--robot", json.dumps(changes), strip_file]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=ROOT)
        pictures = []
        if folder:
            address = next(line for line in process.stderr if line.startswith("dashboard: "))
            pictures = stack.enter_context(viewers(int(address.strip("/\n").rpartition(":")[2])))
        output, log = process.communicate()
    if process.returncode:
        raise RuntimeError(log)
    return json.loads(output) | {"pictures": len(pictures)}


def main(folder: Path, rounds: int) -> bool:
    from benchmarks.strips import photo_strip

    np.save(strip_file := folder / "strip.npy", photo_strip(3))
    sides: dict[str, list[dict]] = {"alone": [], "watched": []}
    for _ in range(rounds):  # by turns, so that a busy moment falls on both
        for name, runs in sides.items():
            runs.append(one_run(strip_file, folder if name == "watched" else None))
    met, p99_ms = [], {}
    for name, runs in sides.items():
        p50_ms, p99_ms[name] = np.percentile([ms for run in runs for ms in run["decided_ms"]], [50, 99])
        mb, cores = (max(run[key] for run in runs) for key in ("mb", "cores"))
        total = {key: sum(run[key] for run in runs) for key in ("frames", "pulses", "pulses_dropped", "pictures")}
        print(f"{name}: {total}; p50 {p50_ms:.2f} ms, p99 {p99_ms[name]:.2f} ms, {mb:.0f} MB, {cores:.2f} cores")
        print(
            f"  of that memory, {max(run['data_mb'] for run in runs):.0f} MB are data, and the rest is libraries' code"
        )
        well = all(run["armed"] and not any(run["troubles"]) for run in runs) and total["pulses"] > 0
        met.append(
            report(f"{name}: late pulses", f"{total['pulses_dropped']}", "0", well and not total["pulses_dropped"])
        )
        if name == "alone":
            figure, most_ms = f"{p99_ms[name]:.2f} ms", min(5, 3 * p50_ms)
            met.append(report("arrival to cells decided, p99", figure, f"{most_ms:.1f} ms", p99_ms[name] <= most_ms))
            met.append(report("memory, with the bridge", f"{mb:.0f} MB", "300 MB", mb <= 300))
            met.append(report("CPU, with the bridge", f"{cores:.2f} cores", "1", cores <= 1))
    rise_ms, most_ms = p99_ms["watched"] - p99_ms["alone"], max(1, 0.2 * p99_ms["alone"])
    return report("rise in p99 when watched", f"{rise_ms:.2f} ms", f"{most_ms:.1f} ms", rise_ms <= most_ms) and all(met)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--robot"]:
        robot(json.loads(sys.argv[2]), sys.argv[3])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(0 if main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 3) else 1)
