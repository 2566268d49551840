"""The options of the commands other than `run`."""

import re
from dataclasses import dataclass

from .. import GrowheadError
from .benchmark import CLASS_NAMES_HELP, Benchmark, Execution, Output
from .defaults import QUALITIES
from .options import Options, option
from .settings import GROUPS


@dataclass(frozen=True)
class Learning(Options):
    """Photos and checks"""

    quality: str = option("best", "of a new model's backbone; fast makes more mistakes", choices=tuple(QUALITIES))
    test: str = option("", "class folders of test photos, to measure what the old classes lose")
    note: str = option("", "a remark to keep with this update, for `history`")
    force: bool = option(False, "learn even though a check finds that the photos or folders look wrong")
    dry_run: bool = option(False, "check the photos and report, but save nothing")
    max_drop: float = option(0.1, "most accuracy that the old classes may lose on --test, together", most=1)
    max_class_drop: float = option(0.5, "most that one old class may lose, if that is 3 photos or more", most=1)
    start_from: str = option("", "a stage, run or model that a new MODEL starts as")
    class_names: str = option("", CLASS_NAMES_HELP)
    task: str = option("", "the name of a new head for these classes, beside the model's others")
    photo_dir: str = option("", "the folder that holds a CSV file's photos, if it is not the file's own")
    white_level: int = option(0, "the value of white in 16-bit photos, such as 4095; 0 finds it", most=65535)


@dataclass(frozen=True)
class Naming(Options):
    """Class names"""

    allow_similar_names: bool = option(False, "take names that differ only by case or spacing as different")


@dataclass(frozen=True)
class Confirming(Options):
    """Confirmation"""

    yes: bool = option(False, "do not ask first")


@dataclass(frozen=True)
class Removing(Options):
    """Removing"""

    force: bool = option(False, "remove the classes' outputs even if traces of their photos must stay")


@dataclass(frozen=True)
class Evaluating(Options):
    """Evaluating"""

    task: str = option("", "the head to measure; by default the one that has the photos' classes")
    photo_dir: str = option("", "the folder that holds a CSV file's photos, if it is not the file's own")


@dataclass(frozen=True)
class Rejecting(Options):
    """Unknown photos"""

    unknown: bool = option(True, "answer 'unknown' for a photo like no class; --nounknown forces a choice")
    unknown_rate: float = option(0.0, "stricter: the share of the classes' own photos to call unknown", most=0.9)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unknown_rate and not self.unknown:
            raise GrowheadError("--unknown_rate has no effect with --nounknown.")


@dataclass(frozen=True)
class Predicting(Options):
    """Answers"""

    top_k: int = option(1, "answers for each image, best first", least=1)
    threshold: float = option(0.0, "answer 'unknown' when the best confidence is below this", most=1)
    format: str = option("csv", "form of the output", choices=("csv", "jsonl"))


@dataclass(frozen=True)
class Printing(Options):
    """Printing"""

    json: bool = option(False, "print JSON in place of a table")


@dataclass(frozen=True)
class Exporting(Options):
    """Exporting"""

    format: str = option(
        "auto", "auto goes by OUT's extension", choices=("auto", "saved_model", "keras", "litert", "onnx")
    )
    precision: str = option(
        "auto", "int8 is a quarter of the size; auto is the nearest to the model", choices=("auto", "float32", "int8")
    )
    overwrite: bool = option(False, "replace an earlier export at OUT")


@dataclass(frozen=True)
class Reporting(Options):
    """A report on a model"""

    photos: str = option("", "class folders of test photos, for a page on one model")


@dataclass(frozen=True)
class Serving(Options):
    """Serving"""

    port: int = option(8000, "port to listen on; 0 takes a free one", most=65535)
    host: str = option("127.0.0.1", "address to listen on; any but loopback needs a token")
    token_file: str = option("", "a file with the token that callers must send; or set GROWHEAD_TOKEN")
    allow_learning: bool = option(False, "let callers add photos to the model and undo updates")
    max_upload_mb: int = option(32, "largest request to predict; one to learn may be 16 times this", least=1)
    max_queue: int = option(64, "requests that may wait; more are answered 503", least=1)


@dataclass(frozen=True)
class Plugins(Options):
    """Your own code"""

    plugin: tuple[str, ...] = option((), "a Python file that registers terms, heads, backbones or layers")


@dataclass(frozen=True)
class Sweeping(Options):
    """Sweep"""

    methods: str = option("", "methods to run, separated by commas; in place of any --row")
    row: tuple[str, ...] = option((), "flags that one run changes, such as 'method=ewc loss=softmax'")
    seeds: str = option("", "seeds to run each with, separated by commas; by default --seed")
    budget_minutes: float = option(0.0, "stop at the first epoch's end after this long; 0 for no limit")
    shed_weights: bool = option(False, "delete the stages of finished runs, and keep only their results")


@dataclass(frozen=True)
class Tuning(Options):
    """Tuning"""

    terms: str = option("", "terms whose weights to tune, separated by commas; by default the method's last")
    factors: str = option("0.01,0.1,1,10", "multiples of each term's weight to try")


LEARN_GROUPS = (Learning, Naming, *GROUPS)
RUN_GROUPS = (Output, Benchmark, *GROUPS, Execution)
SWEEP_GROUPS = (Sweeping, *RUN_GROUPS)
TUNE_GROUPS = (Tuning, *SWEEP_GROUPS)


def parse_numbers(flag: str, text: str, kind: type) -> list:
    words = re.split(r"[,\s]+", text.strip())
    try:
        numbers = [kind(word) for word in words]
    except ValueError:
        raise GrowheadError(f"--{flag}: expected numbers separated by commas, received {text!r}.") from None
    return list(dict.fromkeys(numbers))
