"""Open a serial port, or say why it cannot be opened."""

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


def open_port(path: str, baud: int, timeout_s: float) -> serial.Serial:
    try:
        return serial.Serial(path, baud, timeout=timeout_s, write_timeout=timeout_s, exclusive=True)
    except (*PORT_ERRORS, ValueError) as error:
        unknown = f"cannot be opened ({first_line(error)}); check that it is a serial device"
        number = getattr(error, "errno", 0)
        kind = DeviceAbsent if number == errno.ENOENT else InputError
        raise kind(f"the port {path} {_CAUSES.get(number, unknown)}") from None
