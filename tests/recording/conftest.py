import pytest

from edgeweed.control.commands import Arm, Disarm, Latch, Tune
from edgeweed.control.reasons import Cause, Reason
from edgeweed.rigs.recorded import recorded_drive


@pytest.fixture(scope="session")
def drive(tmp_path_factory):
    """The folder, and the drive that was recorded in it: a bend, with a tuning, a disarm and a fault on the way."""
    folder = tmp_path_factory.mktemp("recordings")
    drive = recorded_drive(folder, metres=10, turn_radius_m=8)
    for at_s, command in (
        (3, Tune({"margin_mm": 25, "crop_buffer_mm": 30, "vote_share": 0.6})),
        (4, Disarm()),
        (4.5, Arm()),
        (5.5, Latch(Cause(Reason.BOARD_FAULT, "<b>a made-up fault</b>"))),
        (6, Arm()),
    ):
        drive.until(at_s)
        drive.run.cycle.submit(command)
    drive.finish()
    return folder, drive
