import contextlib

import pytest

from edgeweed.rigs.firmware import CoreFirmware, SimulatedUno, build, missing_for_core, missing_for_uno
from edgeweed.sim.firmware import PythonFirmware
from tests.support import need


def require(missing):
    need(not missing, missing)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folders = {}

    def built(target, options=""):
        if options not in folders:
            folders[options] = tmp_path_factory.mktemp("firmware")
        return build(folders[options], target, options)

    return built


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def c_core(built, stack):
    require(missing_for_core())
    return lambda lanes=8: stack.enter_context(contextlib.closing(CoreFirmware(built("host_core", f"LANES={lanes}"))))


@pytest.fixture(params=["c", "python"])
def boot(request):
    """Makes a firmware that has just booted."""
    if request.param == "c":
        return request.getfixturevalue("c_core")
    return lambda lanes=8: PythonFirmware(lanes, slots=6 if lanes <= 16 else 2)


@pytest.fixture
def uno(built, stack):
    require(missing_for_uno())

    def uno(options="ACTIVE_LOW=0", **wiring):
        board = SimulatedUno(built("simulated_uno"), built("edgeweed_board.elf", options), **wiring)
        return stack.enter_context(contextlib.closing(board))

    return uno
