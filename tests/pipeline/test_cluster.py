"""Two real worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import time

import growhead
import numpy as np
import pytest
from growhead import GrowheadError
from growhead.pipeline.store.files import read_arrays
from helpers import GROWHEAD, QUICK, TINY, as_flags, assert_close, weights_of, write_photos

# SGD, because Adam turns rounding differences in gradients near 0 into whole steps.
EXACT = {"precision": "float32", "optimizer": "sgd", "learning_rate": 0.01}
RUN = QUICK | EXACT | {"tasks": "2x2", "method": "predkd+ewc", "fisher_examples": 7}
# The second worker may create nothing, whatever it tries.
READ_ONLY = """
import os, runpy, sys
def watch(event, arguments):
    opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    writes = opens or event in ("os.mkdir", "os.rename", "os.remove")
    if writes and str(arguments[0]).startswith(os.environ["WATCHED"]):
        print("wrote", event, arguments, file=sys.stderr, flush=True)
        os._exit(99)
sys.addaudithook(watch)
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def start_workers(command, watched):
    with socket.socket() as first, socket.socket() as second:
        first.bind(("127.0.0.1", 0))
        second.bind(("127.0.0.1", 0))
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]}
    workers = []
    for index, python in enumerate(([sys.executable], [sys.executable, "-c", READ_ONLY])):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        environment = os.environ | {"TF_CONFIG": config, "WATCHED": str(watched), "no_proxy": "127.0.0.1"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        workers.append(subprocess.Popen([*python, *map(str, command)], env=environment, **pipes))
    return workers


def finish(workers):
    try:
        outputs = [worker.communicate(timeout=240) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0], [errors[-2000:] for _, errors in outputs]
    return outputs


def test_a_job_resumes_after_a_worker_is_killed_and_matches_one_process(tmp_path):
    options, out = RUN | {"epochs": 4}, tmp_path / "two"
    command = [GROWHEAD[1], *as_flags(options), f"--output_dir={out}"]
    chief, other = start_workers(command, out)
    try:
        while not (out / "stages/.partial.002").exists() or not (out / "stages/.checkpoint.npz").exists():
            assert chief.poll() is None and other.poll() is None, other.communicate()[1][-2000:]
            time.sleep(0.005)
        other.kill()
        errors = chief.communicate(timeout=120)[1]
        assert chief.returncode and "again to resume" in errors and "Traceback" not in errors
    finally:
        for worker in (chief, other):
            worker.kill()
            worker.communicate()
    assert "Resuming task 2 after epoch" in finish(start_workers(command, out))[0][1]
    alone, together = growhead.run(tmp_path / "one", **options), json.loads((out / "results.json").read_text())
    assert "2 workers" in together["hardware"] and len(list(out.glob("tensorboard/*"))) == 2
    assert_close(weights_of(out / "stages/002"), weights_of(tmp_path / "one/stages/002"), 2e-3)
    fishers = (list(read_arrays(run / "stages/002/fisher.npz").values()) for run in (out, tmp_path / "one"))
    assert_close(*fishers, 2e-3)
    assert together["global_accuracy"][-1] == pytest.approx(alone["global_accuracy"][-1], abs=0.015)


def test_uneven_shards_and_a_task_smaller_than_the_batch(tmp_path):
    photos = write_photos(tmp_path / "photos", ["red", "green", "blue"], 7)  # 15 to train on, in a batch of 32
    (photos / "red" / "broken.png").write_text("?")
    trained = TINY | EXACT | {"method": "predkd", "epochs": 3}
    script = f"""
import growhead
growhead.learn({str(tmp_path / "two/trained")!r}, {str(photos)!r}, **{trained})
growhead.learn({str(tmp_path / "two/analytic")!r}, {str(photos)!r}, test={str(photos)!r}, **{TINY})
"""
    (tmp_path / "job.py").write_text(script)
    finish(start_workers([tmp_path / "job.py"], tmp_path / "two"))
    growhead.learn(tmp_path / "one/trained", photos, **trained)
    growhead.learn(tmp_path / "one/analytic", photos, **TINY)
    assert_close(*(weights_of(tmp_path / side / "trained/versions/001") for side in ("one", "two")), 1e-4)
    one, two = (read_arrays(tmp_path / side / "analytic/versions/001/statistics.npz") for side in ("one", "two"))
    assert two["counts"].tolist() == [7, 7, 7]
    for name in one:
        np.testing.assert_allclose(two[name], one[name], atol=1e-5)


@pytest.mark.parametrize(
    "config",
    [
        "{",
        '{"cluster": {"master": ["a:1"], "worker": ["b:1"]}}',
        '{"cluster": {"worker": ["a:1", "b:1"]}, "task": {"type": "ps", "index": 0}}',
    ],
)
def test_a_bad_tf_config_stops_learning_but_not_predicting(config, model, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", config)
    photos = write_photos(tmp_path / "p", ["yellow"])
    with pytest.raises(GrowheadError, match="TF_CONFIG: expected"):
        growhead.learn(model, photos)
    assert len(growhead.load(model).predict(photos)) == 10
