"""Whole commands on photos: beside Avalanche, and alone at small and large sizes."""

import csv
import shutil
import sys
from argparse import Namespace
from pathlib import Path

import huggingface_hub
import numpy as np
from growhead.configs.settings import ANALYTIC_SIZE
from PIL import Image
from processes import GROWHEAD, WORKERS, Finished, heading, measure, show, typical

NATIVE_SIZE = 224  # that the ResNet was trained at


def _accuracy(finished: Finished) -> str:
    rows = list(csv.DictReader(finished.output.splitlines()))
    return f"{100 * np.mean([Path(row['path']).parent.name == row['label'] for row in rows]):.1f}"


def _enlarged(sources: list[Path], folder: Path) -> None:
    """12-megapixel copies, with noise so that they weigh as much as a camera's."""
    folder.mkdir(parents=True)
    noise = Image.effect_noise((4000, 3000), 40).convert("RGB")
    for index, source in enumerate(sources):
        large = Image.open(source).convert("RGB").resize(noise.size)
        Image.blend(large, noise, 0.1).save(folder / f"{index}.jpg", quality=90)


def side_by_side(options: Namespace, scratch: Path) -> None:
    train, test, large = options.photos / "train", options.photos / "test", scratch / "large"
    weights = huggingface_hub.hf_hub_download("timm/resnet18.tv_in1k", "model.safetensors")
    for folder in sorted(test.iterdir()):
        _enlarged(sorted(folder.iterdir())[:1], large / folder.name)
    new_cache = {"XDG_CACHE_HOME": str(scratch), "HF_HUB_CACHE": huggingface_hub.constants.HF_HUB_CACHE}

    def ours(command: str, photos: Path) -> Finished:
        return typical(options.runs, lambda n: measure(GROWHEAD, command, scratch / f"ours{n}", photos, **new_cache))

    def theirs(command: str, photos: Path, size: int) -> Finished:
        (scratch / str(size)).mkdir(exist_ok=True)
        worker = options.peers, WORKERS / "avalanche_photos.py", command, weights, size, scratch / str(size)
        return typical(options.runs, lambda _: measure(*worker, photos))

    first_use = measure(GROWHEAD, "learn", scratch / "first", train, **new_cache)
    heading("Command", "Tool", "Seconds", "growhead is", "Accuracy (%)", "Peak MB")
    for command, photos in (("learn", train), ("predict", test), ("predict", large)):
        label = f"`{command}`, {len(list(photos.glob('*/*')))} photos" + " of 12 MP" * (photos == large)
        tools = {"growhead": ours(command, photos)}
        if command == "learn":
            tools["growhead, first use (one run)"] = first_use
        for size in (ANALYTIC_SIZE,) if photos == large else (ANALYTIC_SIZE, NATIVE_SIZE):
            tools[f"Avalanche, {size} px"] = theirs(command, photos, size)
        for tool, finished in tools.items():
            ratio = f"{finished.seconds / tools['growhead'].seconds:.1f}x" if "Avalanche" in tool else ""
            accuracy = _accuracy(finished) if photos == test else ""
            show(label, tool, f"{finished.seconds:.1f}", ratio, accuracy, f"{finished.megabytes:.0f}")


def _noise_classes(folder: Path, classes: int) -> Path:
    random = np.random.default_rng(0)
    for index in range(5 * classes):
        path = folder / f"class{index // 5}" / f"{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8)).save(path)
    return folder


def commands(options: Namespace, scratch: Path) -> None:
    def row(label: str, *command: object, runs: int = 1, expect: int = 0) -> Finished:
        finished = typical(runs, lambda _: measure(*command, expect=expect))
        show(label, f"{finished.seconds:.1f}", f"{finished.megabytes:.0f}")
        return finished

    classes, model = sorted((options.photos / "train").iterdir()), scratch / "model"
    photos = sorted((options.photos / "train").glob("*/*"))
    heading("Command", "Seconds", "Peak MB")
    row("`--help`", GROWHEAD, "--help", runs=options.runs)
    row("a flag error", GROWHEAD, "run", "--epoch=1", runs=options.runs, expect=2)
    for call, part in enumerate([*np.array_split(classes[:-1], 3), classes[-1:]]):
        for folder in part:
            shutil.copytree(folder, scratch / f"call{call}" / folder.name)
        row(
            f"`learn`, call {call + 1} of 4, {len(part)} of the classes",
            GROWHEAD,
            "learn",
            model,
            scratch / f"call{call}",
        )
    evaluation = row("`evaluate`", GROWHEAD, "evaluate", model, options.photos / "test")
    row("`info`", GROWHEAD, "info", model, runs=options.runs)
    row("`predict`, one photo", GROWHEAD, "predict", model, photos[0], runs=options.runs)
    call = f"import growhead; growhead.load({str(model)!r}).predict({str(photos[0])!r})"
    row("the same from Python", sys.executable, "-c", call, runs=options.runs)
    _enlarged(photos[:100], scratch / "added" / "large")
    row("`learn`, one class of 100 photos of 12 MP", GROWHEAD, "learn", model, scratch / "added")
    row("`remove`", GROWHEAD, "remove", model, "large")
    for format in ("saved_model", "keras", "litert", "onnx"):
        row(f"`export`, {format}", GROWHEAD, "export", model, scratch / f"out.{format}", f"--format={format}")
    many = _noise_classes(scratch / "many", 1000)
    row("`learn`, 1,000 classes of 5 photos at 64 px", GROWHEAD, "learn", scratch / "wide", many, "--image_size=64")
    row("`predict`, one photo among 1,000 classes", GROWHEAD, "predict", scratch / "wide", photos[0])
    for split in ("train", "test"):
        _noise_classes(scratch / "data" / split, 100)
    flags = f"--dataset={scratch / 'data'}", "--tasks=100x1", "--backbone=small", "--epochs=1", "--nosaved_model"
    row("`run`, 100 tasks, small net, 1 epoch", GROWHEAD, "run", *flags, f"--output_dir={scratch / 'long'}")
    row("`run --flagfile=quickstart`", GROWHEAD, "run", "--flagfile=quickstart", f"--output_dir={scratch / 'a' / 'q'}")
    print(f"\nAfter the four calls: {evaluation.output.splitlines()[-1]}")
