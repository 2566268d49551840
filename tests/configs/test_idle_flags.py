"""Every flag against every method: it takes effect, or it is refused."""

import growhead
import pytest
from growhead import GrowheadError
from growhead.configs import compatibility, registry
from growhead.configs.settings import GROUPS, Settings
from helpers import batch, snapshot

ALWAYS = "method task_heads seed backbone base_model image_size interpolation normalization"
TRAINING = "loss epochs batch_size optimizer learning_rate schedule weight_decay clip_norm freeze_batch_norm augment"
TRAINING += " precision shared_rate"
HEAD = "head features flips min_photos"
HEADS = {"task_heads": True}
# A method, its other settings, and the flags that it reads.
METHODS = [
    ("naive", {}, TRAINING),
    ("joint", {}, TRAINING),
    ("predkd", {}, f"{TRAINING} predkd_weight"),
    ("predkd", {"loss": "balanced_bce"}, f"{TRAINING} predkd_weight balance_over"),
    ("predkd", {"loss": "softmax"}, f"{TRAINING} predkd_weight temperature"),
    ("l2", {}, f"{TRAINING} l2_weight"),
    ("si", {}, f"{TRAINING} si_weight"),
    ("ewc", {}, f"{TRAINING} ewc_weight fisher_examples"),
    ("mas", {}, f"{TRAINING} mas_weight fisher_examples"),
    ("featkd", {}, f"{TRAINING} featkd_weight featkd_layer"),
    ("lwf", {}, f"{TRAINING} predkd_weight temperature"),
    ("lwf", HEADS, f"{TRAINING} predkd_weight temperature response_loss branch_layer added_nodes"),
    ("duplicate", HEADS, TRAINING),
    ("feature_extraction", HEADS, ""),
    ("rehearsal", {}, f"{TRAINING} coreset_size"),
    ("dgr", {}, f"{TRAINING} generator_steps"),
    ("deepinversion", {}, f"{TRAINING} generator_steps deepinversion_weight temperature"),
    ("abd", {}, f"{TRAINING} generator_steps abd_weight"),
    ("analytic", {}, f"{HEAD} shrinkage adapt_epochs quantization"),
    ("analytic", {"head": "ranpac"}, f"{HEAD} projection_width adapt_epochs quantization"),
    ("analytic", {"base_model": "theirs.onnx"}, "min_photos shrinkage extension quantization"),
    ("predkd+analytic", {}, f"{TRAINING} predkd_weight {HEAD} shrinkage"),
]
FLAGS = [*(name for group in GROUPS for name in group.names()), *(f"{term}_weight" for term in registry.BUILT_IN_TERMS)]


@pytest.mark.parametrize(("method", "options", "read"), METHODS)
def test_exactly_the_flags_that_a_method_reads_are_taken(method, options, read):
    settings = Settings.from_flags({"method": method, **options})
    taken = set()
    for flag in FLAGS:
        try:
            compatibility.refuse_idle({flag: settings.flags().get(flag, 1.0)}, [settings])
            taken.add(flag)
        except GrowheadError as error:
            assert f"--{flag} has no effect" in str(error)
    assert taken == {*ALWAYS.split(), *read.split()}


@pytest.mark.parametrize(
    "options", [{"epochs": 3}, {"max_drop": 0.2}, {"start_from": "other"}, {"photo_dir": "p"}, {"quality": "fast"}]
)
def test_learn_refuses_what_it_would_ignore(options, model, tmp_path):
    before = snapshot(model)
    photos = batch(["yellow"])
    with pytest.raises(GrowheadError, match="has no effect|cannot change"):
        growhead.learn(model, photos, **options)
    assert snapshot(model) == before


def test_a_loss_that_lwf_would_replace_and_a_built_in_name_are_refused(tmp_path):
    with pytest.raises(GrowheadError, match="always use softmax"):
        growhead.run(tmp_path, flagfile="quickstart", method="lwf", loss="bce")
    with pytest.raises(GrowheadError, match="built in"):
        growhead.register_head("fecam")
