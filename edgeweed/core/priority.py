"""Real-time priority, so that a busy computer does not hold up the threads that switch valves."""

import contextlib
import os

# All are under the kernel's interrupt threads, which run at 50 and carry the serial ports' bytes.
BRIDGE_PRIORITY, STAMPING_PRIORITY, CONTROL_PRIORITY = 20, 15, 10
_NICENESS = -15


def raise_priority(priority: int) -> bool:
    """Raise the calling thread's priority as far as the system allows. True if it is now a real-time thread."""
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(priority))
    except (OSError, AttributeError):
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, 0, _NICENESS)
        return False
    return True
