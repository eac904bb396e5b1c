from pathlib import Path

import numpy as np
import pytest

import edgeweed
from edgeweed.core.vision.plants import Plants
from edgeweed.rigs import gpu_check
from tests.gpu.needs import python


def test_with_no_gpu_it_says_what_it_skipped():
    done = python("-m", "benchmarks.gpu_check", "mine.onnx", CUDA_VISIBLE_DEVICES="", COLUMNS=300)
    assert done.returncode == 0, done.stderr
    skipped = [line for line in done.stdout.splitlines() if "skipped" in line]
    for line, check in zip(skipped, ("CUDA layer", "mine.onnx on tensorrt", "mine.onnx on cuda"), strict=True):
        assert check in line
    assert "Nothing ran on a GPU" in done.stdout


@pytest.mark.parametrize(("gpu_crop", "cpu_crop", "verdict"), [(50, 50, "pass"), (40, 50, "FAIL"), (0, 0, "FAIL")])
def test_a_back_end_passes_only_if_it_finds_what_the_cpu_finds(monkeypatch, gpu_crop, cpu_crop, verdict):
    def load(path, backend):
        crop = np.arange(100).reshape(10, 10) < (cpu_crop if backend == "onnxruntime" else gpu_crop)
        return lambda frame: Plants(10, 10, np.zeros_like(crop), crop)

    monkeypatch.setattr(gpu_check, "tensorrt_available", lambda: True)
    monkeypatch.setattr(edgeweed, "load", load)
    assert gpu_check.backend_row(Path("mine.onnx"), "tensorrt", [np.zeros((10, 10, 3), np.uint8)]).verdict == verdict
