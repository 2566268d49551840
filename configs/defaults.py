"""The backbones and training settings that `learn` starts from."""

from typing import Any, NamedTuple


class Quality(NamedTuple):
    backbone: str
    image_size: int


PRETRAINED_RESNET = "hf://timm/resnet18.tv_in1k"
QUALITIES = {
    "best": Quality("hf://google/siglip2-base-patch16-224", 224),
    "fast": Quality("hf://facebook/dinov2-small", 168),
}
# Pinned, so that two sites get the same weights and can merge their models.
REVISIONS = {
    QUALITIES["best"].backbone: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    QUALITIES["fast"].backbone: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    PRETRAINED_RESNET: "bbd144b3e5565108aad885f145491d11bc6ce807",
}
RESNET_SIZE, SCRATCH_SIZE = 192, 32

# A few hundred photos call for gentle fine-tuning, not the paper's 250 epochs from scratch.
FINE_TUNING: dict[str, Any] = {"epochs": 10, "batch_size": 32, "learning_rate": 1e-4}
FINE_TUNED_NETWORK: dict[str, Any] = {"backbone": PRETRAINED_RESNET, "image_size": 128}
# "Learning without Forgetting" trains with SGD. Its AlexNet had no BatchNorm, whose statistics would drift.
TASK_HEADS: dict[str, Any] = {
    "method": "lwf",
    "task_heads": True,
    "epochs": 4,
    "optimizer": "sgd",
    "learning_rate": 3e-4,
    "schedule": "cosine",
    "weight_decay": 5e-4,
    "freeze_batch_norm": True,
    "augment": "none",
}
TUNING_PROTOCOL: dict[str, Any] = {"tasks": "4x10", "validation": 0.1}  # "A Closer Look", section 5
TUNING_DEFAULTS = TUNING_PROTOCOL | {"shed_weights": True}
