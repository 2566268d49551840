"""Each imported model beside its own library, on real photos. Prints the table of docs/backbones.md.

python benchmarks/imports.py PHOTOS [NAME...]

It needs the `convert` extra. PHOTOS is any folder with JPEG files below it.
"""

import sys
import tempfile
from pathlib import Path

import growhead
import numpy as np
from growhead.pipeline.data.sources import pixels_of
from processes import WORKERS, heading, measure, show

MODELS = (
    "google/siglip2-base-patch16-224",
    "facebook/dinov2-small",
    "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k",
    "timm/resnet18.tv_in1k",
    "timm/convnext_atto.d2_in1k",
    "microsoft/resnet-50",
    "microsoft/swin-tiny-patch4-window7-224",
)


def row(name: str, photos: list[Path], scratch: Path) -> None:
    growhead.learn(scratch / "model", (photos, ["all"] * len(photos)), backbone=f"hf://{name}")
    classifier = growhead.load(scratch / "model").classifier
    images = np.stack(
        [pixels_of(photo, classifier.image_sizes[0], classifier.manifest.pixel_format) for photo in photos]
    )
    np.save(scratch / "images.npy", images)
    measure(sys.executable, WORKERS / "own_library.py", name, scratch / "images.npy", scratch / "features.npy")
    pairs = zip(classifier.networks[0](images)[-1], np.load(scratch / "features.npy"), strict=True)
    show(f"`{name}`", f"{min(np.corrcoef(ours, theirs)[0, 1] for ours, theirs in pairs):.4f}")


if __name__ == "__main__":
    found = sorted(Path(sys.argv[1]).rglob("*.jpg"))
    heading("Backbone", "Lowest correlation with its own library's features")
    for model in sys.argv[2:] or MODELS:
        with tempfile.TemporaryDirectory() as folder:
            row(model, found[:: len(found) // 6][:6], Path(folder))
