import json
import shutil
import signal
import subprocess

import growhead
import keras
import pytest
import soak
import tensorflow as tf
from growhead import GrowheadError
from helpers import GROWHEAD, QUICK, as_flags


def test_a_short_soak(tmp_path):
    counts, _ = soak.soak(8, 0, tmp_path, ["learn", "undo", "relabel", "remove", "merge"])
    assert sum(counts.values()) == 8
    assert "stopped" in {outcome for _, _, outcome in counts}


def test_a_full_device_gets_advice(cli, tmp_path):
    def greedy(batch):
        side = keras.ops.cast(keras.ops.sum(batch.present), "int32") * 2**22
        return keras.ops.sum(keras.ops.tile(batch.logits[:1, :1], (side, side)))

    growhead.register_term("greedy")(greedy)
    printed = cli("run", *as_flags(QUICK), "--method=greedy", f"--output_dir={tmp_path / 'run'}", status=1)
    assert "out of memory. Try a smaller --batch_size (now 32)" in printed.err and len(printed.err) < 600


def test_tensorflows_full_disk_is_not_taken_for_a_full_device(cli, tmp_path, monkeypatch):
    def export(*args, **kwargs):
        raise tf.errors.ResourceExhaustedError(None, None, "variables.data; No space left on device")

    monkeypatch.setattr(keras.Model, "export", export)
    printed = cli("run", *as_flags(QUICK), "--saved_model", f"--output_dir={tmp_path / 'run'}", status=1)
    assert "the disk is full" in printed.err and not list(tmp_path.glob("run/stages/[0-9]*"))


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_stop_that_a_library_turns_into_its_own_error_is_still_a_stop(name, tmp_path):
    plugin = tmp_path / "library.py"
    plugin.write_text(f"import signal\ntry: signal.raise_signal(signal.{name})\nfinally: raise ImportError")
    command = [*GROWHEAD, "info", "model", f"--plugin={plugin}"]
    done = subprocess.run(
        command, capture_output=True, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    assert done.returncode == 130 and "again to resume" in done.stderr and "Traceback" not in done.stderr


def test_altered_results_are_not_reported(finished_run, tmp_path):
    results = json.loads((finished_run / "results.json").read_text())
    (tmp_path / "results.json").write_text(json.dumps(results | {"final_accuracy": 0.99}))
    with pytest.raises(GrowheadError, match="is damaged"):
        growhead.report(tmp_path, tmp_path / "report")
    shutil.copy(finished_run / "results.json", tmp_path)
    assert growhead.report(tmp_path, tmp_path / "report").exists()
