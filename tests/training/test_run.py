import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import cv2
import pytest
import torch

import edgeweed
from edgeweed.backends import torch_runner
from edgeweed.core.errors import EdgeweedError, InputError, ModelOutputError
from edgeweed.networks.checkpoint import load_checkpoint
from edgeweed.training.folder import BEST, CURVES, LAST, claim_folder
from edgeweed.training.launch import carry_out, resumed_run
from edgeweed.training.optimise import Optimisers
from edgeweed.training.plan import make_plan
from edgeweed.training.report import why_undertrained
from edgeweed.training.settings import TrainSettings
from edgeweed.training.start import BASE_FILE, first_network, new_network
from tests.support import assert_refused, edgeweed_command


def finish(run):
    carry_out(run, lambda: True)
    return load_checkpoint(run.folder / LAST)


def test_furrow_learns_and_leaves_its_files(start_run, plots):
    run = start_run(epochs=60, rate=0.03)
    finish(run)
    assert {path.name for path in run.folder.iterdir()} == {BEST, LAST, CURVES}
    assert run.progress.scores[-1]["mIoU"] > 0.7
    plants = edgeweed.load(run.folder / BEST)(cv2.imread(str(plots / "val/images/0.png")))
    true = cv2.imread(str(plots / "val/masks/0.png"), cv2.IMREAD_GRAYSCALE)
    assert plants.weed_mask[true == 2].mean() > 0.7
    assert plants.weed_mask[true == 1].mean() < 0.05


@pytest.mark.parametrize(
    ("network", "optimiser"), [("furrow-small", "muon"), ("furrow-small", "sgd"), ("dsc-deeplabv3plus", "adamw")]
)
def test_a_resumed_run_ends_where_an_unbroken_one_does(start_run, cpu, network, optimiser):
    whole = finish(start_run(network, "whole", epochs=2, optimiser=optimiser))
    broken, steps = start_run(network, "broken", epochs=2, optimiser=optimiser), itertools.count(1)
    carry_out(broken, lambda: next(steps) < 3)
    assert (broken.progress.step, broken.progress.finished) == (3, False)
    torch.testing.assert_close(finish(resumed_run(broken.folder, cpu)).weights, whole.weights)
    with pytest.raises(InputError, match="is finished"):
        resumed_run(broken.folder, cpu)
    with pytest.raises(InputError, match="only weights"):
        resumed_run(broken.folder / BEST, cpu)


@pytest.mark.slow
def test_a_killed_command_resumes(plots, tmp_path):
    command = [sys.executable, "-m", "edgeweed", "train", "furrow-small", plots, "--size", "96", "--epochs", "12"]
    with subprocess.Popen([*command, "--batch", "2", "--out", tmp_path], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / LAST).exists():
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    result = edgeweed_command("train", "--resume", tmp_path, "--json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["epochs"] == 12
    assert "this model is undertrained" in result.stderr


@pytest.mark.slow
def test_two_processes_share_a_run(plots, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    torchrun += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    options = ["--size", "64", "--batch", "2", "--epochs", "2", "--out", tmp_path, "--json"]
    command = [*torchrun, "-m", "edgeweed", "train", "yolov10n", plots, *options]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["best"] == str(tmp_path / BEST)
    assert load_checkpoint(tmp_path / LAST).training["progress"]["step"] == 4  # 8 photos, 2 at a time each, twice


def test_a_time_budget_ends_the_run_with_its_schedule(start_run, monkeypatch):
    monkeypatch.setattr("edgeweed.training.run.now_s", itertools.count(step=5).__next__)
    run = start_run(epochs=None, minutes=1.0)
    finish(run)
    assert run.progress.finished
    assert 60 <= run.progress.seconds <= 75
    assert run.progress.losses[-1]["rate"] < 0.3 * run.plan.recipe.rate


def test_bf16_trains_on_a_cpu(start_run):
    runs = (start_run(out=name, precision=name, size="64", batch=8) for name in ("fp32", "bf16"))
    plain, mixed = (finish(run).training["progress"] for run in runs)
    assert mixed["losses"][0]["pixel"] != plain["losses"][0]["pixel"]
    assert mixed["losses"][0]["pixel"] == pytest.approx(plain["losses"][0]["pixel"], rel=0.1)


@pytest.mark.parametrize("keys", [{"keep": "weed"}, {"crop": ("weed",), "weed": ("crop",), "merge": True}, {}])
def test_fine_tuning_keeps_what_each_class_has_learnt(start_run, keys):
    earlier = start_run(out="earlier")
    weights = finish(earlier).weights
    plan = start_run(start=str(earlier.folder / LAST), **keys).plan
    taken = first_network(plan).state_dict()
    assert torch.equal(taken["down.1.0.conv.weight"], weights["down.1.0.conv.weight"])
    soil, crop, weed = weights["head.weight"].chunk(3)
    assert torch.equal(taken["head.weight"], torch.cat([soil, weed] if "keep" in keys else [soil, crop, weed]))


@pytest.mark.parametrize("roles", [{"grass": "weed", "onion": "crop", "dock": "weed"}, {"onion": "crop"}])
def test_a_new_species_starts_as_its_role_did_and_one_with_no_role_starts_anew(start_run, roles):
    earlier = start_run(out="earlier")
    soil, crop, weed = finish(earlier).weights["head.weight"].chunk(3)
    plan = start_run(start=str(earlier.folder / LAST)).plan
    plan = replace(plan, classes=("soil", "grass", "onion", "dock"), roles=roles | {"soil": "soil"})
    expected = torch.cat([soil, weed, crop, weed]) if "dock" in roles else new_network(plan).head.weight
    assert torch.equal(first_network(plan).head.weight, expected)


@pytest.mark.parametrize(
    ("steps", "weed_f1", "words"), [(20, 0.9, "it made 20 steps"), (5000, 0.1, "F1 is only 0.10"), (5000, 0.6, None)]
)
def test_a_run_that_is_plainly_undertrained_is_known(start_run, steps, weed_f1, words):
    run = start_run()
    run.progress.step = steps
    why = why_undertrained(run, {"weed cell F1": weed_f1, "crop cell F1": 0.9})
    assert words in why if words else why is None


def test_starter_names_the_bundled_base(start_run):
    base = load_checkpoint(BASE_FILE)
    taken = first_network(start_run(base.network, start="starter").plan).state_dict()
    assert all(torch.equal(value, base.weights[name]) for name, value in taken.items())


def test_validation_is_in_fp32_beside_a_gpu_so_no_engine_check_can_end_the_run(start_run, monkeypatch):
    def overflows(*arguments):
        raise ModelOutputError("it differs from the CPU")

    monkeypatch.setattr(torch_runner, "torch_gpu", lambda: "a GPU")
    monkeypatch.setattr(torch_runner, "CudaGraphRunner", overflows)
    run = start_run()
    assert finish(run).training["progress"]["finished"]
    with pytest.raises(ModelOutputError):
        edgeweed.load(run.folder / BEST)


def test_a_diverged_run_says_so(start_run):
    run = start_run()
    run._learner.network.head.bias.data[0] = torch.nan
    with pytest.raises(EdgeweedError, match="lower --rate"):
        finish(run)
    assert not list(run.folder.iterdir())


def test_a_long_run_follows_the_published_schedule_and_a_short_one_takes_adamw(plots):
    def plan(**keys):
        return make_plan(TrainSettings(network="hdms-yolo", data=[str(plots)], **keys), 1)

    long = plan(epochs=10_000)
    assert (long.recipe.optimiser, long.batches_an_update, long.size) == ("sgd", 4, (448, 640))
    optimisers = Optimisers(torch.nn.Sequential(torch.nn.Conv2d(1, 1, 1), torch.nn.BatchNorm2d(1)), long.recipe)
    for done, warm, expected in ((0, 0, [0, 0, 0.1]), (0, 1, [0.01] * 3), (1, 1, [0.0001] * 3)):
        optimisers.schedule(done, warm)
        assert [group["lr"] for group in optimisers.all[0].param_groups] == pytest.approx(expected)
    assert [group["weight_decay"] for group in optimisers.all[0].param_groups] == [0.0005, 0, 0]
    assert [long.makes_mosaics(step, step / 10_000) for step in (0, 9985, 9995)] == [True, True, False]
    assert (plan(minutes=5.0).recipe.optimiser, plan().recipe.rate) == ("adamw", 0.01 / 6)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"network": "furow"}, "did you mean furrow"),
        ({"size": "100"}, "multiples of 32"),
        ({"pretrained": True}, "no pretrained backbone"),
        ({"auxiliary": True}, "no auxiliary"),
        ({"precision": "fp16"}, "needs a GPU"),
        ({"crop": ("maize",)}, "no class 'maize'"),
        ({"start": "missing.safetensors"}, "cannot read"),
    ],
)
def test_a_refusal_leaves_nothing_behind(start_run, tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        start_run(**keys)
    assert not list(tmp_path.iterdir())


def test_boxes_train_furrow_but_no_instance_network(start_run, plots, tmp_path):
    shutil.copytree(plots / "train/images", tmp_path / "boxes/images")
    (tmp_path / "boxes/labels").mkdir()
    for index in range(7):
        (tmp_path / f"boxes/labels/{index}.txt").write_text("0 0.27 0.5 0.5 0.95\n1 0.75 0.5 0.4 0.8\n")
    (tmp_path / "boxes/data.yaml").write_text("train: images\nnames: [crop, weed]\n")
    trained = finish(start_run(data=[str(tmp_path / "boxes")]))
    assert trained.classes == ("soil", "crop", "weed")
    assert "mIoU" in trained.training["progress"]["scores"][-1]
    with pytest.raises(InputError, match="only boxes"):
        start_run("cpd-weednet", "other", data=[str(tmp_path / "boxes")])


def test_no_run_writes_over_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [str(claim_folder(None, "furrow")) for _ in range(2)] == ["runs/furrow", "runs/furrow-2"]
    (tmp_path / "runs/furrow" / LAST).touch()
    with pytest.raises(InputError, match="--resume"):
        claim_folder(tmp_path / "runs/furrow", "furrow")


def test_the_command_says_what_it_lacks():
    assert_refused(edgeweed_command("train", "furrow"), "name a network and its data")
    assert_refused(edgeweed_command("train", "--resume", "runs/a", "--epochs", "3"), "give nothing else")
