import httpx
import pytest
from playwright.sync_api import expect

from edgeweed.config.file import load_config
from edgeweed.rigs.outside import wait_for
from edgeweed.rigs.virtual_dashboard import served_robot
from edgeweed.sim.camera import Mount
from edgeweed.sim.world import CameraFlaws, SensorErrors
from tests.web.test_browser import confirm

WIDTH = "camera.0.view_width_mm"


@pytest.mark.parametrize("page", ["desktop"], indirect=True)
def test_a_view_that_is_wider_than_stated_is_shown_and_saved_only_as_measured(page):
    with served_robot() as robot, httpx.Client(base_url=robot.address, timeout=120) as http:
        assert http.post("api/self-check/save").status_code == 409
        robot.run.world.flaws = SensorErrors(camera=CameraFlaws(first=Mount(widening=0.1)))
        robot.drive_at(1)
        robot.skip(7)
        for body in ({WIDTH: 640}, {WIDTH: "704"}, {WIDTH: 10**400}, {"tool.0.lanes": 704}):
            assert http.post("api/self-check/save", json=body).status_code == 409
        assert load_config(robot.path).camera[0].view_width_mm == 640

        page.goto(robot.address)
        expect(page.locator("#corrections")).to_contain_text("640 → 70")
        expect(page.locator("#measured")).to_contain_text("the picture")
        confirm(page, "#save-measured")
        wait_for(lambda: load_config(robot.path).camera[0].view_width_mm == pytest.approx(704, abs=5))
        expect(page.locator("#save-measured")).to_contain_text("nothing to save")
