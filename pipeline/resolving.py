"""Settling the settings that were left to suit the backbone or the stored model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import GrowheadError
from ..configs import compatibility, registry
from ..configs.defaults import FINE_TUNED_NETWORK, FINE_TUNING, PRETRAINED_RESNET, QUALITIES, TASK_HEADS
from ..configs.options import differences
from ..configs.settings import NetworkSettings, Settings, weight_flag
from ..configs.taps import parse_taps
from .networks.sizes import native_size, usual_size
from .startup import start_keras

# What is stored means nothing under other values of these.
FIXED = (*NetworkSettings.names(), "head", "projection_width", "features", "flips", "adapt_epochs", "rotations")


def _located(spec: str, flag: str) -> str:
    if spec in (*registry.BUILT_IN_BACKBONES, *registry.BACKBONES) or "://" in spec:
        return spec
    path = Path(spec).expanduser()
    if path.exists():
        return str(path.resolve())
    if any(mark in spec for mark in "./\\"):
        raise GrowheadError(f"--{flag}: {spec} does not exist. A Hugging Face name starts with hf://.")
    return spec


def with_term_weights(settings: Settings) -> Settings:
    """Each term's own default is written down, so that a stored run does not change with it."""
    unset = [term for term in settings.method.terms if term not in settings.term_weights]
    if unset:
        start_keras("Training")
    return settings.changed(**{weight_flag(term): registry.find_term(term).weight for term in unset})


def _with_base(settings: Settings, gate_backbone: str) -> Settings:
    network = settings.network
    base = _located(network.base_model, "base_model")
    backbone = network.backbone if network.backbone == "auto" else _located(network.backbone, "backbone")
    gated = not settings.method.trains and network.extension == "gate" and backbone != base
    if not gated and backbone not in ("auto", base):
        raise GrowheadError("Here --base_model is the backbone. Leave out --backbone.")
    if backbone == "auto":
        backbone = gate_backbone if gated else base
    size = network.image_size or native_size(base)
    extension = network.extension if gated or settings.method.trains else "single_network"
    return settings.changed(backbone=backbone, base_model=base, image_size=size, extension=extension)


def resolve(settings: Settings, gate_backbone: str = QUALITIES["best"].backbone) -> Settings:
    compatibility.check(settings)
    if settings.network.base_model:
        return with_term_weights(_with_base(settings, gate_backbone))
    backbone = settings.network.backbone
    if backbone == "auto":
        backbone = "resnet18" if settings.method.trains else PRETRAINED_RESNET
    backbone = _located(backbone, "backbone")
    size = settings.network.image_size or usual_size(backbone)
    return with_term_weights(settings.changed(backbone=backbone, image_size=size))


def _frozen_network(asked: Settings, quality: str) -> dict[str, Any]:
    taps = parse_taps(asked.head.features)
    if any(tap.layer.startswith(("stack", "conv", "patches")) for tap in taps):  # these are ResNet-18's layers
        return {"backbone": PRETRAINED_RESNET}
    return QUALITIES[quality]._asdict()


def first_settings(given: Mapping[str, Any], quality: str) -> Settings:
    """`learn`'s defaults differ from a benchmark's."""
    defaults = dict(TASK_HEADS) if given.get("task") or given.get("task_heads") else {"method": "analytic"}
    asked = Settings.from_flags({**defaults, **given})
    trains = asked.method.trains or asked.head.adapt_epochs
    if trains:
        defaults = FINE_TUNING | defaults | ({"loss": "softmax"} if asked.network.base_model else {})
    if asked.network.backbone == "auto" and not asked.network.base_model:
        network = FINE_TUNED_NETWORK if trains else _frozen_network(asked, quality)
        given = {**given, **network, "image_size": asked.network.image_size or network.get("image_size", 0)}
    if "quality" in given and (trains or asked.network.extension != "gate"):
        raise GrowheadError("--quality has no effect here. It chooses the frozen backbone of the default method.")
    return resolve(Settings.from_flags({**defaults, **given}), QUALITIES[quality].backbone)


def later_settings(before: Settings, given: Mapping[str, Any]) -> Settings:
    if given.get("task") and not before.task_heads:
        if before.method.analytic:
            raise GrowheadError(
                "This model has one closed-form head. For a head per task, start a new one with --task."
            )
        given = {**TASK_HEADS, **given}
    # These ask for whatever suits, which is what the model has.
    asked = {
        name: value for name, value in given.items() if (name, value) not in (("backbone", "auto"), ("image_size", 0))
    }
    for flag in {"backbone", "base_model"} & set(asked):
        if asked[flag] != before.flags()[flag]:  # perhaps the same, said another way
            asked[flag] = _located(asked[flag], flag)
    if "quality" in asked and "backbone" not in asked:
        asked["backbone"] = QUALITIES[asked["quality"]].backbone
    settings = before.changed(**asked)
    fixed = [*FIXED, "task_heads"] if before.task_heads else [*FIXED]
    # Statistics would go stale if a backbone began to move without them, or the other way round.
    if (before.method.analytic, before.method.trains) != (settings.method.analytic, settings.method.trains):
        fixed.append("method")
    if changes := differences(before.flags(), {name: settings.flags()[name] for name in fixed}):
        raise GrowheadError(f"An existing model cannot change this: {changes}. Leave it out, or start a new model.")
    compatibility.check(settings)
    return with_term_weights(settings)
