"""A result depends on its inputs: not on neighbours, earlier tries, threads or processes."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import growhead
import numpy as np
import pytest
from growhead import GrowheadError
from growhead.pipeline import machine
from growhead.pipeline.networks import runtimes
from growhead.pipeline.store.checkpoints import save_checkpoint
from helpers import QUICK, TINY, as_flags, batch, call, pictures, write_photos

FORKING = """
import multiprocessing, sys, growhead
model = growhead.load(sys.argv[1])
def label(_): return model.predict(sys.argv[2])[0].label
print(label(0), *multiprocessing.get_context("fork").Pool(1).map(label, [0]))
"""


def test_a_broken_file_keeps_its_row(model, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8")
    images = [pictures("red", 1)[0], tmp_path / "cut.jpg", pictures("blue", 1)[0]]
    rows = growhead.load(model).probabilities(images)
    assert np.isnan(rows).all(1).tolist() == [False, True, False] and rows[2].argmax() == 0
    assert [bool(answer.error) for answer in growhead.load(model).predict(images)] == [False, True, False]


def test_a_model_predicts_after_a_fork(model, tmp_path):
    assert call(sys.executable, "-c", FORKING, model, write_photos(tmp_path / "p", ["red"])).stdout == "red red\n"


def test_exports_in_threads_leave_standard_error_alone(model, tmp_path):
    before = os.fstat(2)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(growhead.load(model).export, [tmp_path / f"{name}.onnx" for name in "abcd"]))
    assert os.path.samestat(before, os.fstat(2))


def test_a_pruned_version_still_answers_and_says_why_it_cannot_be_exported(model, tmp_path):
    opened = growhead.load(model)
    growhead.rename(model, "red", "rouge")
    growhead.rename(model, "blue", "bleu")
    assert opened.predict(pictures("red", 1))[0].label == "red"
    with pytest.raises(GrowheadError, match="Load the model again"):
        opened.export(tmp_path / "m.onnx")


def test_a_run_is_not_resumed_with_an_edited_plugin(tmp_path, cli):
    plugin = tmp_path / "mine.py"
    code = "import growhead\ngrowhead.register_head('mine')(lambda s: (s.means.T, {} * s.counts))"
    command = ["run", "--dataset=digits", "--tasks=2", "--method=analytic", "--head=mine", *as_flags(TINY)]
    command += [f"--plugin={plugin}", f"--output_dir={tmp_path / 'run'}"]
    plugin.write_text(code.format(0))
    cli(*command)
    plugin.write_text(code.format(1))
    assert "before the plug-in was changed" in cli(*command, status=2).err


def test_a_first_task_that_was_stopped_is_not_resumed_under_other_terms(tmp_path, monkeypatch):
    def save_and_stop(*arguments):
        save_checkpoint(*arguments)
        raise KeyboardInterrupt

    options = TINY | {"epochs": 3, "batch_size": 8}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("growhead.pipeline.training.fitting.save_checkpoint", save_and_stop)
        growhead.learn(tmp_path / "m", batch(["red", "blue"]), method="predkd", **options)
    assert growhead.learn(tmp_path / "m", batch(["red", "blue"]), method="predkd+si", **options).update


def test_one_new_class_leaves_confidences_meaningful_and_must_be_learned(tmp_path):
    options = {"method": "predkd+l2", "batch_size": 8, "learning_rate": 0.01, "augment": "none"}
    growhead.learn(tmp_path / "m", batch(["red", "blue"], 20), **options, **TINY, epochs=30)
    test = batch(["red", "blue", "green"], seed=1)
    with pytest.raises(GrowheadError, match="did not learn 'green'"):
        growhead.learn(tmp_path / "m", batch(["green"]), test=test, epochs=1, learning_rate=1e-9, max_drop=1)
    growhead.learn(tmp_path / "m", batch(["green"]), learning_rate=1e-3)
    assert growhead.load(tmp_path / "m").stage.manifest.calibration.temperatures[0] < 10


def test_the_two_balancing_ratios_share_no_later_stage(tmp_path):
    options = QUICK | {"tasks": "4,2", "loss": "balanced_bce", "method": "predkd", "reuse": True, "epochs": 1}
    heads = []
    for ratio in ("task", "seen"):
        growhead.run(tmp_path / ratio, **options, balance_over=ratio)
        heads.append(growhead.load(tmp_path / ratio).probabilities(pictures("red", 1)))
    assert np.abs(heads[0] - heads[1]).max() > 1e-4


def test_a_driver_without_cuda_keeps_the_fast_path_and_gets_one_line(model, tmp_path, cli, monkeypatch):
    monkeypatch.setattr(machine, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(machine, "has_cuda_libraries", lambda: False)
    assert isinstance(growhead.load(model).classifier.networks[0], runtimes.OnnxRuntime)
    assert cli("predict", model, write_photos(tmp_path / "p", ["red"], 1)).err == machine.GPU_ADVICE + "\n"
