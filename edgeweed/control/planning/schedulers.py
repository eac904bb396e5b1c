"""Choose the scheduler for a tool of lanes."""

from edgeweed.config.tool import ToolSettings
from edgeweed.control.planning.dosing import DosingScheduler
from edgeweed.control.planning.hoe import HoeScheduler
from edgeweed.control.planning.scheduler import Scheduler
from edgeweed.control.planning.timetable import EdgeTimetable
from edgeweed.link.boards import BoardLink


def make_scheduler(tool: ToolSettings, link: BoardLink, timetable: EdgeTimetable, max_accel_m_s2: float) -> Scheduler:
    if tool.kind == "hoe":
        return HoeScheduler(tool, link, timetable, max_accel_m_s2)
    return (DosingScheduler if tool.rate_l_ha else Scheduler)(tool, link, timetable)
