import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from edgeweed.backends import host, onnxruntime_guard
from edgeweed.backends.choose import BACKENDS, CPU_BACKENDS
from edgeweed.cli.main import app
from edgeweed.core.errors import InputError
from edgeweed.doctor import backends, proof
from tests.doctor.test_checks import machine_with
from tests.support import constant_model, raw

CPUS = "sys/devices/system/cpu"
CARD = "sys/bus/pci/devices/0000:01:00.0"


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(backends, "_MOST_ROUNDS", 2)


def doctor(*arguments):
    return CliRunner().invoke(app, ["doctor", *arguments], catch_exceptions=False)


def test_with_no_gpu_it_proves_every_precision_on_the_cpu_and_writes_a_report():
    result = doctor("--backends", "--json")
    found = {each["check"]: each for each in json.loads(result.stdout)}
    checks = [f"starter-{precision} on {name}" for precision in ("fp32", "fp16", "int8") for name in CPU_BACKENDS]
    checks += ["starter on torch"] * ("torch" in backends.installed_backends())
    assert (result.exit_code, found["GPU"]["level"]) == (0, "unknown")
    assert {name: found[name]["level"] for name in found if " on " in name} == dict.fromkeys(checks, "ok")
    report = Path("edgeweed-backends.txt").read_text()
    assert all(words in report for words in ("onnxruntime 1.", "preprocess", "p99"))
    assert str(Path.cwd()) not in report


def test_it_replaces_only_its_own_report():
    arguments = "--backends", "--model", str(constant_model("m.onnx", [raw(6)]))
    for _ in range(2):
        assert "neither it nor the CPU found a plant" in doctor(*arguments).stdout
    Path("notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not an earlier report"):
        doctor(*arguments, "--out", "notes.txt")
    with pytest.raises(InputError, match="does not exist"):
        doctor("--backends", "--model", "missing.onnx")
    with pytest.raises(InputError, match="go with --backends"):
        doctor("--model", "m.onnx")


def test_a_back_end_that_finds_other_plants_fails(monkeypatch):
    def upside_down(graph, threads):
        runner = BACKENDS["onnxruntime"](graph, threads)
        run = runner.run
        runner.run = lambda: [np.flip(output, 1) if output.ndim > 1 else output for output in run()]
        return runner

    monkeypatch.setitem(BACKENDS, "openvino", upside_down)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: True)
    findings = backends.model_findings(Path("starter-fp32"), ["onnxruntime", "openvino"], proof.pictures(None)[:2])
    assert [finding.level for finding in findings] == ["ok", "failed"]


@pytest.mark.parametrize(
    ("files", "has_gpu"),
    [
        ({}, False),
        ({"etc/nv_tegra_release": "# R36"}, True),
        ({f"{CARD}/vendor": "0x10de\n", f"{CARD}/class": "0x030200\n"}, True),
        ({f"{CARD}/vendor": "0x10de\n", f"{CARD}/class": "0x020000\n"}, False),
        ({f"{CARD}/vendor": "0x8086\n", f"{CARD}/class": "0x030000\n"}, False),
    ],
)
def test_a_gpu_is_known_before_its_driver_has_loaded(tmp_path, monkeypatch, files, has_gpu):
    monkeypatch.setattr("platform.release", lambda: "6.8.0")
    assert host.has_nvidia_gpu(machine_with(tmp_path, files)) == has_gpu


@pytest.mark.parametrize(
    ("machine", "online", "version", "refused"),
    [
        ("aarch64", "0-7", "1.23.2", "8 of the 12"),
        ("aarch64", "0-1,4,6-7", "1.19.0", "5 of the 12"),
        ("aarch64", "0-7", "1.18.1", None),
        ("aarch64", "0-7", "1.32.0", None),
        ("aarch64", "0-11", "1.23.2", None),
        ("x86_64", "0-7", "1.23.2", None),
    ],
)
def test_an_onnxruntime_that_would_abort_is_not_imported(tmp_path, monkeypatch, machine, online, version, refused):
    metadata = {f"onnxruntime_gpu-{version}.dist-info/METADATA": f"Name: onnxruntime-gpu\nVersion: {version}\n"}
    machine_with(tmp_path, {f"{CPUS}/online": online, f"{CPUS}/present": "0-11\n"} | metadata)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("platform.machine", lambda: machine)
    if refused:
        with pytest.raises(InputError, match=f"{version} crashes .* {refused} .*pip install.*nvpmodel"):
            onnxruntime_guard.check_safe_to_import(tmp_path)
    else:
        onnxruntime_guard.check_safe_to_import(tmp_path)
