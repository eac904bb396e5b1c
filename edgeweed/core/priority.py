"""Real-time priority, so that a busy computer does not hold up the threads that switch valves."""

import contextlib
import math
import os

# Both are under the kernel's interrupt threads, which run at 50 and carry the serial ports' bytes.
BRIDGE_PRIORITY, CONTROL_PRIORITY = 20, 10
_NICENESS = -15
_WEIGHT_A_STEP = 1.25  # of niceness, in Linux's scheduler


def raise_priority(priority: int) -> bool:
    """Raise the calling thread's priority as far as the system allows. True if it is now a real-time thread."""
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(priority))
    except (OSError, AttributeError):
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, 0, _NICENESS)
        return False
    return True


def lower_priority(share: float) -> None:
    """When the processor is short, give the calling thread only this share of what an ordinary one gets."""
    if share < 1:
        with contextlib.suppress(OSError):
            os.nice(round(-math.log(share, _WEIGHT_A_STEP)))
