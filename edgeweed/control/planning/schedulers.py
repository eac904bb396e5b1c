"""Choose the scheduler for a tool of lanes."""

from edgeweed.config.tool import ToolSettings
from edgeweed.control.planning.scheduler import Scheduler
from edgeweed.control.planning.timetable import EdgeTimetable
from edgeweed.link.boards import BoardLink


def make_scheduler(tool: ToolSettings, link: BoardLink, timetable: EdgeTimetable, max_accel_m_s2: float) -> Scheduler:
    return Scheduler(tool, link, timetable)
