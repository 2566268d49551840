"""A benchmark: one stage per task, resumed when run again."""

import math
import time
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ...configs import compatibility, flagfiles
from ...configs.benchmark import Benchmark, Execution, Output
from ...configs.flags import Given
from ...configs.settings import Settings
from .. import cluster
from ..console import notice, percent
from ..data.name_files import read_class_names
from ..learners import choose_learner
from ..learners.protocol import Learner
from ..networks.features import FeatureCache
from ..reports.results import Results, read_results, summarise, write_results
from ..resolving import resolve
from ..stage import import_base, learn_task
from ..startup import require_packages, start_keras
from ..store import layout
from ..store.files import locked, write_text
from ..store.manifest import Manifest
from ..store.stages import Stage
from ..task import OutOfTime, Plan, Task
from . import stored_runs
from .curriculum import Curriculum
from .datasets import Dataset, load_dataset, with_full_paths

CACHE_MEGABYTES = 320  # enough for the features of CIFAR-100's test images under the widest recipe


@dataclass(frozen=True)
class Run:
    folder: Path
    benchmark: Benchmark
    settings: Settings
    dataset: Dataset

    @property
    def config(self) -> dict[str, Any]:
        return asdict(with_full_paths(self.benchmark)) | self.settings.flags()


def _open_log(run: Run) -> Any:
    if cluster.place().rank:
        return nullcontext()
    require_packages("A benchmark", "tensorboard", "matplotlib")
    start_keras("A benchmark")  # quietly, before TensorBoard starts TensorFlow loudly
    from ..reports.tensorboard import TensorBoardLog

    return closing(TensorBoardLog(run.folder / layout.TENSORBOARD, run.config))


def _publish(run: Run, course: Curriculum, stages: Sequence[Stage]) -> Results:
    return write_results(run.folder, summarise(stages, run.config, course.task_sizes(stages), run.dataset.digest))


def _import_base(run: Run) -> Stage:
    learner = choose_learner(run.settings, Plan(for_users=False))
    names = read_class_names(run.benchmark.class_names)
    return import_base(learner, names, layout.stage_path(run.folder, 1), run.dataset.base_test, run.dataset.digest)


def _next_stage(run: Run, course: Curriculum, stages: Sequence[Stage], learner: Learner, cache: FeatureCache) -> Stage:
    number = len(stages) + 1
    parent = stages[-1] if stages else None
    before = parent.manifest if parent else Manifest(run.settings)
    examples = course.training_images(number, before.pixel_format)
    task = Task(run.settings, examples, parent, layout.stage_path(run.folder, number), course.own_head(number))
    learn_task(learner, task, course.test_set(stages, examples.pixel_format), limits=None, cache=cache)
    return Stage.open(task.destination, check_files=False)


def _teach_rest(run: Run, course: Curriculum, stages: list[Stage], execution: Execution, deadline: float) -> Results:
    def announce(log: Any) -> Results:
        results = _publish(run, course, stages)
        if log:
            log.stage(results)
        notice(f"Task {len(stages)} of {len(course)}: {percent(results['final_accuracy'])}% on all classes seen.")
        return results

    with _open_log(run) as log:
        if len(stages) < course.base_tasks:
            stages.append(_import_base(run))
            announce(log)
        plan = Plan(
            for_users=False,
            reuse=execution.reuse,
            saved_model=execution.saved_model,
            classes=sum(course.task_sizes(stages)),
            task_heads=len(course),
            deadline=deadline,
            log=log,
        )
        cache = FeatureCache(CACHE_MEGABYTES)
        learner = choose_learner(run.settings, plan, cache)
        while len(stages) < len(course):
            if cluster.anyone(time.monotonic() > deadline):
                raise OutOfTime
            stages.append(_next_stage(run, course, stages, learner, cache))
            results = announce(log)
    return results


def resume(run: Run, execution: Execution, deadline: float = math.inf) -> Results:
    """Does whatever the run's folder still lacks."""
    folder = run.folder
    course = Curriculum(run.dataset, run.benchmark, run.settings)
    with locked(folder):
        stored_runs.refuse_other_settings(folder, run.benchmark, run.settings)
        if (folder / layout.SHED).exists():
            [results] = read_results([folder / layout.RESULTS])
            stored_runs.refuse_other_inputs(folder, results, run.dataset.digest, run.settings)
            return results
        stages = stored_runs.finished_stages(folder)
        if stages:
            first = stages[0].manifest
            stored_runs.refuse_other_inputs(folder, first.evaluation | first.training, run.dataset.digest, run.settings)
            notice(f"{len(stages)} of {len(course)} tasks are already finished in {folder}.")
        write_text(folder / layout.CONFIG, flagfiles.render(run.config))
        if len(stages) == len(course):
            return _publish(run, course, stages)
        return _teach_rest(run, course, stages, execution, deadline)


def refuse_idle(given: Given, runs: Sequence[Settings]) -> None:
    asked = {flag: value for flag, value in given.deliberate.items() if (flag, value) != ("saved_model", False)}
    compatibility.refuse_idle(asked, runs)


def run_benchmark(given: Given) -> Results:
    folder, benchmark = Output.pick(given).folder, Benchmark.pick(given)
    with cluster.joined():
        settings = resolve(Settings.from_flags(given))
        refuse_idle(given, [settings])
        return resume(Run(folder, benchmark, settings, load_dataset(benchmark)), Execution.pick(given))
