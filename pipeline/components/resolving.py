"""Settling the settings that were left to suit the backbone."""

from dataclasses import replace
from pathlib import Path

from ... import GrowheadError
from ...configs import registry
from ...configs.settings import ANALYTIC_BACKBONE, ANALYTIC_SIZE, SCRATCH_BACKBONES, Settings


def resolve(settings: Settings) -> Settings:
    settings.check_names()
    backbone = settings.backbone
    if backbone == "auto":
        backbone = ANALYTIC_BACKBONE if settings.analytic else "resnet18"
    named = backbone in (*SCRATCH_BACKBONES, *registry.BACKBONES) or "://" in backbone
    if not named and (path := Path(backbone).expanduser()).exists():
        backbone = str(path.resolve())
    elif not named and any(mark in backbone for mark in "./\\"):
        raise GrowheadError(f"--backbone: {backbone} does not exist. A Hugging Face name starts with hf://.")
    size = settings.image_size or {ANALYTIC_BACKBONE: ANALYTIC_SIZE, **dict.fromkeys(SCRATCH_BACKBONES, 32)}.get(
        backbone
    )
    if not size:
        from ..compute.keras_models import native_size

        size = native_size(backbone)
    return replace(settings, backbone=backbone, image_size=size)
