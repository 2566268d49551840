import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import growhead
import keras
import numpy as np
import pytest
from growhead import GrowheadError
from growhead.pipeline.data import reading, sources
from growhead.pipeline.training.tf_engine import TensorFlowEngine
from helpers import DIGITS, GROWHEAD, QUICK, as_flags, assert_close, call, snapshot, weights_of, write_photos
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

FINISHED = DIGITS | {"method": "predkd+ewc", "fisher_examples": 20}


def test_results_agree_with_the_saved_model(finished_run):
    from growhead.configs.benchmark import Benchmark
    from growhead.pipeline.benchmark.datasets import load_dataset

    results = json.loads((finished_run / "results.json").read_text())
    assert [len(row) for row in results["global_accuracy"] + results["local_accuracy"]] == [1, 2, 3] * 2
    assert results["cka"]["penultimate"][0] == pytest.approx(1) and results["cka"]["penultimate"][2] < 1
    test = load_dataset(Benchmark("digits")).test
    for model, accuracy in (
        (finished_run, results["final_accuracy"]),
        (finished_run / "stages/002", results["accuracy_curve"][1]),
    ):
        assert growhead.load(model).evaluate((test.pixels(8), test.labels))["accuracy"] == pytest.approx(accuracy)


def test_tensorboard_has_everything(finished_run):
    log = EventAccumulator(str(finished_run / "tensorboard")).Reload()
    expected = {"loss/classification", "loss/predkd", "loss/ewc", "train/learning_rate", "train/images_per_second"}
    assert expected | {"results/final_accuracy", "cka/linear", "analysis/recency_bias"} <= set(log.Tags()["scalars"])
    curve = [event.value for event in log.Scalars("results/final_accuracy")]
    assert log.Scalars("results/average_incremental_accuracy")[-1].value == pytest.approx(np.mean(curve))
    assert [event.step for event in log.Scalars("global_accuracy/task_2")] == [2, 3]
    assert [event.step for event in log.Scalars("loss/total")] == [1, 2, 3, 4, 5, 6]
    assert log.Images("accuracy_matrices")[-1].encoded_image_string.startswith(b"\x89PNG")
    assert log.PluginTagToContent("hparams")


def test_the_teacher_works_without_growhead(finished_run):
    script = """
import sys; sys.modules["growhead"] = None
import keras, numpy as np, tensorflow as tf
images = np.random.default_rng(0).uniform(0, 255, (3, 8, 8, 3)).astype("float32")
teacher = keras.saving.load_model("model.keras")
assert not teacher.trainable_weights
saved = tf.saved_model.load("teacher")
np.testing.assert_allclose(saved.serve(images), teacher(images), atol=1e-5)
print(teacher.output_shape)
"""
    assert call(sys.executable, "-c", script, cwd=finished_run / "stages/002").stdout == "(None, 4)\n"


def test_one_compiled_step_serves_all_tasks_and_the_teacher_never_moves(tmp_path, monkeypatch):
    engines, unload = [], TensorFlowEngine.unload

    def inspect(engine):
        if engines:
            held = [v.numpy() for v in keras.tree.flatten(engine._variables[1].teacher.fixed)]
            parent = keras.saving.load_model(tmp_path / "run" / "stages" / f"{len(engines):03d}" / "model.keras")
            assert_close(held, [v.numpy() for v in parent.weights if "moving" in v.name], 0)
            assert not np.allclose(held[0], engine.state().weights.fixed[0])
        engines.append(engine)
        unload(engine)

    monkeypatch.setattr(TensorFlowEngine, "unload", inspect)
    growhead.run(tmp_path / "run", **QUICK | {"tasks": "3,1,2"})
    assert len(engines) == 3 and len(set(engines)) == 1
    assert engines[0]._train.experimental_get_tracing_count() == 1


def test_a_killed_run_ends_where_an_uninterrupted_one_does(tmp_path):
    dropout = [
        keras.layers.Conv2D(8, 3, 2),
        keras.layers.Conv2D(8, 2),
        keras.layers.BatchNormalization(),
        keras.layers.Dropout(0.2),
    ]
    keras.Sequential([keras.Input((8, 8, 3)), *dropout]).save(tmp_path / "net.keras")
    options = QUICK | FINISHED | {"epochs": 30, "backbone": tmp_path / "net.keras", "saved_model": False}
    command = [*GROWHEAD, *as_flags(options), f"--output_dir={tmp_path / 'killed'}"]
    stages = tmp_path / "killed" / "stages"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not (stages / ".partial.002").exists() or not (stages / ".checkpoint.npz").exists():
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    assert "Resuming task 2 after epoch" in call(*command).stderr
    whole = growhead.run(tmp_path / "whole", **options)
    assert_close(weights_of(stages / "003"), weights_of(tmp_path / "whole/stages/003"), 0)
    resumed = json.loads((tmp_path / "killed" / "results.json").read_text())
    assert (resumed["global_accuracy"], resumed["cka"]) == (whole["global_accuracy"], whole["cka"])
    assert sorted(path.name for path in stages.iterdir()) == ["001", "002", "003"]


def test_a_finished_run_is_left_alone_and_a_changed_one_refused(finished_run, tmp_path, cli):
    run = shutil.copytree(finished_run, tmp_path / "run")
    before = snapshot(run)
    assert "Final accuracy" in cli(f"--flagfile={run / 'config.flags'}", f"--output_dir={run}").out
    refusal = cli("run", *as_flags(FINISHED), "--epochs=3", f"--output_dir={run}", status=2)
    assert "--epochs was 2, now 3" in refusal.err
    np.savez(
        tmp_path / "other.npz",
        **{f"{k}_{s}": v for k, v in zip("xy", (np.zeros((9, 8, 8)), range(9))) for s in ("train", "test")},
    )
    with pytest.raises(GrowheadError, match="other images"):
        growhead.run(run, **FINISHED | {"dataset": tmp_path / "other.npz"})
    assert snapshot(run) == before
    (run / "stages/003/fisher.npz").write_bytes(b"")
    with pytest.raises(GrowheadError, match="fisher.npz is damaged"):
        growhead.run(run, **FINISHED)


def test_a_nan_loss_stops_the_run_and_keeps_finished_stages(tmp_path):
    growhead.register_term("late")(lambda batch: keras.ops.sqrt(1 - keras.ops.sum(batch.absent)))
    with pytest.raises(GrowheadError, match="NaN or infinite in task 2"):
        growhead.run(tmp_path / "run", **QUICK, method="late")
    assert [path.name for path in (tmp_path / "run/stages").iterdir()] == ["001"]
    assert not json.loads((tmp_path / "run/results.json").read_text())["complete"]


def test_a_reused_first_task_changes_no_result(finished_run, tmp_path):
    shutil.copytree(finished_run, tmp_path / "other")
    reusing = growhead.run(tmp_path / "a", **QUICK | {"reuse": True}, method="predkd+l2")
    alone = growhead.run(tmp_path / "b", **QUICK, method="predkd+l2")
    assert (reusing["reused_stages"], alone["reused_stages"]) == (1, 0)
    assert_close(weights_of(tmp_path / "a/stages/003"), weights_of(tmp_path / "b/stages/003"), 0)


def test_methods_rank_as_they_should(tmp_path):
    options = {"flagfile": "quickstart", "tasks": "3x2", "saved_model": False}
    found = {m: growhead.run(tmp_path / m, **options, epochs=8, method=m) for m in ("naive", "predkd+l2", "joint")}
    found["analytic"] = growhead.run(tmp_path / "analytic", **options, method="analytic")
    naive, penalised, joint, analytic = (results["final_accuracy"] for results in found.values())
    assert naive + 0.15 < penalised < joint and min(joint, analytic) > 0.9
    assert found["naive"]["global_forgetting"] > found["predkd+l2"]["global_forgetting"] + 0.2


def test_no_stage_reads_an_earlier_tasks_images(tmp_path, monkeypatch):
    for split in ("train", "test"):
        write_photos(tmp_path / "data" / split, ["red", "green", "blue"], 6)
    read, decode = set(), sources.decode

    def spy(file, size):
        path = Path(file.name)
        if "train" in path.parts:
            read.add((len(list(tmp_path.glob("run/stages/0*"))), path.parent.name))
        return decode(file, size)

    for module in (sources, reading):
        monkeypatch.setattr(module, "decode", spy)
    options = {"dataset": tmp_path / "data", "tasks": "3x1", "method": "lwf+featkd", "featkd_layer": "stack1_out"}
    results = growhead.run(tmp_path / "run", **QUICK | options)
    assert read == set(enumerate(results["classes"]))


def test_a_users_model_is_copied_and_its_frozen_layers_stay_so(tmp_path):
    frozen, free = keras.layers.Conv2D(4, 3, trainable=False, name="frozen"), keras.layers.Conv2D(4, 3, name="free")
    backbone = keras.Sequential([keras.Input((8, 8, 3)), frozen, free])
    before = backbone.get_weights()
    growhead.run(tmp_path / "run", **QUICK | {"backbone": backbone, "image_size": 0, "tasks": "2x2"})
    assert_close(backbone.get_weights(), before, 0)
    after = weights_of(tmp_path / "run/stages/002")
    assert_close(after[:2], before[:2], 0)
    assert not np.allclose(after[2], before[2])


def test_a_jax_run_needs_no_tensorflow_and_exports_later(python_without_tensorflow, tmp_path):
    call(python_without_tensorflow, GROWHEAD[1], *as_flags(FINISHED), f"--output_dir={tmp_path / 'run'}")
    assert json.loads((tmp_path / "run/results.json").read_text())["backend"] == "jax"
    assert EventAccumulator(str(tmp_path / "run/tensorboard")).Reload().Scalars("loss/ewc")[-1].value > 0
    assert (growhead.load(tmp_path / "run").export(tmp_path / "served") / "saved_model.pb").exists()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--tasks=6x2", "needs 12 classes"),
        ("--dataset=./missing", "does not exist"),
        ("--backbone=missing.keras", "does not exist"),
        ("--method=predkb", "Did you mean predkd"),
        ("--epochs=-1", "at least 1"),
        ("stray", "only flags"),
    ],
)
def test_mistakes_are_refused_before_any_work(cli, tmp_path, flag, message):
    assert message in cli("run", *as_flags(QUICK), flag, f"--output_dir={tmp_path / 'run'}", status=2).err
    assert not (tmp_path / "run").exists()
