"""A world in real time, behind the same ports and camera seam as real hardware."""

import contextlib
import itertools
import math
import os
import select
import threading
import tty

from edgeweed.cameras.camera import Picture
from edgeweed.core.clock import now_s, sleep_until
from edgeweed.core.priority import BRIDGE_PRIORITY, raise_priority
from edgeweed.sim.boards import Board
from edgeweed.sim.world import World

_FIX_PERIOD_S = 0.1
_IDLE_S = 0.05


class Pty:
    """The device's end of a serial port. The program under test opens `path`."""

    def __init__(self) -> None:
        self.fd, self._other_fd = os.openpty()
        tty.setraw(self._other_fd)
        os.set_blocking(self.fd, False)
        self.path = os.ttyname(self._other_fd)

    def read(self, timeout_s: float) -> bytes:
        return os.read(self.fd, 4096) if select.select([self.fd], [], [], timeout_s)[0] else b""

    def write(self, data: bytes) -> None:
        with contextlib.suppress(BlockingIOError):  # nobody is listening
            os.write(self.fd, data)

    def close(self) -> None:
        os.close(self.fd)
        os.close(self._other_fd)


class LiveBoard:
    """A simulated board on a pty, in the host's time. Hold `lock` to touch the board while it is entered."""

    def __init__(self, board: Board, pty: Pty, lock: "threading.Lock | None" = None) -> None:
        self.board, self._pty = board, pty
        self.lock = lock or threading.Lock()
        self.overslept_s = 0.0  # the longest that this computer has kept it waiting; it may be set back
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> "LiveBoard":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _serve(self) -> None:
        raise_priority(BRIDGE_PRIORITY)  # a real board does not wait for the host's processor
        wake_s, at_s = 0.0, now_s()
        while (data := self._pty.read(min(max(wake_s - now_s(), 0.0), _IDLE_S))) or not self._stop.is_set():
            with self.lock:
                last_s, at_s = at_s, now_s()
                self.overslept_s = max(self.overslept_s, at_s - last_s - _IDLE_S)
                self.board.write(data, at_s)
                if reply := self.board.read(at_s):
                    self._pty.write(reply)
                wake_s = self.board.next_s()


class Rig:
    """Each board of valves on a pty, and a receiver or an encoder's own board on another.

    The robot stands still until `go`. The boards share the lock of the first, which is `valves`.
    """

    def __init__(self, world: World, receiver: Pty, *boards: Pty) -> None:
        self.world, self._receiver, lock = world, receiver, threading.Lock()
        self._boards = [LiveBoard(*wired, lock) for wired in zip(world.board.each, boards, strict=True)]
        self.valves = self._boards[0]
        self.receiver_silent = False
        self.last_fix_host_s = -math.inf
        world.zero_s = math.inf
        self._stop = threading.Event()

    def __enter__(self) -> "Rig":
        self._stack = contextlib.ExitStack()
        for board in self._boards:
            self._stack.enter_context(board)
        if self.world.counter is not self.valves.board:
            self._stack.enter_context(LiveBoard(self.world.counter, self._receiver))
        elif self.world.config.odometry.source == "nmea":
            thread = threading.Thread(target=self._send_fixes, daemon=True)
            thread.start()
            self._stack.callback(thread.join)
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._stack.close()

    def go(self) -> None:
        self.world.zero_s = min(self.world.zero_s, now_s())

    def drive_s(self, host_s: float | None = None) -> float:
        return max(0.0, (host_s or now_s()) - self.world.zero_s)

    def _send_fixes(self) -> None:
        raise_priority(BRIDGE_PRIORITY)
        while not self._stop.is_set():
            sleep_until((now_s() // _FIX_PERIOD_S + 1) * _FIX_PERIOD_S)
            if not self.receiver_silent:
                self.last_fix_host_s = now_s()
                self._receiver.write(self.world.nmea(self.drive_s(), self.last_fix_host_s))


class RigCamera:
    """Each picture arrives `latency_s` after its exposure, or later if it took longer to draw."""

    name = "simulated"
    recorded = False

    def __init__(self, rig: Rig, fps: float, latency_s: float = 0.0) -> None:
        self._rig, self._period_s, self._latency_s = rig, 1 / fps, latency_s

    def open(self) -> None:
        self._exposures_host_s = itertools.count(now_s(), self._period_s)

    def read(self) -> Picture:
        too_old_s = now_s() - self._latency_s - self._period_s
        skipped, exposed_host_s = next((n, at_s) for n, at_s in enumerate(self._exposures_host_s) if at_s > too_old_s)
        sleep_until(exposed_host_s)
        image = self._rig.world.photograph(self._rig.drive_s(exposed_host_s))
        sleep_until(exposed_host_s + self._latency_s)
        return Picture(image, exposed_host_s, skipped)

    def close(self) -> None:
        """There is nothing to release."""
