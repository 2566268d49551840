"""How a task is learned. A model keeps these between updates."""

from dataclasses import dataclass

from .. import GrowheadError
from . import registry
from .options import Options, option, suggest
from .taps import PATCHES, parse_taps

TERMS = ("predkd", "featkd", "l2", "ewc")
ALONE = ("naive", "joint", "feature_extraction", "duplicate")
# The baselines that replay examples, and what each does with earlier tasks' images.
REPLAY = {
    "rehearsal": "keeps training images",
    "dgr": "generates images like the old ones",
    "deepinversion": "rebuilds images from the network",
    "abd": "rebuilds images from the network",
}
# The words of a method that are not just the term of that name.
TERMS_OF = dict.fromkeys([*ALONE, "analytic", "rehearsal", "dgr"], ()) | {"lwf": ("predkd",)}
FIRST_HEAD = "base"  # the name of a task head that was given none
HEADS = ("nearest_mean", "gaussian", "fecam", "ranpac")
SCRATCH_BACKBONES = ("resnet18", "resnet18_cifar", "plain6", "small")
PRETRAINED_RESNET = "hf://timm/resnet18.tv_in1k"
ANALYTIC_BACKBONE, ANALYTIC_SIZE = PRETRAINED_RESNET, 192

# These cannot affect the weights that a first task trains.
LATER_SETTINGS = (
    *("method", *(f"{term}_weight" for term in TERMS), "temperature", "featkd_layer", "fisher_examples"),
    *("response_loss", "shared_rate", "branch_layer", "added_nodes", "coreset_size", "generator_steps"),
    *("head", "projection_width", "min_photos", "features", "flips", "shrinkage"),
)


@dataclass(frozen=True)
class Settings(Options):
    """Training defaults are those of "A Closer Look", section 5."""

    method: str = option(
        "predkd", f"a sum of {', '.join([*TERMS, 'lwf', 'analytic', *REPLAY])}; or one of {', '.join(ALONE)}"
    )
    backbone: str = option("auto", f"{', '.join(SCRATCH_BACKBONES)}, a KerasHub preset (hf://...), or a .keras file")
    base_model: str = option("", "a classifier to extend: a KerasHub or timm preset, or a .keras file", added=True)
    image_size: int = option(0, "side in pixels that images are resized to; 0 suits the backbone", most=1024)
    normalization: str = option(
        "auto",
        "pixel scaling; auto suits the backbone, and is none for your own model",
        choices=("auto", "none", "unit", "signed", "imagenet", "cifar"),
    )
    seed: int = option(0, "seeds class order, weights, shuffling and augmentation", most=2**31 - 1)

    loss: str = option("bce", "classification loss", choices=("bce", "balanced_bce", "softmax"))
    balance_over: str = option("task", "classes that balanced_bce's ratio counts", choices=("task", "seen"), added=True)
    predkd_weight: float = option(1.0, "weight of prediction distillation")
    featkd_weight: float = option(5.0, "weight of feature distillation")
    l2_weight: float = option(0.5, "weight of the L2 penalty")
    ewc_weight: float = option(10.0, "weight of the EWC penalty")
    temperature: float = option(2.0, "temperature of softmax distillation", least=0.01)
    featkd_layer: str = option("features", "layer that featkd compares; features is the penultimate")
    fisher_examples: int = option(1000, "images per task that estimate the Fisher", least=1)

    epochs: int = option(250, "epochs per task", least=1)
    batch_size: int = option(128, "images per step, over all devices", least=2)
    optimizer: str = option("adam", "sgd has Nesterov momentum of 0.9", choices=("adam", "sgd"), added=True)
    learning_rate: float = option(1e-3, "the highest learning rate")
    schedule: str = option(
        "steps", "steps cuts the rate tenfold after 40, 60 and 80%", choices=("steps", "cosine"), added=True
    )
    shared_rate: float = option(1.0, "factor on the backbone's rate after the first task", added=True)
    weight_decay: float = option(2e-4, "added to the gradient, as in PyTorch")
    freeze_batch_norm: bool = option(False, "train with BatchNorm and dropout in inference mode", added=True)
    augment: str = option("paper", "random changes to each image", choices=("paper", "no_flip", "none"))
    precision: str = option("auto", "arithmetic in training", choices=("auto", "float32", "bfloat16", "float16"))

    head: str = option("gaussian", f"closed-form head, for methods with analytic: {', '.join(HEADS)}")
    projection_width: int = option(4096, "random features of the ranpac head", least=1, most=16384)
    min_photos: int = option(5, "fewest distinct photos of a class that the analytic method takes", least=1)
    shrinkage: float = option(0.0, "of the gaussian head's covariance; 0 estimates it", most=1, added=True)
    features: str = option("", "what the head reads, as LAYER[:WIDTH][@GRID],...; by default four depths", added=True)
    flips: bool = option(False, "average each image's features with its mirror image's", added=True)
    adapt_epochs: int = option(0, "analytic: epochs to train the backbone on the first task", added=True)
    rotations: bool = option(False, "in those epochs, take each quarter turn of a class as a class", added=True)

    task_heads: bool = option(False, "give each task a head of its own, as LwF does", added=True)
    response_loss: str = option(
        "kd", "how lwf holds old task heads", choices=("kd", "cross_entropy", "l1", "l2"), added=True
    )
    branch_layer: str = option("", "each new task head gets its own copy of the layers after this", added=True)
    added_nodes: int = option(0, "nodes that each new task head adds to an earlier layer", most=16384, added=True)

    coreset_size: int = option(2000, "images that rehearsal keeps", least=1, added=True)
    generator_steps: int = option(
        5000, "steps per task for the generator of dgr, deepinversion or abd", least=1, added=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        words = {word.strip() for word in self.method.lower().replace("fine_tuning", "naive").split("+")}
        ordered = sorted(words, key=lambda word: (word not in ("predkd", "lwf"), word == "analytic", word))
        object.__setattr__(self, "method", "+".join(ordered))
        if self.task_heads or words & {"lwf", "dgr", "deepinversion", "abd"}:
            object.__setattr__(self, "loss", "softmax")
        if 0 < self.image_size < 8:
            raise GrowheadError(f"--image_size: expected at least 8, received {self.image_size}.")
        parse_taps(self.features)

    @property
    def words(self) -> list[str]:
        return self.method.split("+")

    @property
    def terms(self) -> tuple[str, ...]:
        """The loss terms that work against forgetting."""
        return tuple(term for word in self.words for term in TERMS_OF.get(word, (word,)))

    @property
    def unused_weights(self) -> set[str]:
        """The weight settings of terms that the method lacks."""
        return {f"{term}_weight" for term in TERMS if term not in self.terms}

    @property
    def analytic(self) -> bool:
        """Whether a closed-form head gives the answers."""
        return "analytic" in self.words

    @property
    def trains(self) -> bool:
        """Whether every task trains the network."""
        return self.method != "analytic"

    @property
    def replay(self) -> str:
        return next((word for word in self.words if word in REPLAY), "")

    @property
    def old_images(self) -> str:
        """Empty for the methods that are free of rehearsal."""
        return "reads all earlier images again" if self.method == "joint" else REPLAY.get(self.replay, "")

    @property
    def fits_patches(self) -> bool:
        return any(tap.layer == PATCHES for tap in parse_taps(self.features))

    def check(self) -> None:
        """Separate from creation, because a stored model opens without the code that extended it."""
        known = list(dict.fromkeys([*TERMS, *TERMS_OF, *REPLAY, *registry.TERMS]))
        for word in self.words:
            if word not in known:
                raise GrowheadError(f"--method: expected {', '.join(known)}; received {word!r}.{suggest(word, known)}")
            if len(self.words) > 1 and word in ALONE:
                raise GrowheadError(f"--method: {word} stands alone; received {self.method!r}.")
        if self.head not in (heads := [*HEADS, *registry.HEADS]):
            raise GrowheadError(f"--head: expected one of {', '.join(heads)}; received {self.head!r}.")
        if complaint := next((text for broken, text in self._conflicts() if broken), None):
            raise GrowheadError(complaint)

    def _conflicts(self) -> list[tuple[object, str]]:
        widens = self.branch_layer or self.added_nodes
        reshaped = self.trains or self.features or self.flips or self.adapt_epochs or self.head != "gaussian"
        return [
            (len(REPLAY.keys() & self.words) > 1, "--method: name one source of replayed images at most."),
            (self.replay and self.analytic, "--method: replayed images would count twice in analytic's statistics."),
            (self.replay == "abd" and self.featkd_layer != "features", "--method=abd needs --featkd_layer=features."),
            (
                self.task_heads and (self.analytic or self.replay),
                f"Task heads are trained; {self.method} has one head.",
            ),
            (
                not self.task_heads and (widens or self.method in ("feature_extraction", "duplicate")),
                "feature_extraction, duplicate, --branch_layer and --added_nodes need --task_heads (in learn, --task).",
            ),
            (
                widens and (self.method in ("feature_extraction", "duplicate") or {*self.terms} - {"predkd"}),
                "--branch_layer and --added_nodes go with lwf, naive or joint.",
            ),
            (self.rotations and not self.adapt_epochs, "--rotations needs --adapt_epochs."),
            (self.adapt_epochs and self.trains, "--adapt_epochs goes with --method=analytic; others take --epochs."),
            (self.fits_patches and self.analytic and self.trains, "--features: patches go with --method=analytic."),
            (
                self.base_model and self.analytic and reshaped,
                "A --base_model's classes have no statistics, so analytic keeps its network as it is. Leave out "
                "--head, --features, --flips, --adapt_epochs and other terms, or use a method without analytic.",
            ),
        ]
