"""Whole commands on photos: beside PyTorch and Avalanche, and alone at small and large sizes."""

import csv
import json
import shutil
import sys
from argparse import Namespace
from pathlib import Path

import huggingface_hub
import numpy as np
from growhead.configs.defaults import PRETRAINED_RESNET, QUALITIES, RESNET_SIZE
from PIL import Image
from processes import GROWHEAD, PRECISIONS, WORKERS, Finished, heading, measure, show, typical

NATIVE_SIZE = 224  # that the ResNet was trained at
SLOW_PHOTOS = 600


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


def _sample(folder: Path, count: int, destination: Path) -> Path:
    """Whole classes, up to about this many photos."""
    for each in sorted(folder.iterdir()):
        if len(list(destination.glob("*/*"))) < count:
            shutil.copytree(each, destination / each.name)
    return destination


def backbones(options: Namespace, scratch: Path) -> None:
    """growhead's whole `learn`, beside the others' forward pass alone."""
    heading("Backbone", "Tool", "Images/s", "growhead is")
    candidates = {name: f"--quality={name}" for name in QUALITIES} | {"ResNet-18": f"--backbone={PRETRAINED_RESNET}"}
    for name, flag in candidates.items():
        photos = _sample(options.photos / "train", SLOW_PHOTOS if name == "best" else sys.maxsize, scratch / name)
        few = _sample(photos, 1, scratch / "few")
        measure(GROWHEAD, "learn", scratch / f"warm {name}", few, flag)  # prepares the backbone
        count = len(list(photos.glob("*/*")))
        finished = typical(options.runs, lambda _, given=(photos, flag): _learn_anew(scratch / "model", *given))
        ours = count / finished.seconds
        show(name, f"growhead, whole `learn` of {count} photos", f"{ours:.1f}", "")
        if name in QUALITIES:
            backbone, size = QUALITIES[name]
            worker = options.peers, WORKERS / "forward_pass.py"
            printed = measure(*worker, backbone.removeprefix("hf://"), size, *PRECISIONS).output
            for tool, speed in json.loads(printed.splitlines()[-1]).items():
                show(name, tool, f"{speed:.1f}", f"{ours / speed:.1f}x")


def _learn_anew(model: Path, *arguments: object) -> Finished:
    shutil.rmtree(model, ignore_errors=True)
    return measure(GROWHEAD, "learn", model, *arguments)


def beside_avalanche(options: Namespace, scratch: Path) -> None:
    train, test, large = options.photos / "train", options.photos / "test", scratch / "large"
    weights = huggingface_hub.hf_hub_download("timm/resnet18.tv_in1k", "model.safetensors")
    for folder in sorted(test.iterdir()):
        _enlarged(sorted(folder.iterdir())[:1], large / folder.name)
    resnet = f"--backbone={PRETRAINED_RESNET}"
    new_cache = {"XDG_CACHE_HOME": str(scratch), "HF_HUB_CACHE": huggingface_hub.constants.HF_HUB_CACHE}

    def ours(command: str, photos: Path) -> Finished:
        given = [photos, resnet] if command == "learn" else [photos]
        return typical(options.runs, lambda n: measure(GROWHEAD, command, scratch / f"ours{n}", *given, **new_cache))

    def theirs(command: str, photos: Path, size: int) -> Finished:
        (scratch / str(size)).mkdir(exist_ok=True)
        worker = options.peers, WORKERS / "avalanche_photos.py", command, weights, size, scratch / str(size)
        return typical(options.runs, lambda _: measure(*worker, photos))

    first_use = measure(GROWHEAD, "learn", scratch / "first", train, resnet, **new_cache)
    heading("Command", "Tool", "Seconds", "growhead is", "Accuracy (%)", "Peak MB")
    for command, photos in (("learn", train), ("predict", test), ("predict", large)):
        label = f"`{command}`, {len(list(photos.glob('*/*')))} photos" + " of 12 MP" * (photos == large)
        tools = {"growhead": ours(command, photos)}
        if command == "learn":
            tools["growhead, first use (one run)"] = first_use
        for size in (RESNET_SIZE,) if photos == large else (RESNET_SIZE, NATIVE_SIZE):
            tools[f"Avalanche, {size} px"] = theirs(command, photos, size)
        for tool, finished in tools.items():
            ratio = f"{finished.seconds / tools['growhead'].seconds:.1f}x" if "Avalanche" in tool else ""
            accuracy = _accuracy(finished) if photos == test else ""
            show(label, tool, f"{finished.seconds:.1f}", ratio, accuracy, f"{finished.megabytes:.0f}")


def commands(options: Namespace, scratch: Path) -> None:
    def row(label: str, *command: object, runs: int = 1, expect: int = 0) -> Finished:
        finished = typical(runs, lambda _: measure(*command, expect=expect))
        show(label, f"{finished.seconds:.1f}", f"{finished.megabytes:.0f}")
        return finished

    model, photos = scratch / "model", sorted((options.photos / "train").glob("*/*"))
    heading("Command", "Seconds", "Peak MB")
    row("`--help`", GROWHEAD, "--help", runs=options.runs)
    row("a flag error", GROWHEAD, "run", "--epoch=1", runs=options.runs, expect=2)
    for index in range(500):
        (scratch / "first" / f"class{index // 5}").mkdir(parents=True, exist_ok=True)
        shutil.copy(photos[3 * index], scratch / "first" / f"class{index // 5}" / f"{index}.jpg")
    row("`learn`, 100 classes of 5 photos", GROWHEAD, "learn", model, scratch / "first")
    (scratch / "small/added").mkdir(parents=True)
    for index in range(100):
        shutil.copy(photos[3 * index + 1], scratch / f"small/added/{index}.jpg")
    row("`learn`, one more class of 100 photos", GROWHEAD, "learn", model, scratch / "small")
    megabytes = sum(path.stat().st_size for path in model.rglob("*")) / 1e6
    _enlarged(photos[:100], scratch / "added" / "large")
    row("the same with photos of 12 MP", GROWHEAD, "learn", model, scratch / "added")
    row("`info`", GROWHEAD, "info", model, runs=options.runs)
    row("`predict`, one photo", GROWHEAD, "predict", model, photos[0], runs=options.runs)
    call = f"import growhead; growhead.load({str(model)!r}).predict({str(photos[0])!r})"
    row("the same from Python", sys.executable, "-c", call, runs=options.runs)
    row("`explain`, one photo", GROWHEAD, "explain", model, photos[0], f"--output_dir={scratch / 'maps'}")
    row("`remove`", GROWHEAD, "remove", model, "large", "--yes")
    row("`export` to ONNX", GROWHEAD, "export", model, scratch / "out.onnx")
    row("`run --flagfile=quickstart`", GROWHEAD, "run", "--flagfile=quickstart", f"--output_dir={scratch / 'a' / 'q'}")
    print(f"\nThe model's folder held {megabytes:.0f} MB with 101 classes and two versions.")
