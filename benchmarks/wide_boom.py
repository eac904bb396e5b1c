"""How many 1920x1080 MJPEG cameras at 30 fps, with eight lanes each, one core serves at 2 m/s with no ground unseen.

The cameras and a GNSS receiver are another process, on the other cores. The bridge runs, with no board.
Usage: python -m benchmarks.wide_boom [MODEL [SECONDS]]
"""

import itertools
import multiprocessing
import os
import socket
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from multiprocessing.connection import Connection

import edgeweed
from benchmarks.jpeg_drive import WIDTH_PX, camera_jpegs
from benchmarks.report import report
from edgeweed.cameras.sources import make_camera
from edgeweed.config.robot import Config
from edgeweed.control.safety import State
from edgeweed.core.clock import now_s, sleep_until
from edgeweed.core.settings import validate
from edgeweed.rigs.outside import mjpeg_server
from edgeweed.rigs.photos import require_shared
from edgeweed.runtime.pipeline import Pipeline
from edgeweed.runtime.watchers.watch import summarise, watch
from edgeweed.sim.receiver import nmea_sentence

CAMERAS, FPS, SPEED_M_S = 6, 30, 2.0
LANES_EACH, LANE_MM, VIEW_WIDTH_MM = 8, 80, 700
PX_A_MM = WIDTH_PX / VIEW_WIDTH_MM
SETTLE_S = 3  # the ground between tool and cameras at the start is never seen
RECEIVER_HZ, KNOTS_A_M_S = 10, 3600 / 1852


def boom(model: str, sources: Sequence[str], view_width_mm: float, receiver_port: int = 10110) -> Config:
    camera, middle = {"view_width_mm": view_width_mm, "ahead_mm": 900, "latency_ms": 0}, (len(sources) - 1) / 2
    places = [{"source": url, "left_mm": (middle - at) * LANES_EACH * LANE_MM} for at, url in enumerate(sources)]
    tables = {
        "camera": [camera | place for place in places],
        "perception": {"mode": "model", "model": model},
        "odometry": {"source": "nmea", "port": f"udp://127.0.0.1:{receiver_port}"},
        "tool": {"lanes": LANES_EACH * len(sources), "lane_width_mm": LANE_MM, "open_ms": 20, "close_ms": 10},
        "board": {"kind": "none"},
    }
    return validate(Config, tables)


def stream(jpegs: list[bytes]) -> Iterator[bytes]:
    """Every camera counts its frames from the same moment, so that neighbours show the same ground."""
    for number in itertools.count(int(now_s() * FPS) + 1):
        sleep_until(number / FPS)
        yield jpegs[number % len(jpegs)]


def be_the_devices(daemon: Connection, cameras: int, receiver_port: int) -> None:
    step_px, spacing_px = round(1000 * SPEED_M_S / FPS * PX_A_MM), round(LANES_EACH * LANE_MM * PX_A_MM)
    loops = camera_jpegs(FPS, step_px, cameras, spacing_px)
    with ExitStack() as stack, socket.socket(type=socket.SOCK_DGRAM) as receiver:
        daemon.send([stack.enter_context(mjpeg_server(lambda loop=loop: stream(loop))) for loop in loops])
        sentence = nmea_sentence(f"GPVTG,0.0,T,,M,{SPEED_M_S * KNOTS_A_M_S:.3f},N,{SPEED_M_S * 3.6:.3f},K,A")
        while not daemon.poll(1 / RECEIVER_HZ):
            receiver.sendto(sentence, ("127.0.0.1", receiver_port))


def free_port() -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def drive(config: Config, model: str, seconds: float) -> bool:
    pipeline = Pipeline(config, [make_camera(camera) for camera in config.camera], edgeweed.load(model))
    pipeline.arm_at_start()
    with pipeline:
        cycle = pipeline.cycle
        watch(pipeline, 60, keep_going=lambda: cycle.status.state != State.ARMED)
        time.sleep(SETTLE_S)
        before_m2, started_s, started_cpu_s = cycle.status.ground_m2, now_s(), time.process_time()
        watch(pipeline, cycle.status.seconds + seconds)
        cores = (time.process_time() - started_cpu_s) / (now_s() - started_s)
        status = cycle.status
    summary = summarise(status)
    ground_m2 = {outcome: m2 - before_m2.get(outcome, 0.0) for outcome, m2 in status.ground_m2.items()}
    for number, camera in enumerate(summary["cameras"], 1):
        print(
            f"camera {number}: {camera['frames']} frames, {camera['frames_in_bands']} in bands, "
            f"{camera['frames_dropped']} dropped, exposure to orders p99 {camera['latency_ms']['p99']:.1f} ms"
        )
    print("p50, ms:", ", ".join(f"{stage} {ms['p50']:.2f}" for stage, ms in summary["latency_ms"].items()))
    print("ground, m2:", ", ".join(f"{outcome} {m2:.2f}" for outcome, m2 in ground_m2.items() if m2))
    print(f"{cores:.2f} cores on {summary['backend']}; {summary['pulses']} pulses; fault: {summary['fault']}")
    unseen_m2 = sum(m2 for outcome, m2 in ground_m2.items() if outcome.startswith("unseen"))
    closed = [lane for lane, state in enumerate(status.as_json()["lanes"]) if state["closed_by"]]
    print(f"{len(config.camera)} cameras: {unseen_m2:.2f} of {sum(ground_m2.values()):.0f} m2 unseen")
    print(f"at the end: {status.rig.bound}; closed lanes: {closed}\n")
    return summary["armed"] and summary["pulses"] > 0 and unseen_m2 == 0


def sees_all(model: str, seconds: float, cameras: int, other_cores: Sequence[int]) -> bool:
    (ours, theirs), port = multiprocessing.Pipe(), free_port()
    devices = multiprocessing.get_context("spawn").Process(target=be_the_devices, args=(theirs, cameras, port))
    devices.start()
    os.sched_setaffinity(devices.pid or 0, other_cores)
    try:
        return drive(boom(model, ours.recv(), VIEW_WIDTH_MM, port), model, seconds)
    finally:
        ours.send("stop")
        devices.join()


def main(model: str = "starter", seconds: str = "20") -> bool:
    require_shared()
    first, *others = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [first])
    most = next((n for n in range(CAMERAS, 0, -1) if sees_all(model, float(seconds), n, others or [first])), 0)
    return report("JPEG cameras on one core with no ground unseen", f"{most}", f"{CAMERAS}", most == CAMERAS)


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
