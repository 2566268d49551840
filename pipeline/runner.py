"""A benchmark: one stage per task, resumed when run again."""

import json
import math
import os
import time
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import GrowheadError
from ..configs import flagfiles, flags
from ..configs.benchmark import Benchmark, Execution, Output
from ..configs.options import differences
from ..configs.settings import Settings
from .artifacts import layout
from .artifacts.files import DamagedError, locked, write_text
from .artifacts.stages import Stage
from .components.evaluator import TaskEvaluator
from .components.resolving import resolve
from .components.types import OutOfTime, Workspace
from .console import notice, percent
from .data import datasets
from .reports.grouping import read_results
from .reports.results import Results, summarise
from .stage import learn_task

if TYPE_CHECKING:
    from .reports.tensorboard import TensorBoardLog


def open_dataset(benchmark: Benchmark) -> datasets.Dataset:
    if datasets.needs_tfds(benchmark.dataset):
        from . import compute  # noqa: F401  (starts TensorFlow quietly before TFDS does so loudly)
    return datasets.load_dataset(benchmark)


def _open_log(folder: Path, config: dict[str, Any]) -> "TensorBoardLog":
    from . import compute  # noqa: F401  (starts TensorFlow quietly before TensorBoard does so loudly)
    from .reports.tensorboard import TensorBoardLog

    return TensorBoardLog(folder / layout.TENSORBOARD, config)


def _refuse_changes(folder: Path, config: dict[str, Any]) -> None:
    if layout.numbered(folder / layout.VERSIONS) and not (folder / layout.CONFIG).exists():
        raise GrowheadError(f"{folder} holds a model made by `growhead learn`. Choose another --output_dir.")
    if not layout.has_progress(folder):
        return
    if not (folder / layout.CONFIG).exists():
        raise GrowheadError(f"{folder} holds results but no {layout.CONFIG}. Choose another --output_dir.")
    stored = flags.gather({"flagfile": folder / layout.CONFIG}, Benchmark, Settings)
    before = asdict(Benchmark.pick(stored)) | asdict(Settings.pick(stored))
    # The data may move; its digest says whether it is the same.
    if changes := differences(before, config | {"dataset": before["dataset"]}):
        raise GrowheadError(f"{folder} holds a run with other settings: {changes}. Choose another --output_dir.")


def _refuse_other_data(folder: Path, record: dict[str, Any], dataset: datasets.Dataset) -> None:
    if record["dataset_digest"] != dataset.digest:
        raise GrowheadError(f"{folder} holds a run on other images than --dataset has. Choose another --output_dir.")


def _finished_stages(folder: Path) -> list[Stage]:
    paths = layout.numbered(folder / layout.STAGES)
    try:
        return [
            Stage.open(layout.stage_path(folder, number), check_files=number in (1, len(paths)))
            for number in range(1, len(paths) + 1)
        ]
    except DamagedError as error:
        raise DamagedError(f"{error} Delete that stage and the later ones, then run again.") from None


def run_benchmark(
    folder: Path,
    benchmark: Benchmark,
    settings: Settings,
    execution: Execution,
    dataset: datasets.Dataset,
    deadline: float = math.inf,
) -> Results:
    tasks = datasets.split_classes(dataset, benchmark, settings.seed)
    if datasets.is_local(benchmark.dataset):
        benchmark = replace(benchmark, dataset=str(Path(benchmark.dataset).expanduser().resolve()))
    config = asdict(benchmark) | asdict(settings)
    with locked(folder):
        _refuse_changes(folder, config)
        if (folder / layout.SHED).exists():
            [results] = read_results([folder / layout.RESULTS])
            _refuse_other_data(folder, results, dataset)
            return results
        if stages := _finished_stages(folder):
            _refuse_other_data(folder, stages[0].manifest.evaluation, dataset)
        write_text(folder / layout.CONFIG, flagfiles.render(config))

        def publish() -> Results:
            results = summarise(stages, config, benchmark.task_sizes, dataset.digest)
            write_text(folder / layout.RESULTS, json.dumps(results, indent=1))
            return results

        if stages:
            notice(f"{len(stages)} of {len(tasks)} tasks are already finished in {folder}.")
        if len(stages) == len(tasks):
            return publish()
        evaluator = TaskEvaluator(dataset, tasks, settings.image_size)
        with closing(_open_log(folder, config)) as log:
            capacity = sum(benchmark.task_sizes)
            workspace = Workspace(**asdict(execution), capacity=capacity, deadline=deadline, log=log.scalars)
            for number in range(len(stages) + 1, len(tasks) + 1):
                if time.monotonic() > deadline:
                    raise OutOfTime
                taught = tasks[:number] if settings.method == "joint" else [tasks[number - 1]]
                data = dataset.train.relabel([name for task in taught for name in task])
                first, parent = (stages[0], stages[-1]) if stages else (None, None)
                evaluate = partial(evaluator, number=number, first=first)
                stages.append(
                    learn_task(settings, data, parent, layout.stage_path(folder, number), workspace, evaluate)
                )
                results = publish()
                log.stage(results)
                notice(f"Task {number} of {len(tasks)}: {percent(results['final_accuracy'])}% on all classes seen.")
    return results


def run(output_dir: str | os.PathLike[str] | None = None, **options: Any) -> Results:
    """`growhead run`: keywords are its flags, `flagfile` included. Returns what `results.json` holds."""
    given = flags.gather(options, Benchmark, Settings, Execution, Output)
    folder = Output.pick(given | ({"output_dir": output_dir} if output_dir else {})).folder
    benchmark, execution, settings = (Benchmark.pick(given), Execution.pick(given), resolve(Settings.pick(given)))
    return run_benchmark(folder, benchmark, settings, execution, open_dataset(benchmark))
