"""The real firmware as a simulated board: its C core built for this computer, and its Uno image under simavr."""

import shutil
import subprocess
from pathlib import Path

from edgeweed.link.messages import lanes_of
from edgeweed.sim.boards import Board

SOURCE = Path(__file__).parents[2] / "deploy" / "firmware"
ENCODER_A_PIN, ENCODER_B_PIN, FIRST_LANE_PIN, OUTPUT_ENABLE_PIN, LATCH_PIN, ESTOP_PIN = 2, 3, 4, 9, 10, 19
_STEP_S = 0.0005


def missing_for_core() -> str | None:
    return None if shutil.which("cc") and shutil.which("make") else "needs a C compiler and make"


def missing_for_uno() -> str | None:
    paths = ("/usr/share/arduino/hardware/arduino/avr", "/usr/include/simavr", "/usr/include/libelf.h")
    found = shutil.which("avr-g++") and all(Path(path).exists() for path in paths)
    needs = "needs Debian's gcc-avr, avr-libc, arduino-core-avr, libsimavr-dev and libelf-dev"
    return missing_for_core() or (None if found else needs)


def build(folder: Path, target: str, options: str = "") -> Path:
    command = ["make", "-s", "-C", str(SOURCE), f"BUILD={folder}", f"OPTIONS={options}", str(folder / target)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"the firmware did not build:\n{result.stderr}")
    return folder / target


class _Program:
    def __init__(self, *command: Path) -> None:
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self._process.stdin
        assert self._process.stdout
        self._path, self._input, self._output = command[0], self._process.stdin, self._process.stdout

    def tell(self, line: str) -> None:
        self._input.write(line + "\n")

    def ask(self, line: str) -> list[str]:
        self.tell(line)
        self._input.flush()
        if not (answer := self._output.readline()):
            raise RuntimeError(f"{self._path} ended with status {self._process.wait()}")
        return answer.split()

    def close(self) -> None:
        self._process.communicate()
        if self._process.returncode:
            raise RuntimeError(f"{self._path} ended with status {self._process.returncode}")


class CoreFirmware(_Program):
    """A `Firmware`. A sanitizer's finding ends the program, and so raises here."""

    outputs, due_us = 0, None

    def step(self, now_us: int, data: bytes = b"", estop: bool = False, encoder_count: int = 0) -> bytes:
        sent, due_us, outputs = self.ask(f"{now_us % 2**32} {estop:d} {encoder_count % 2**32} x{data.hex()}")
        self.outputs, self.due_us = int(outputs, 16), None if due_us == "-1" else int(due_us)
        return bytes.fromhex(sent[1:])


class SimulatedUno(Board, _Program):
    """What it switches is read from its pins, or from a model of the 74HC595s on them. Time 0 is power-on."""

    def __init__(self, simulator: Path, image: Path, lanes: int = 8, active_low: bool = False, chain: bool = False):
        Board.__init__(self, 115200)
        _Program.__init__(self, simulator, image)
        self._all, self._active_low, self._chain = (1 << lanes) - 1, active_low, chain
        self._shifted = self._latched = 0x5555_5555_5555_5555  # a 74HC595 powers up holding anything
        self._high, self._at_s = 0, 0.0
        self.clock_starts_s: list[float] = []  # one for each boot
        for pin in (ESTOP_PIN, ENCODER_A_PIN, ENCODER_B_PIN):
            self.set_pin(pin, False)

    def set_pin(self, pin: int, high: bool) -> None:
        self.tell(f"pin {pin} {high:d}")

    def clock_us(self, at_s: float) -> int:
        return round((at_s - self.clock_starts_s[-1]) * 1e6)

    def next_s(self) -> float:
        return self._at_s + _STEP_S

    def read(self, at_s: float) -> bytes:
        data, self._at_s = bytearray(), at_s
        for kind, value, at_us in (event.split(":") for event in self.ask(f"run {at_s * 1e6:.2f}")):
            if kind == "t":
                data.append(int(value))
            elif kind == "s":
                self._shifted = (self._shifted << 8 | int(value)) % 2**64
            elif kind == "z":
                self.clock_starts_s.append(float(at_us) / 1e6)
            else:
                self._on_pins(int(value) & 0xFFFFFF, int(value) >> 24, float(at_us) / 1e6)
        return b"" if self.unplugged else bytes(data)

    def _hear(self, data: bytes, at_s: float) -> None:
        self.tell(f"send {data.hex()}")  # simavr's UART takes the wire's time over each byte

    def _on_pins(self, high: int, low: int, at_s: float) -> None:
        """A pin that is not driven leaves its valve closed, as the documented resistors see to."""
        if high & ~self._high & 1 << LATCH_PIN:
            self._latched = self._shifted
        self._high = high
        if not self._chain:
            outputs = (low if self._active_low else high) >> FIRST_LANE_PIN
        else:
            outputs = (~self._latched if self._active_low else self._latched) if low >> OUTPUT_ENABLE_PIN & 1 else 0
        self._show(frozenset(lanes_of(outputs & self._all)), at_s)
