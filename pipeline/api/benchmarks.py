"""Running benchmarks, and reporting on runs and models."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ...configs import flags
from ...configs.commands import RUN_GROUPS, SWEEP_GROUPS, TUNE_GROUPS
from ...configs.defaults import TUNING_PROTOCOL
from ..benchmark import runner, sweeps, tuning
from ..benchmark.tuning import Tuned
from ..data.inputs import LabelledPhotos, Location
from ..reports import write_report
from ..reports.results import Results
from .keywords import RunKeywords, SweepKeywords

if TYPE_CHECKING:
    import keras


def run(
    output_dir: Location | None = None,
    *,
    flagfile: Location | None = None,
    dataset: Location | None = None,
    tasks: str | None = None,
    method: str | None = None,
    backbone: "Location | keras.Model | None" = None,
    epochs: int | None = None,
    seed: int | None = None,
    **more_flags: Unpack[RunKeywords],
) -> Results:
    """Teaches a data set task by task, and measures after each. The same call again resumes.

    Args:
        output_dir: The run's folder.
        flagfile: A recipe's name, or a file of flags. The other keywords override it.
        dataset: "digits", a TFDS name, a folder of class folders or splits, or an .npz file.
        tasks: Classes per task, such as "10x10" or "95,5".
        method: A sum of terms, such as "predkd+l2", or "analytic".
        backbone: A built-in name, "hf://NAME", a file, a model's folder or a Keras model.
        epochs: Per task.
        seed: Of the class order, the weights, the shuffling and the augmentation.
        **more_flags: Any other flag of `growhead run --helpfull`.

    Returns:
        What the run's `results.json` holds.

    Example:
        >>> results = growhead.run("runs/digits", flagfile="quickstart", tasks="2x2", epochs=1)
        >>> len(results["accuracy_curve"])
        2
    """
    keywords = {
        "output_dir": output_dir,
        "flagfile": flagfile,
        "dataset": dataset,
        "tasks": tasks,
        "method": method,
        "backbone": backbone,
        "epochs": epochs,
        "seed": seed,
        **more_flags,
    }
    return runner.run_benchmark(flags.gather(keywords, RUN_GROUPS))


def sweep(
    output_dir: Location | None = None,
    *,
    flagfile: Location | None = None,
    methods: str | None = None,
    row: Sequence[str] | None = None,
    seeds: str | None = None,
    **more_flags: Unpack[SweepKeywords],
) -> list[Results]:
    """Runs several methods with several seeds. They share the stages that they have in common.

    Args:
        output_dir: The folder that holds each run's.
        flagfile: A recipe's name, or a file of flags.
        methods: Such as "naive,predkd".
        row: In place of `methods`, the flags that each run changes, such as ["method=ewc loss=softmax"].
        seeds: Such as "0,1,2".
        **more_flags: Any other flag of `growhead sweep --helpfull`.

    Returns:
        The results of the runs that finished.

    Example:
        >>> runs = growhead.sweep("runs/both", flagfile="quickstart", methods="naive,predkd", tasks="2", epochs=1)
        >>> [results["config"]["method"] for results in runs]
        ['naive', 'predkd']
    """
    keywords = {"output_dir": output_dir, "flagfile": flagfile, "methods": methods, "row": row, "seeds": seeds}
    return sweeps.sweep(flags.gather({**keywords, **more_flags}, SWEEP_GROUPS))


def tune(
    output_dir: Location | None = None,
    *,
    flagfile: Location | None = None,
    terms: str | None = None,
    factors: str | None = None,
    seeds: str | None = None,
    **more_flags: Unpack[SweepKeywords],
) -> Tuned:
    """Chooses terms' weights on validation images of four tasks of ten classes, as the paper does.

    Args:
        output_dir: The folder that holds each trial's, and `tuned.flags`.
        flagfile: A recipe's name, or a file of flags. Its own split into tasks is not used.
        terms: Such as "l2,ewc". Each is added to the method in turn.
        factors: Multiples of each term's weight to try, such as "0.1,1,10".
        seeds: Such as "0,1,2". A trial's score is the mean over them.
        **more_flags: Any other flag of `growhead tune --helpfull`.

    Returns:
        Each trial's accuracy, and the best weights.

    Example:
        >>> tuned = growhead.tune("runs/tuning", flagfile="quickstart", factors="10", tasks="2x2", epochs=1)
        >>> list(tuned.accuracy["l2_weight"])
        [5.0]
    """
    keywords = {"output_dir": output_dir, "flagfile": flagfile, "terms": terms, "factors": factors, "seeds": seeds}
    return tuning.tune(flags.gather({**keywords, **more_flags}, TUNE_GROUPS, list(TUNING_PROTOCOL)))


def report(
    sources: Location | Iterable[Location], output_dir: Location, *, photos: LabelledPhotos | None = None
) -> Path:
    """Writes one self-contained HTML page: on finished runs or, with `photos`, on one model.

    Args:
        sources: The folders of runs and sweeps; or one model's.
        output_dir: Where the page goes. With `photos` it holds some of them, so it cannot be inside a model.
        photos: Test photos for the model, in any form that `learn` takes.

    Returns:
        The page's path.

    Example:
        >>> growhead.report("pets", "review", photos="test/").name
        'report.html'
    """
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    return write_report([Path(source).expanduser() for source in listed], Path(output_dir).expanduser(), photos)
