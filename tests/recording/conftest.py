import pytest

from edgeweed.rigs.recorded import recorded_drive


@pytest.fixture(scope="session")
def drive(tmp_path_factory):
    """The folder, and the drive that was recorded in it: a bend, with a tuning, a disarm and a fault on the way."""
    folder = tmp_path_factory.mktemp("recordings")
    drive = recorded_drive(folder, metres=10, turn_radius_m=8)
    run, controller = drive.trial.run, drive.trial.run.controller
    drive.until(3)
    tool = run.config.tool.model_copy(update={"margin_mm": 25.0, "crop_buffer_mm": 30.0, "vote_share": 0.6})
    controller.tune(run.config.model_copy(update={"tool": tool}))
    for at_s, order in (
        (4, controller.disarm),
        (4.5, controller.request_arm),
        (5.5, lambda: controller.latch("<b>a made-up fault</b>")),
        (6, controller.request_arm),
    ):
        drive.until(at_s)
        order()
    drive.finish()
    return folder, drive
