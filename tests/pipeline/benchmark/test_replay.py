import json

import growhead
import numpy as np
import pytest
from growhead import GrowheadError
from growhead.pipeline.store.files import read_arrays
from helpers import GROWHEAD, QUICK, TINY, as_flags, call, write_photos

OPTIONS = QUICK | {"tasks": "2x3", "epochs": 5, "augment": "none", "loss": "softmax", "reuse": True}
OPTIONS |= {"learning_rate": 0.003}


@pytest.fixture(scope="module")
def naive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    return folder, growhead.run(folder / "naive", **OPTIONS, method="naive")


@pytest.mark.parametrize("method", ["rehearsal", "lwf+rehearsal", "dgr", "deepinversion", "abd"])
def test_each_baseline_beats_naive_on_digits_and_says_what_it_is(method, naive, cli):
    folder, plain = naive
    own = {"coreset_size": 30} if "rehearsal" in method else {"generator_steps": 300}
    results = growhead.run(folder / method, **OPTIONS, **own, method=method)
    assert results["final_accuracy"] > plain["final_accuracy"] + 0.1 and not plain["old_images"]
    stage = folder / method / "stages/002"
    assert "images" in json.loads((stage / "manifest.json").read_text())["old_images"]
    assert f"not free of rehearsal: its method {results['old_images']}" in cli("info", stage).out
    assert results["old_images"] in growhead.report(folder / method, folder / "report").read_text()
    kept = {"rehearsal": ["coreset.npz"], "dgr": ["generator.npz"]}.get(method.split("+")[-1], [])
    assert [path.name for path in stage.glob("*.npz")] == kept


def test_a_coreset_is_even_and_loses_a_removed_class(tmp_path):
    model, options = tmp_path / "m", TINY | {"method": "rehearsal", "coreset_size": 12, "epochs": 1}
    growhead.learn(model, write_photos(tmp_path / "a", ["blue", "green"]), **options)
    growhead.learn(model, write_photos(tmp_path / "b", ["red"]))
    assert np.bincount(read_arrays(model / "versions/002/coreset.npz")["labels"]).tolist() == [4, 4, 4]
    growhead.remove(model, "green", force=True)
    coreset = read_arrays(model / "versions/003/coreset.npz")
    assert coreset["images"].mean((1, 2)).argmax(1).tolist() == [[2, 0][label] for label in coreset["labels"]]
    with pytest.raises(GrowheadError, match="learned with it"):
        growhead.learn(model, write_photos(tmp_path / "c", ["cyan"]), method="dgr")


def test_generators_train_on_jax(python_without_tensorflow, tmp_path):
    flags = as_flags(OPTIONS | {"generator_steps": 2, "epochs": 1, "methods": "dgr,abd", "output_dir": tmp_path})
    printed = call(python_without_tensorflow, GROWHEAD[1], "sweep", *flags, JAX_NUM_CPU_DEVICES="2").stdout
    assert "rebuilds images" in printed and "generates images" in printed
