"""The kernel's side of the GPIO character device, written from linux/gpio.h. The real `gpiod` runs on top of it."""

import errno
import functools
import os
import select
import socket
import struct
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from edgeweed.core.clock import now_s
from edgeweed.core.priority import BRIDGE_PRIORITY, raise_priority
from edgeweed.link.boards import BoardLink
from edgeweed.link.relays import encode_lcus
from edgeweed.sim.boards import Board

# Each chip's device, label and number of lines. A Pi 5 is as its first kernels had it, with the header last.
PI_4 = (("gpiochip0", "pinctrl-bcm2711", 58), ("gpiochip1", "raspberrypi-exp-gpio", 8))
PI_5 = (("gpiochip0", "gpio-brcmstb@107d508500", 32), ("gpiochip4", "pinctrl-rp1", 54))
_MEMORY_DEVICES = "/dev/null", "/dev/zero"
_CHIP_INFO, _LINE_INFO, _GET_LINE, _GET_VALUES, _SET_VALUES = 0x01, 0x05, 0x07, 0x0E, 0x0F
_USED, _ACTIVE_LOW, _INPUT, _OUTPUT, _PULL_UP, _PULL_DOWN = (1 << bit for bit in (0, 1, 2, 3, 8, 9))
_FLAGS_ATTRIBUTE, _VALUES_ATTRIBUTE = 1, 2


@dataclass
class Line:
    pulled_up: bool
    driven: bool | None = None  # None for an input
    grounded: bool = False  # by a switch
    consumer: str | None = None

    @property
    def is_high(self) -> bool:
        return self.pulled_up and not self.grounded if self.driven is None else self.driven


@dataclass
class _Request:
    lines: list[Line] = field(default_factory=list)
    flags: list[int] = field(default_factory=list)


class GpioKernel:
    """It serves while it is entered. `header` has the lines by BCM number, and `changed` is called after each call.

    With `persists`, a released output keeps its level, as on Raspberry Pi OS. Without it, it becomes an input.
    """

    def __init__(self, chips: tuple[tuple[str, str, int], ...] = PI_5, persists: bool = True) -> None:
        self.persists = persists
        self.changed: Callable[[float], None] = lambda at_host_s: None
        self._folder = tempfile.TemporaryDirectory()
        self.devices = Path(self._folder.name)
        self._chips = {}
        for (name, label, count), device in zip(chips, _MEMORY_DEVICES, strict=False):
            (self.devices / name).symlink_to(device)
            lines = [Line(pulled_up=pin <= 8) for pin in range(count)]  # as a Pi's are at power-on
            self._chips[os.minor(os.stat(device).st_rdev)] = name, label, lines
            if label.startswith("pinctrl"):
                self.header = lines
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(str(self.devices / "kernel"))
        self._listener.listen()
        self._requests: dict[socket.socket, _Request] = {}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> "GpioKernel":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        for channel in (self._listener, *self._requests):
            channel.close()
        self._folder.cleanup()

    def environment(self) -> dict[str, str]:
        """For a process that is to find these chips, and the stand-in for picamera2."""
        paths = str(Path(__file__).with_name("site")), os.environ.get("PYTHONPATH")
        return {
            "LD_PRELOAD": f"{_built_shim().name}/shim.so",
            "RIG_GPIO_SOCKET": str(self.devices / "kernel"),
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        }

    def wire_relays(self, link: BoardLink, relays: Board, lock: "threading.Lock") -> None:
        """From now on, each of these relays follows its pin's level."""

        def follow(at_host_s: float) -> None:
            with lock:
                for lane, pin in enumerate(link.pins):
                    if (on := self.header[pin].is_high != link.active_low) != (lane in relays.open_lanes):
                        relays.write(encode_lcus(lane, on), at_host_s)

        self.changed = follow

    def _serve(self) -> None:
        raise_priority(BRIDGE_PRIORITY)
        while not self._stop.is_set():
            ready = select.select([*self._requests, self._listener], [], [], 0.01)[0]
            # A release that came before a new request must be seen before it.
            for channel in [each for each in ready if each is not self._listener]:
                self._hear(channel)
            if ready == [self._listener]:
                self._requests[self._listener.accept()[0]] = _Request()

    def _hear(self, channel: socket.socket) -> None:
        try:
            if message := channel.recv(4096):
                code, minor, seconds, nanoseconds = struct.unpack_from("4I", message)
                argument = bytearray(message[16:])
                error = self._call(code & 0xFF, minor, self._requests[channel], argument)
                self.changed(now_s() - (time.monotonic() - seconds - nanoseconds / 1e9))
                if code & 0xFF != _SET_VALUES:
                    channel.send(struct.pack("4I", error, 0, 0, 0) + argument)
                return
        except ConnectionError:
            pass
        channel.close()
        for line in self._requests.pop(channel).lines:
            line.consumer, line.driven = None, line.driven if self.persists else None
        self.changed(now_s())

    def _call(self, number: int, minor: int, request: _Request, argument: bytearray) -> int:
        """Returns errno, and leaves its answer in `argument`."""
        if number in (_GET_VALUES, _SET_VALUES):
            return _exchange_values(request, argument, is_set=number == _SET_VALUES)
        name, label, lines = self._chips[minor]
        if number == _CHIP_INFO:
            struct.pack_into("32s32sI", argument, 0, name.encode(), label.encode(), len(lines))
        elif number == _LINE_INFO and (pin := struct.unpack_from("I", argument, 64)[0]) < len(lines):
            line = lines[pin]
            flags = _USED * (line.consumer is not None) | (_INPUT if line.driven is None else _OUTPUT)
            struct.pack_into("32s32sIIQ", argument, 0, b"GPIO%d" % pin, (line.consumer or "").encode(), pin, 0, flags)
        elif number == _GET_LINE:
            return _grant(request, lines, argument)
        else:
            return errno.EINVAL
        return 0


def _grant(request: _Request, lines: list[Line], argument: bytearray) -> int:
    pins = struct.unpack_from("64I", argument)[: struct.unpack_from("I", argument, 560)[0]]
    consumer, usual_flags, count = struct.unpack_from("32sQI", argument, 256)
    attributes = [struct.unpack_from("IxxxxQQ", argument, 320 + 24 * index) for index in range(count)]
    if max(pins) >= len(lines):
        return errno.EINVAL
    if any(lines[pin].consumer is not None for pin in pins):
        return errno.EBUSY
    for place, pin in enumerate(pins):
        given = {kind: value for kind, value, mask in reversed(attributes) if mask >> place & 1}
        line, flags = lines[pin], given.get(_FLAGS_ATTRIBUTE, usual_flags)
        line.consumer = consumer.rstrip(b"\0").decode()
        if flags & (_PULL_UP | _PULL_DOWN):
            line.pulled_up = bool(flags & _PULL_UP)
        if flags & (_INPUT | _OUTPUT):
            is_active = bool(given.get(_VALUES_ATTRIBUTE, 0) >> place & 1)
            line.driven = is_active != bool(flags & _ACTIVE_LOW) if flags & _OUTPUT else None
        request.lines.append(line)
        request.flags.append(flags)
    return 0


def _exchange_values(request: _Request, argument: bytearray, is_set: bool) -> int:
    bits, mask = struct.unpack("QQ", argument)
    found = 0
    for place, (line, flags) in enumerate(zip(request.lines, request.flags, strict=True)):
        if mask >> place & 1:
            if is_set and flags & _OUTPUT:
                line.driven = bool(bits >> place & 1) != bool(flags & _ACTIVE_LOW)
            found |= (line.is_high != bool(flags & _ACTIVE_LOW)) << place
    struct.pack_into("Q", argument, 0, found)
    return 0


@functools.cache
def _built_shim() -> "tempfile.TemporaryDirectory[str]":
    folder, source = tempfile.TemporaryDirectory(), Path(__file__).with_name("gpio_shim.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-Wall", "-o", f"{folder.name}/shim.so", source, "-ldl"], check=True)
    return folder
