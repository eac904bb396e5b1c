"""What the ports that work in real time share."""

import select

from edgeweed.actuation.bridge.board_port import BoardPort
from edgeweed.actuation.drivers.driver import Driver
from edgeweed.core.clock import now_s


class RealBoardPort(BoardPort):
    def __init__(self, driver: Driver) -> None:
        super().__init__(driver, now_s)

    @property
    def fds(self) -> list[int]:
        """What becomes readable when the board sends something."""
        return []

    def wait(self, until_host_s: float, *other_fds: int) -> None:
        """Sleep until then at the latest, or until the board or one of the others has sent something."""
        select.select([*self.fds, *other_fds], [], [], max(0.0, until_host_s - now_s()))

    def shut(self) -> bool:
        """Close every lane, and then the port. False if a valve may still be open."""
        self.begin_shutdown()
        while not self.is_shut:
            self.wait(self.next_host_s)
            self.service()
        self.close()
        return self.all_off
