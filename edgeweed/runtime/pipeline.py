"""The live pipeline: capture, perception and control threads, and the bridge process, around a `ControlCycle`."""

import functools
import gc
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from edgeweed.actuation.bridge.group import BoardGroup, Boards
from edgeweed.actuation.bridge.process import start_boards, start_bridge
from edgeweed.boom.zenoh_link import ZenohLink
from edgeweed.cameras.camera import Camera, JpegCamera
from edgeweed.cameras.csi import CsiCamera
from edgeweed.config.robot import Config
from edgeweed.control.commands import Arm
from edgeweed.control.weeder import Weeder
from edgeweed.core.clock import now_s
from edgeweed.core.errors import EdgeweedError, InputError
from edgeweed.core.orders import TICK_S
from edgeweed.core.prefetch import cores
from edgeweed.core.priority import CONTROL_PRIORITY, raise_priority
from edgeweed.odometry.sources.kinds import speed_source
from edgeweed.odometry.sources.source import Loop
from edgeweed.perception.live import PerceiverDetector
from edgeweed.perception.perceiver import Perceiver
from edgeweed.runtime.cycle import ControlCycle
from edgeweed.runtime.inputs.board_gate import BoardGate
from edgeweed.runtime.inputs.cab_switch import CabSwitch, cab_switch, log_refusal
from edgeweed.runtime.inputs.equipment import describe_equipment
from edgeweed.runtime.inputs.speed import SpeedInput

_SWITCH_INTERVAL_S = 0.0005  # how long one thread may keep Python's lock from another; the default is 5 ms
_JOIN_S = 3.0
_CAMERAS_A_CORE = 2  # with more, the cores may be too few to decode every frame
_LEAST_PX = (512, 384)  # for the picture checks and the flow of the ground, however small the network is


def shrink_frames(camera: Camera, config: Config, perceiver: Perceiver) -> None:
    """Have a CSI camera's frames scaled, or a JPEG decoded, at about the network's input, if nothing needs more."""
    perception = config.perception
    reads_colour = perception.mode != "model" or perception.exg_threshold is not None
    finds_stems = any(tool.kind == "point" for tool in config.tools)
    if (manifest := perceiver.manifest) is None or reads_colour or finds_stems:
        return
    width_px, height_px = max(manifest.width_px, _LEAST_PX[0]), max(manifest.height_px, _LEAST_PX[1])
    if isinstance(camera, CsiCamera):
        camera.shrink_to_fit(width_px, height_px)
    elif isinstance(camera, JpegCamera):
        camera.decode_to_fill(round(perceiver.least_detail * width_px), round(perceiver.least_detail * height_px))


class Pipeline:
    """Runs while it is entered as a context manager. The board's port opens last, so bad input never reaches it."""

    def __init__(
        self,
        config: Config,
        cameras: Sequence[Camera],
        perceiver: Perceiver,
        latch: Path | None = None,
        needs_roles: bool = True,
    ) -> None:
        """`cameras` are in the order of the config's tables. `latch` is the file that keeps a fault."""
        self._config, self._latch = config, latch
        source = speed_source(config, now_s())
        equipment = describe_equipment(config, perceiver, source, cameras)
        self.weeder = Weeder(config, source.odometer, equipment if needs_roles else replace(equipment, role_error=None))
        speed = SpeedInput(source, config.odometry, config.board)
        self.cycle = ControlCycle(self.weeder, cameras, PerceiverDetector(perceiver, config), speed, now_s)
        perceiver.prepare_live(len(cameras))
        for capture in self.cycle.captures:
            shrink_frames(capture.camera, config, perceiver)
            capture.sheds = len(cameras) > _CAMERAS_A_CORE * cores()
        self.stopping = threading.Event()  # setting it closes the valves, and ends every thread
        self.crash: BaseException | None = None

    def arm_at_start(self) -> None:
        """Raises InputError if this run may never arm, before any port has been opened."""
        if bar := self.weeder.arming_bar:
            raise InputError(str(bar))
        if self._config.boom:
            raise InputError("a [boom] is armed on its leader, once the sections have joined; leave --arm out")
        self.cycle.submit(Arm()).add_done_callback(log_refusal)

    def __enter__(self) -> "Pipeline":
        cycle, config = self.cycle, self._config
        with ExitStack() as stack:
            if cycle.field:
                stack.callback(cycle.field.close)
                cycle.field.open(writes=not self.weeder.equipment.dry_run)
            if cycle.sections:
                stack.callback(cycle.sections.close)
                cycle.sections.open()
            boom_link = stack.enter_context(ZenohLink(cycle.boom)) if cycle.boom else None
            stack.callback(cycle.speed.source.close)
            cycle.speed.source.open()
            cycle.speed.connect_counters(
                lambda _, link: start_bridge(link, 0.0, "[odometry]", wait_for_port=True), stack
            )
            switch = stack.enter_context(cab_switch(config.board, cycle))
            gc.collect()
            gc.freeze()  # or each full collection would walk the libraries' objects, with every thread stopped
            stack.callback(gc.unfreeze)
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_INTERVAL_S)
            valves = start_boards(config.link(), config.shortest_pulse_s, unattended=True, latch=self._latch)
            if isinstance(valves, BoardGroup):
                self.weeder.gates.append(BoardGate(valves, config.tools))
            loops = cycle.speed.source.loops | {f"capture {each.index + 1}": each.run for each in cycle.captures}
            if cycle.sections:
                loops["sections"] = cycle.sections.run
            if boom_link:
                loops["boom"] = boom_link.run
            loops["perception"] = functools.partial(cycle.perception.run, cycle.frames)
            loops["control"] = functools.partial(self._control, valves, switch)
            for name, loop in loops.items():
                thread = threading.Thread(target=self._guard, args=(loop,), name=name, daemon=True)
                thread.start()
                stack.callback(thread.join, _JOIN_S)
            stack.callback(self.stopping.set)
            while not (cycle.status.steps or self.stopping.wait(TICK_S)):
                pass  # so that every watcher finds a true status
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _guard(self, loop: Loop) -> None:
        try:
            loop(self.stopping)
        except BaseException as error:
            self.crash = self.crash or error
            self.stopping.set()

    def _control(self, valves: Boards, switch: CabSwitch | None, stop: threading.Event) -> None:
        raise_priority(CONTROL_PRIORITY)
        cycle = self.cycle
        try:
            while not stop.is_set():
                cycle.perception.sighted.clear()
                if switch:
                    switch.poll()
                cycle.run_once(valves)
                if lost := cycle.status.board.bridge_lost:
                    raise EdgeweedError(lost)
                cycle.perception.sighted.wait(TICK_S)
        finally:
            cycle.finish(valves.close())
