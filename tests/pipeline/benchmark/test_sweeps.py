import growhead
import pytest
from growhead import GrowheadError
from growhead.pipeline.training.tf_engine import TensorFlowEngine
from helpers import DIGITS, as_flags

SMALL = DIGITS | {"tasks": "2x2"}


def test_a_sweep_shares_stages_sheds_weights_and_resumes(tmp_path, cli, monkeypatch):
    flags = [
        *as_flags(SMALL),
        "--methods=naive,predkd",
        "--seeds=0,1",
        "--shed_weights",
        f"--output_dir={tmp_path / 's'}",
    ]
    stopped = cli("sweep", *flags, "--budget_minutes=0.005")
    assert "time budget is spent" in stopped.err and "No run has finished" in stopped.out
    printed = cli("sweep", *flags)
    assert printed.err.count("takes the weights already trained") == 2 and "±" in printed.out
    assert len(list(tmp_path.glob("s/*/results.json"))) == 4 and not list(tmp_path.glob("s/*/stages/*"))
    next((tmp_path / "s").glob("naive-seed0-*")).rename(tmp_path / "s/naive-seed0-named-otherwise")
    monkeypatch.delattr(TensorFlowEngine, "train")
    assert cli("sweep", *flags).out == printed.out
    with pytest.raises(GrowheadError, match="shed its weights"):
        growhead.load(next((tmp_path / "s").iterdir()))


def test_a_bad_row_is_refused_before_any_run(tmp_path):
    for row in ("method=lwf tasks=20x1", "method=what", "colour=red"):
        with pytest.raises(GrowheadError):
            growhead.sweep(tmp_path / "s", **SMALL, row=["method=naive", row])
    assert not (tmp_path / "s").exists()


def test_tuning_scores_validation_images_and_writes_the_best(tmp_path, cli):
    (tmp_path / "recipe").write_text("\n".join(as_flags(SMALL | {"tasks": "5x2"})))
    assert (
        "--tasks=4x10 needs 40"
        in cli("tune", f"--flagfile={tmp_path / 'recipe'}", f"--output_dir={tmp_path}", status=2).err
    )
    tuned = growhead.tune(tmp_path / "t", flagfile=tmp_path / "recipe", tasks="2x2", terms="l2", factors="0,100")
    tried = tuned.accuracy["l2_weight"]
    assert list(tried) == [0, 50] and tried[tuned.best["l2_weight"]] == max(tried.values())
    assert (tmp_path / "t/tuned.flags").read_text() == f"--l2_weight={tuned.best['l2_weight']}\n"
    assert all("--validation=0.1\n" in path.read_text() for path in tmp_path.glob("t/*/config.flags"))
    with pytest.raises(GrowheadError, match="never scores test images"):
        growhead.tune(tmp_path / "t", validation=0)
