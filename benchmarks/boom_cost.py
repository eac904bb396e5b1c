"""The leader's CPU time for each follower, with real Zenoh over TLS on loopback. The followers are in another process.

Usage: python -m benchmarks.boom_cost
"""

import contextlib
import multiprocessing
import statistics
import sys
import tempfile
import time
from multiprocessing.synchronize import Event
from pathlib import Path

from benchmarks.report import report
from edgeweed.boom.keys import make_keys
from edgeweed.boom.messages import MOST_TURNS, PERIOD_S
from edgeweed.boom.vehicle import VehiclePath
from edgeweed.boom.zenoh_link import ZenohLink
from edgeweed.config.boom import MAX_COMPUTERS
from edgeweed.core.outputs import create_file
from edgeweed.odometry.estimation.odometer import FixedOdometer
from edgeweed.odometry.fusion.report import NOT_CHECKED, CameraTurn
from edgeweed.rigs.live_boom import HOST, free_port
from edgeweed.rigs.virtual_boom import VirtualBoom, description
from edgeweed.sim.drive import Drive, cruising
from edgeweed.sim.field import Field

TURNS = 150
_FRAME_S = 1 / 30


def boom_of(computers: int, port: int, folder: str) -> VirtualBoom:
    tables = description(computers, boom={"address": f"{HOST}:{port}", "leader": 1})
    boom = VirtualBoom(tables, Field([]), Drive(cruising(1.0, 0.0), 2), fps=2)
    for section in boom.runs:
        member = boom.member(section)
        member.settings = member.settings.model_copy(update={"key": f"{folder}/{section}.key"})
    return boom


def follow(computers: int, port: int, folder: str, stop: Event) -> None:
    boom = boom_of(computers, port, folder)
    with contextlib.ExitStack() as stack:
        links = {section: stack.enter_context(ZenohLink(boom.member(section))) for section in list(boom.runs)[1:]}
        while not stop.wait(PERIOD_S):
            for section, link in links.items():
                boom.member(section).speak(time.monotonic(), boom.runs[section].status)
                link.flush()


def cost_s(followers: int) -> tuple[float, float, float]:
    """For each period: the control thread's CPU time, the whole process's, and the bytes sent."""
    context, port = multiprocessing.get_context("spawn"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        for section, key in enumerate(make_keys(followers + 1, 1, HOST), 1):
            create_file(Path(folder, f"{section}.key"), key, 0o600)
        others = context.Process(target=follow, args=(followers + 1, port, folder, stop := context.Event()))
        others.start()
        boom = boom_of(followers + 1, port, folder)
        (run := boom.runs[1]).run_until(1.0)
        leader, turns = boom.member(1), []
        try:
            with ZenohLink(leader) as link:
                while len(turns) < TURNS and others.is_alive():
                    whole_s = time.process_time()
                    time.sleep(PERIOD_S)
                    # Its own clock stands still, so it has a motion to send, and loses no follower to a hold-up.
                    control_s, heard = time.thread_time(), len(leader.inbox)
                    leader.listen(run.now_s, run.status, lambda command: None)
                    leader._send(run.now_s, run.status)
                    control_s, sent = time.thread_time() - control_s, [len(data) for _, data in leader.outbox]
                    link.flush()
                    if len(sent) == followers <= heard:
                        turns.append((control_s, time.process_time() - whole_s, sum(sent)))
        finally:
            stop.set()
            others.join()
    control_s, whole_s, sent_bytes = map(statistics.median, zip(*turns, strict=True))
    pooled_s = pooling_s(followers)
    return control_s + pooled_s, whole_s + pooled_s, sent_bytes


def pooling_s(followers: int) -> float:
    """The control thread's CPU time in each period to pool the cameras' turns, which these followers do not send."""
    source = FixedOdometer(6.0, 0.0)
    path, began_s = VehiclePath(source, source), time.thread_time()
    for period in range(TURNS):
        now_s = period * PERIOD_S
        turns = [CameraTurn((now_s - 0.06) // _FRAME_S * _FRAME_S, 0.01 * now_s, 0)] * MOST_TURNS
        for section in range(followers + 1):
            path.turns.add(section, "run", turns, 0.0)
        path.follow(now_s, NOT_CHECKED)
    return (time.thread_time() - began_s) / TURNS


def main() -> bool:
    costs = {followers: cost_s(followers) for followers in (1, 8, MAX_COMPUTERS - 1)}
    for followers, (control_s, whole_s, sent_bytes) in costs.items():
        print(
            f"{followers} followers: {1e6 * control_s:.0f} us of the control thread in each period, "
            f"{whole_s / PERIOD_S:.1%} of a core in all, and {sent_bytes / PERIOD_S / 1000:.0f} kB/s sent"
        )
    most_s = costs[MAX_COMPUTERS - 1][0]
    return report(
        "boom: the control thread, with the most followers", f"{1000 * most_s:.2f} ms", "5 ms", most_s < 0.005
    )


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
