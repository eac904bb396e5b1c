import shutil

import pytest

from edgeweed.core.errors import InputError
from edgeweed.training.folder import BEST, CURVES, LAST
from edgeweed.training.launch import carry_out, resumed_run


def test_a_run_is_not_resumed_while_it_goes_on_or_over_other_files(start_run, cpu, tmp_path):
    run, late = start_run(epochs=2), start_run(epochs=2)

    def until_saved():
        if not (run.folder / LAST).exists():
            return True
        with pytest.raises(InputError, match="another edgeweed command"):
            resumed_run(run.folder, cpu)
        return False

    carry_out(run, until_saved)
    with pytest.raises(InputError, match="holds an earlier run"):
        carry_out(late, lambda: True)
    for name in (LAST, BEST, CURVES):
        (folder := tmp_path / name).mkdir()
        (folder / name).write_text("mine")
        with pytest.raises(InputError, match=f"{name} is not of this run"):
            resumed_run(shutil.copyfile(run.folder / LAST, folder / "copy.safetensors"), cpu)
