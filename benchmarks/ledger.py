"""Size and time of a model with many updates, on made-up features. Prints the table of docs/updates.md.

python benchmarks/ledger.py [--updates=500] [--classes=1000] [--photos=100000] [--width=1536]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import growhead
import numpy as np
import onnx
from growhead.models.heads.summaries import ClassSummary
from growhead.pipeline import editing
from growhead.pipeline.console import Listener, reporting_to
from growhead.pipeline.store import pusher
from growhead.pipeline.store.ledger import Contribution, new_id
from growhead.pipeline.store.manifest import Entry, Update
from growhead.pipeline.store.stages import current_stage
from processes import heading, show

SIDE = 32
RANDOM = np.random.default_rng(0)


def write_backbone(path: Path, width: int) -> Path:
    """Its features are an image's first values, so it costs no time."""
    text = f"""
        <ir_version: 8, opset_import: ["": 13]>
        pixels (uint8[n, {SIDE}, {SIDE}, 3] x) => (float[n, {width}] y)
        <int64[1] start = {{0}}, int64[1] stop = {{{width}}}, int64[1] axis = {{1}}>
        {{ values = Cast<to=1>(x)  flat = Flatten(values)  y = Slice(flat, start, stop, axis) }}"""
    onnx.save(onnx.parser.parse_model(text), path)
    return path


def photos_of(name: str, count: int) -> tuple[np.ndarray, list[str]]:
    centre = RANDOM.normal(128, 20, (SIDE, SIDE, 3))
    return np.uint8(RANDOM.normal(centre, 20, (count, SIDE, SIDE, 3)).clip(0, 255)), [name] * count


def made_up_ledger(options: argparse.Namespace) -> list[Contribution]:
    """Each update has photos of four classes, and each class is in several updates."""
    centres, count = RANDOM.normal(0, 0.7, (options.classes, options.width)), options.photos // options.updates // 4
    ledger = []
    for number in range(options.updates):
        labels = [(4 * number + offset) % options.classes for offset in range(4)]
        features = {label: RANDOM.normal(centres[label], 0.7, (count, options.width)) for label in labels}
        update = Update(new_id(), pusher.now(), [Entry(label, f"class {label}", count) for label in labels], key="00")
        digests = {label: RANDOM.integers(0, 2**63, count, np.uint64) for label in labels}
        ledger.append(
            Contribution(update, digests, {key: ClassSummary.of(own, count) for key, own in features.items()})
        )
    return ledger


def main(options: argparse.Namespace, model: Path) -> None:
    def row(label: str, work: Callable[[], object]) -> None:
        began = time.perf_counter()
        work()
        seconds = time.perf_counter() - began
        megabytes = sum(path.stat().st_size for path in current_stage(model).path.glob("*.npz")) / 1e6
        show(label, f"{seconds:.1f}", f"{megabytes:.0f}")

    growhead.learn(model, photos_of("first", 5), backbone=write_backbone(model.with_name("pixels.onnx"), options.width))
    ledger, stage = made_up_ledger(options), current_stage(model)
    editing.rebuild(model, stage, replace(stage.manifest, classes=editing.classes_of([], ledger)), ledger)
    oldest, second = ledger[0].update, ledger[1].update
    del ledger
    heading("Command", "Seconds", "Statistics, MB")
    row("`learn`, 200 photos", lambda: growhead.learn(model, photos_of("new", 200)))
    row("`undo`, the oldest update", lambda: growhead.undo(model, oldest.id))
    row("`relabel`", lambda: growhead.relabel(model, second.id, second.entries[0].name, "new"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for flag, default in {"updates": 500, "classes": 1000, "photos": 100_000, "width": 1536}.items():
        parser.add_argument(f"--{flag}", type=int, default=default)
    with tempfile.TemporaryDirectory() as scratch, reporting_to(Listener()):
        main(parser.parse_args(), Path(scratch, "model"))
