"""How a task is learned. A model keeps these between updates."""

from dataclasses import dataclass

from .. import GrowheadError
from . import registry
from .options import Options, option, suggest

TERMS = ("predkd", "featkd", "l2", "ewc")
WHOLE_METHODS: dict[str, tuple[str, ...]] = {"naive": (), "joint": (), "analytic": (), "lwf": ("predkd",)}
HEADS = ("nearest_mean", "gaussian", "fecam", "ranpac")
SCRATCH_BACKBONES = ("resnet18", "resnet18_cifar", "small")
PRETRAINED_RESNET = "hf://timm/resnet18.tv_in1k"
ANALYTIC_BACKBONE, ANALYTIC_SIZE = PRETRAINED_RESNET, 192

# Nothing but the terms reads these, so they cannot affect a first task.
TERM_SETTINGS = ("method", *(f"{term}_weight" for term in TERMS), "temperature", "featkd_layer", "fisher_examples")


@dataclass(frozen=True)
class Settings(Options):
    """Training defaults are those of "A Closer Look", section 5."""

    method: str = option("predkd", "naive, joint, lwf, analytic, or a sum of predkd, featkd, l2 and ewc")
    backbone: str = option("auto", "resnet18, resnet18_cifar, small, a KerasHub preset (hf://...), or a .keras file")
    image_size: int = option(0, "side in pixels that images are resized to; 0 suits the backbone", most=1024)
    normalization: str = option(
        "auto",
        "pixel scaling; auto suits the backbone, and is none for your own model",
        choices=("auto", "none", "unit", "signed", "imagenet", "cifar"),
    )
    seed: int = option(0, "seeds class order, weights, shuffling and augmentation", most=2**31 - 1)

    loss: str = option("bce", "classification loss", choices=("bce", "balanced_bce", "softmax"))
    predkd_weight: float = option(1.0, "weight of prediction distillation")
    featkd_weight: float = option(5.0, "weight of feature distillation")
    l2_weight: float = option(0.5, "weight of the L2 penalty")
    ewc_weight: float = option(10.0, "weight of the EWC penalty")
    temperature: float = option(2.0, "temperature of softmax distillation", least=0.01)
    featkd_layer: str = option("features", "layer that featkd compares; features is the penultimate")
    fisher_examples: int = option(1000, "images per task that estimate the Fisher", least=1)

    epochs: int = option(250, "epochs per task; the rate falls tenfold after 40, 60 and 80%", least=1)
    batch_size: int = option(128, "images per step, over all devices", least=2)
    learning_rate: float = option(1e-3, "Adam's first learning rate")
    weight_decay: float = option(2e-4, "added to the gradient, as in PyTorch")
    augment: str = option("paper", "random changes to each image", choices=("paper", "no_flip", "none"))
    precision: str = option("auto", "arithmetic in training", choices=("auto", "float32", "bfloat16", "float16"))

    head: str = option("gaussian", f"closed-form head of the analytic method: {', '.join(HEADS)}")
    projection_width: int = option(4096, "random features of the ranpac head", least=1, most=16384)
    min_photos: int = option(5, "fewest distinct photos of a class that the analytic method takes", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        words = {word.strip() for word in self.method.lower().split("+")}
        ordered = sorted(words, key=lambda word: (word not in ("predkd", "lwf"), word))
        object.__setattr__(self, "method", "+".join(ordered))
        if "lwf" in words:
            object.__setattr__(self, "loss", "softmax")
        if 0 < self.image_size < 8:
            raise GrowheadError(f"--image_size: expected at least 8, received {self.image_size}.")

    @property
    def terms(self) -> tuple[str, ...]:
        """The loss terms that work against forgetting."""
        return tuple(term for word in self.method.split("+") for term in WHOLE_METHODS.get(word, (word,)))

    @property
    def unused_weights(self) -> set[str]:
        """The weight settings of terms that the method lacks."""
        return {f"{term}_weight" for term in TERMS if term not in self.terms}

    @property
    def analytic(self) -> bool:
        return self.method == "analytic"

    def check_names(self) -> None:
        """Separate from creation, because a stored model opens without the code that extended it."""
        words, known = self.method.split("+"), [*WHOLE_METHODS, *TERMS, *registry.TERMS]
        for word in words:
            if word not in known:
                raise GrowheadError(f"--method: expected {', '.join(known)}; received {word!r}.{suggest(word, known)}")
            if len(words) > 1 and WHOLE_METHODS.get(word) == ():
                raise GrowheadError(f"--method: {word} stands alone; received {self.method!r}.")
        if self.head not in (heads := [*HEADS, *registry.HEADS]):
            raise GrowheadError(f"--head: expected one of {', '.join(heads)}; received {self.head!r}.")
