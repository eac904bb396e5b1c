import json
import re

import pytest

from edgeweed.cli.boom import report
from edgeweed.core.errors import InputError
from edgeweed.recording.recorder import Recorder
from edgeweed.rigs.virtual_boom import VirtualBoom, description
from edgeweed.sim.drive import Drive, cruising
from edgeweed.sim.field import Field, rosette


def test_one_report_joins_the_sections_and_says_what_is_missing(tmp_path, capsys):
    weeds = Field([rosette(False, 3300, 375, 20, 5, 0.0)])
    boom = VirtualBoom(description(2, record={"frames_per_s": 0}), weeds, Drive(cruising(1.0, 0.0), 5), fps=8)
    folders, recorders = [tmp_path / "left", tmp_path / "right"], []
    for folder, run in zip(folders, boom.runs.values(), strict=True):
        settings = run.config.record.model_copy(update={"folder": str(folder)})
        recorders.append(Recorder(run.config, settings, run.status.equipment, True, lambda: boom.now_s))
        run.listeners.append(recorders[-1].note)
    boom.run_for(1.5)
    boom.arm()
    boom.run_for(2.5)
    for recorder in recorders:
        recorder.catch_up(last=True)

    report(folders, tmp_path / "boom.html", json=True)
    figures = json.loads(capsys.readouterr().out)
    (tool,) = figures["tools"]
    (notice,) = figures["notices"]
    assert re.match(r"Section 2: It did not hear the leader's speed for 1\.\d\ss.* about 1\.[01]\d\sm² more", notice)
    left, right = tool["sections"]
    assert tool["sprayed_m2"] == left["sprayed_m2"] > right["sprayed_m2"] == 0
    assert tool["covered_m2"] == pytest.approx(3.8 + 3.0, abs=0.5)  # the follower knows no speed for the first second
    assert "Diary of section 2" in (tmp_path / "boom.html").read_text()
    report(folders[1:], tmp_path / "part.html")
    assert "no recording of section 1" in capsys.readouterr().out
    with pytest.raises(InputError, match="both from section 1"):
        report(folders[:1] * 2, tmp_path / "boom.html")
