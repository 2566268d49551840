"""How a task is learned, in small groups. Users see one flat list of flags, which a model keeps between updates."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from .. import GrowheadError
from . import registry
from .method import REPLAY, STANDALONE, Method
from .options import Options, checked, option
from .taps import parse_taps

FIRST_HEAD = "base"  # the name of a task head that was given none
SMALLEST_IMAGE = 8
NORMALIZATIONS = ("auto", "none", "unit", "signed", "imagenet", "torch", "caffe", "cifar")
_SUMMANDS = ", ".join(dict.fromkeys([*registry.BUILT_IN_TERMS, "lwf", "analytic", *REPLAY]))


@dataclass(frozen=True)
class MethodFlags(Options):
    """Method"""

    method: str = option("predkd", f"a sum of {_SUMMANDS}; or one of {', '.join(STANDALONE)}")
    task_heads: bool = option(False, "give each task a head of its own, as LwF does")
    seed: int = option(0, "seeds class order, weights, shuffling and augmentation", most=2**31 - 1)


@dataclass(frozen=True)
class NetworkSettings(Options):
    """Network"""

    backbone: str = option(
        "auto", f"hf://NAME, a model's folder, a .keras or .onnx file, or {', '.join(registry.BUILT_IN_BACKBONES)}"
    )
    base_model: str = option("", "a classifier to extend: hf://NAME, a model's folder, or a .keras or .onnx file")
    extension: str = option(
        "gate",
        "how new classes join a --base_model: by a second network, or in its own",
        choices=("gate", "single_network"),
    )
    image_size: int = option(0, "side in pixels that images are resized to; 0 suits the network", most=1024)
    interpolation: str = option("bilinear", "how images are resized", choices=("bilinear", "bicubic"))
    normalization: str = option("auto", "how your own model's pixels are scaled", choices=NORMALIZATIONS)
    quantization: str = option(
        "auto", "of a frozen backbone; auto is int8 for the transformers that allow it", choices=("auto", "none")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.image_size < SMALLEST_IMAGE:
            raise GrowheadError(f"--image_size: expected at least {SMALLEST_IMAGE}, received {self.image_size}.")


@dataclass(frozen=True)
class HeadSettings(Options):
    """Closed-form head"""

    head: str = option("gaussian", f"the head: {', '.join(registry.BUILT_IN_HEADS)}")
    projection_width: int = option(4096, "random features of the ranpac head", least=1, most=16384)
    shrinkage: float = option(0.0, "of the gaussian head's covariance; 0 estimates it", most=1)
    features: str = option("", "what the head reads, as LAYER[:WIDTH][@GRID],...; by default the backbone's taps")
    flips: bool = option(False, "average each image's features with its mirror image's")
    min_photos: int = option(5, "fewest new photos of a class that an update takes", least=1)
    adapt_epochs: int = option(0, "epochs to train the backbone on the first task, before it is frozen")
    rotations: bool = option(False, "in those epochs, take each quarter turn of a class as a class")

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_taps(self.features)


@dataclass(frozen=True)
class TrainingSettings(Options):
    """Training

    A benchmark's defaults are those of "A Closer Look", section 5.
    """

    loss: str = option("bce", "classification loss", choices=("bce", "balanced_bce", "softmax"))
    balance_over: str = option("task", "the classes that balanced_bce's ratio counts", choices=("task", "seen"))
    epochs: int = option(250, "epochs per task", least=1)
    batch_size: int = option(128, "images per step, over all devices", least=2)
    optimizer: str = option("adam", "sgd has Nesterov momentum of 0.9", choices=("adam", "sgd"))
    learning_rate: float = option(1e-3, "the highest learning rate")
    schedule: str = option("steps", "steps cuts the rate tenfold after 40, 60 and 80%", choices=("steps", "cosine"))
    weight_decay: float = option(2e-4, "added to the gradient, as in PyTorch")
    clip_norm: float = option(0.0, "the longest gradient that a step takes; 0 for no limit")
    freeze_batch_norm: bool = option(False, "train with BatchNorm and dropout in inference mode")
    augment: str = option("paper", "random changes to each image", choices=("paper", "no_flip", "none"))
    precision: str = option("auto", "arithmetic in training", choices=("auto", "float32", "bfloat16", "float16"))


@dataclass(frozen=True)
class RetentionSettings(Options):
    """Keeping earlier tasks

    None of these changes the weights that a first task trains.
    """

    temperature: float = option(2.0, "temperature of softmax distillation", least=0.01)
    featkd_layer: str = option("features", "layer that featkd compares; features is the penultimate")
    fisher_examples: int = option(1000, "images per task that estimate each weight's importance", least=1)
    shared_rate: float = option(1.0, "factor on the backbone's rate after the first task")
    response_loss: str = option("kd", "how lwf holds old task heads", choices=("kd", "cross_entropy", "l1", "l2"))
    branch_layer: str = option("", "each new task head gets its own copy of the layers after this")
    added_nodes: int = option(0, "nodes that each new task head adds to an earlier layer", most=16384)
    coreset_size: int = option(2000, "images that rehearsal keeps", least=1)
    generator_steps: int = option(5000, "steps per task for the generator of dgr, deepinversion or abd", least=1)


GROUPS = (MethodFlags, NetworkSettings, HeadSettings, TrainingSettings, RetentionSettings)


def weight_flag(term: str) -> str:
    return f"{term}_weight"


@dataclass(frozen=True)
class Settings:
    method: Method
    task_heads: bool
    seed: int
    network: NetworkSettings
    head: HeadSettings
    training: TrainingSettings
    retention: RetentionSettings
    term_weights: Mapping[str, float] = field(default_factory=dict)  # a term that is absent has its own default

    @classmethod
    def from_flags(cls, flags: Mapping[str, Any]) -> Self:
        """Built from those of `flags` that are settings."""
        chosen = MethodFlags.pick(flags)
        method = Method.parse(chosen.method)
        if chosen.task_heads or method.needs_softmax:
            flags = {**flags, "loss": "softmax"}
        weight_flags = [name for name in flags if name.endswith("_weight")]
        return cls(
            method=method,
            task_heads=chosen.task_heads,
            seed=chosen.seed,
            network=NetworkSettings.pick(flags),
            head=HeadSettings.pick(flags),
            training=TrainingSettings.pick(flags),
            retention=RetentionSettings.pick(flags),
            term_weights={name.removesuffix("_weight"): checked(name, flags[name], float) for name in weight_flags},
        )

    def flags(self) -> dict[str, Any]:
        flags: dict[str, Any] = {"method": str(self.method), "task_heads": self.task_heads, "seed": self.seed}
        for group in (self.network, self.head, self.training, self.retention):
            flags |= asdict(group)
        return flags | {weight_flag(term): weight for term, weight in sorted(self.term_weights.items())}

    def changed(self, **flags: Any) -> Self:
        return self.from_flags(self.flags() | flags)
