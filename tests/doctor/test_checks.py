import json
import os
import re
from contextlib import closing

import cv2
import pytest

from edgeweed.config.file import load_config
from edgeweed.doctor import machine, sight
from edgeweed.sim.rig import Pty
from edgeweed.sim.robot import robot_config
from tests.support import assert_refused, constant_model, edgeweed_command, raw, soil

POLICY = "sys/devices/system/cpu/cpufreq/policy0"
BRLTTY = {"usr/lib/udev/rules.d/85-brltty.rules": 'ENV{PRODUCT}=="1a86/7523/*"'}


def machine_with(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize(
    ("check", "files", "level"),
    [
        (machine.brltty, {}, "ok"),
        (machine.brltty, BRLTTY, "warning"),
        (machine.brltty, BRLTTY | {"etc/udev/rules.d/85-brltty.rules": ""}, "ok"),
        (machine.brltty, {"proc/42/comm": "brltty\n"}, "warning"),
        (machine.temperature, {"sys/class/thermal/thermal_zone0/temp": "-256000"}, "unknown"),
        (machine.temperature, {"sys/class/thermal/thermal_zone0/temp": "54000\n"}, "ok"),
        (machine.temperature, {"sys/class/thermal/thermal_zone3/temp": "91500\n"}, "warning"),
        (machine.power, {f"{POLICY}/scaling_governor": "powersave"}, "warning"),
        (machine.power, {f"{POLICY}/scaling_governor": "powersave", f"{POLICY}/scaling_driver": "intel_pstate"}, "ok"),
    ],
)
def test_the_machine(tmp_path, check, files, level):
    finding = check(machine_with(tmp_path, files))
    assert (finding.level, bool(finding.mend)) == (level, level == "warning")


@pytest.mark.parametrize(("mode", "mend"), [("15W", "sudo nvpmodel -m 2"), ("MAXN_SUPER", "")])
def test_a_jetsons_power_mode(tmp_path, monkeypatch, mode, mend):
    modes = "".join(f"< POWER_MODEL ID={n} NAME={name} >\n" for n, name in enumerate(["15W", "25W", "MAXN_SUPER"]))
    machine_with(tmp_path, {"etc/nvpmodel.conf": modes, "nvpmodel": f"#!/bin/sh\necho 'NV Power Mode: {mode}'"})
    (tmp_path / "nvpmodel").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert machine.power(tmp_path).mend == mend


def test_a_port_that_this_user_may_not_open(monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)
    board, receiver = machine.ports(robot_config(board={"port": "/dev/null"}))
    assert ("dialout" in board.mend, "does not exist" in receiver.found) == (True, True)


def test_a_gpu_that_is_not_in_use(tmp_path):
    model = {"mode": "model", "model": constant_model(tmp_path / "m.onnx", [raw(6)]), "backend": "onnxruntime"}
    see = sight.load_model(robot_config(perception=model))
    finding, _ = sight.model(see, [], machine_with(tmp_path, {"dev/nvidia0": ""}))
    assert (finding.level, "on the CPU" in finding.found) == ("warning", True)


def test_init_writes_a_safe_config_that_doctor_walks_through(tmp_path):
    path = tmp_path / "robot.toml"
    assert edgeweed_command("init", cwd=tmp_path).returncode == 0
    config = load_config(path)
    assert (config.board.kind, config.safety.arm_on_start, config.web.host) == ("none", False, "127.0.0.1")
    assert_refused(edgeweed_command("init", path), "left as it is")

    (tmp_path / "photos").mkdir()
    for number in range(30):
        cv2.imwrite(str(tmp_path / "photos" / f"{number}.png"), soil(48, 64))
    with closing(Pty()) as board:
        text = path.read_text().replace('"/dev/video0"', '"photos"\nfps = 5').replace("/dev/ttyACM0", "gone")
        text = re.sub(r"# (host|token)", r"\1", text).replace('"none"  ', f'"lcus"\nport = "{board.path}"')
        path.write_text(text)
        result = edgeweed_command("doctor", path, "--exposure-ms", 8, "--json")
        assert board.read(0) == b""
    found = {finding["check"]: finding for finding in json.loads(result.stdout)}
    assert result.returncode == 1
    assert {name for name in found if found[name]["level"] == "failed"} == {"back end", "odometry port", "wiring"}
    assert "calibrate lanes" in found["wiring"]["mend"]
    assert [found[name]["level"] for name in ("camera", "camera rate", "board port")] == ["ok", "warning", "ok"]
    assert found["camera blur"]["found"].startswith("12.0 mm")
    assert all(finding["mend"] for finding in found.values() if finding["level"] in ("failed", "warning"))
