"""Open a serial port, or say why it cannot be opened."""

import contextlib
import errno
import termios

import serial

from edgeweed.core.errors import DeviceAbsent, InputError, first_line

PORT_ERRORS = (OSError, termios.error)  # pyserial's own exceptions are OSErrors
_BUSY = "is in use; stop the other program (another edgeweed, gpsd, ModemManager or brltty)"
_CAUSES = {
    errno.ENOENT: "does not exist; plug the device in, or look in /dev/serial/by-id/ for its name",
    errno.EACCES: "may not be opened by this user; add the user to the dialout group",
    errno.EBUSY: _BUSY,
    errno.EAGAIN: _BUSY,
}
_PARITIES = {"none": serial.PARITY_NONE, "even": serial.PARITY_EVEN, "odd": serial.PARITY_ODD}


def open_port(path: str, baud: int, timeout_s: float, parity: str = "none", stop_bits: int = 1) -> serial.Serial:
    try:
        port = serial.Serial(path, baud, stopbits=stop_bits, timeout=timeout_s, write_timeout=timeout_s, exclusive=True)
    except (*PORT_ERRORS, ValueError) as error:
        unknown = f"cannot be opened ({first_line(error)}); check that it is a serial device"
        number = getattr(error, "errno", 0)
        kind = DeviceAbsent if number == errno.ENOENT else InputError
        raise kind(f"the port {path} {_CAUSES.get(number, unknown)}") from None
    # A pty, such as socat gives for a gateway, refuses parity and needs none. A real board would just not answer.
    with contextlib.suppress(*PORT_ERRORS):
        port.parity = _PARITIES[parity]
    # An FTDI adapter otherwise holds what it has received for up to 16 ms. Most other drivers lack this setting.
    with contextlib.suppress(ValueError, NotImplementedError):
        port.set_low_latency_mode(True)
    return port
