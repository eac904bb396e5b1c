"""Listen for a moment to AgOpenGPS, and to a receiver on a network, as a run would."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from edgeweed.config.robot import Config
from edgeweed.config.sections import SectionSettings
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError
from edgeweed.doctor.finding import Finding
from edgeweed.link.nmea_address import nmea_address
from edgeweed.odometry.sources.network import make_receiver
from edgeweed.odometry.sources.readers import DeviceReader
from edgeweed.runtime.inputs.sections import SectionInput

LISTEN_S = 3.0  # longer than from one of AgIO's hellos to the next
_POLL_S = 0.05


def check(config: Config, listen_s: float = LISTEN_S) -> Iterator[Finding]:
    if config.sections:
        yield from _sections(config, config.sections, listen_s)
    if (receiver := config.odometry.receiver) and nmea_address(receiver[0]):
        yield _receiver(*receiver, config.odometry.sender, listen_s)


def _sections(config: Config, settings: SectionSettings, listen_s: float) -> Iterator[Finding]:
    sections = SectionInput(config, settings)
    try:
        with _listening(sections, lambda: not sections.switches.is_silent(now_s()), listen_s):
            troubles, on = sections.poll(now_s()), sections.switches.on(now_s())
    except InputError as error:
        yield Finding.of_error("sections", error)
        return
    if not troubles["sections"]:
        listed = ", ".join(str(section + 1) for section in range(settings.count) if on >> section & 1)
        yield Finding("sections", "ok", f"AgOpenGPS is heard from {sections.tie.host}; on now: {listed or 'none'}")
    for subject, words in troubles.items():
        if words:
            found, _, mend = words.partition("; ")
            yield Finding(subject, "failed" if subject == "sections" else "warning", found, mend)
    for tool, lanes in zip(config.tools, settings.sections_of_lanes(config.tools), strict=True):
        if shared := sum(len(under) > 1 for under in lanes):
            found = f"{shared} of the {tool.lanes} lanes of {tool.name} lie in several sections, and close with any"
            yield Finding("sections' edges", "warning", found, "make each section a whole number of lanes wide")


def _receiver(port: str, baud: int, sender: str | None, listen_s: float) -> Finding:
    check, receiver = "receiver", make_receiver(port, baud, sender)
    try:
        with _listening(receiver, lambda: bool(receiver.fixes), listen_s):
            fixes, trouble = receiver.fixes.copy(), receiver.trouble
    except InputError as error:
        return Finding.of_error(check, error)
    if not fixes:
        silent = InputError(trouble or f"no speed came from {port} in {listen_s:g} s")
        return Finding.of_error(check, silent, "check that it sends RMC, VTG, PANDA or PAOGI")
    if fixes[-1].speed_m_s is None:
        return Finding(check, "warning", f"{port} is heard, but gives no speed", fixes[-1].why_void)
    return Finding(check, "ok", f"{port} gives {fixes[-1].speed_m_s:.2f} m/s")


@contextlib.contextmanager
def _listening(reader: DeviceReader, has_heard: Callable[[], bool], listen_s: float) -> Iterator[None]:
    """It is entered once `has_heard`, or when the time is up. Raises InputError if the reader cannot be opened."""
    reader.open()
    if reader.trouble:
        raise InputError(reader.trouble)
    stop, until_host_s = threading.Event(), now_s() + listen_s
    (thread := threading.Thread(target=reader.run, args=(stop,), daemon=True)).start()
    try:
        while not has_heard() and now_s() < until_host_s:
            stop.wait(_POLL_S)
        yield
    finally:
        stop.set()
        thread.join()
        reader.close()
