"""Many runs in one folder, where they find each other's trained stages."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ... import GrowheadError
from ...configs import compatibility, flags
from ...configs.benchmark import Benchmark, Execution, Output
from ...configs.commands import Sweeping, parse_numbers
from ...configs.flags import Given
from ...configs.settings import GROUPS, Settings
from .. import cluster
from ..console import notice
from ..reports.results import Results
from ..resolving import resolve
from ..store import layout
from ..store.files import DamagedError, digest_of, discard, locked, write_text
from ..task import OutOfTime
from . import runner, stored_runs
from .curriculum import Curriculum
from .datasets import PATH_FLAGS, load_dataset
from .runner import Run

Row = Mapping[str, Any]


def _file_names(benchmark: Benchmark) -> list[str]:
    return [Path(getattr(benchmark, flag)).name for flag in PATH_FLAGS]


def _folder_for(sweep: Path, benchmark: Benchmark, settings: Settings) -> Path:
    """The one that holds this run already, if any. So tables swept into one folder share their common runs."""
    prefix = re.sub(r"[^\w+-]", "_", f"{settings.method}-seed{settings.seed}-")
    for config in sorted(sweep.glob(f"{prefix}*/{layout.CONFIG}")):
        with suppress(DamagedError):
            same_data = _file_names(stored_runs.read_config(config.parent)[0]) == _file_names(benchmark)
            if same_data and not stored_runs.changes_from_stored(config.parent, benchmark, settings):
                return config.parent
    identity = digest_of([_file_names(benchmark), stored_runs.deciding_flags(benchmark, settings)])
    return sweep / f"{prefix}{identity[:8]}"


@cluster.chief_only
def _shed(run: Path, keep_first: bool) -> None:
    with locked(run):
        write_text(run / layout.SHED, "")
        stages = layout.numbered(run / layout.STAGES)
        for stage in stages[1:] if keep_first else stages:
            discard(stage)


def seeds_of(given: Given) -> list[int]:
    """A --seed that is given beside a recipe takes the place of the recipe's --seeds."""
    seeds = Sweeping.pick(given).seeds
    if {"seed", "seeds"} <= given.deliberate.keys():
        raise GrowheadError("--seed has no effect beside --seeds.")
    if not seeds or "seed" in given.deliberate:
        return [Settings.from_flags(given).seed]
    return parse_numbers("seeds", seeds, int)


def _plan(given: Given, rows: Sequence[Row]) -> list[list[Run]]:
    """By seed and row. Every mistake is refused here, before any work."""
    folder, load = Output.pick(given).folder, cache(load_dataset)
    plan = []
    for seed in seeds_of(given):
        all_settings = [resolve(Settings.from_flags({**given, **row, "seed": seed})) for row in rows]
        runner.refuse_idle(given, all_settings)
        runs = []
        for row, settings in zip(rows, all_settings):
            if "row" in given.deliberate:
                compatibility.refuse_idle(row, [settings])
            benchmark = Benchmark.pick({**given, **row})
            dataset = load(replace(benchmark, tasks="1", class_order="seed"))  # neither changes what is loaded
            Curriculum(dataset, benchmark, settings)
            runs.append(Run(_folder_for(folder, benchmark, settings), benchmark, settings, dataset))
        plan.append(runs)
    return plan


@cluster.joined()
def run_all(given: Given, rows: Sequence[Row]) -> list[list[Results]]:
    """Each row's finished results, by seed. A seed's rows all run before the next seed's."""
    options = Sweeping.pick(given)
    execution = Execution.pick({"saved_model": not options.shed_weights, **given})
    deadline = time.monotonic() + (60 * options.budget_minutes or math.inf)
    plan = _plan(given, rows)
    finished: list[list[Results]] = [[] for _ in rows]
    for runs in plan:
        for results, run in zip(finished, runs):
            notice(f"Run {sum(map(len, finished)) + 1} of {len(plan) * len(rows)}: {run.folder}")
            try:
                results.append(runner.resume(run, execution, deadline))
            except OutOfTime:
                notice("The time budget is spent. Run the same command again to go on.")
                return finished
            if options.shed_weights:
                _shed(run.folder, keep_first=True)  # the seed's other rows start from it
        for run in runs if options.shed_weights else ():
            _shed(run.folder, keep_first=False)
    return finished


def _parse_row(text: str) -> Row:
    row, _ = flags.parse([f"--{word.lstrip('-')}" for word in text.split()], (Benchmark, *GROUPS))
    if "seed" in row:
        raise GrowheadError("--row: a seed has no effect there. Use --seeds.")
    return row


def sweep(given: Given) -> list[Results]:
    options = Sweeping.pick(given)
    if {"methods", "row"} <= given.deliberate.keys():
        raise GrowheadError("--row has no effect beside --methods.")
    rows: list[Row] = [{"method": method} for method in options.methods.split(",") if method.strip()]
    rows = rows or [_parse_row(text) for text in options.row]
    for flag in given.deliberate if rows else ():
        if all(flag in row for row in rows):
            raise GrowheadError(
                f"--{flag} has no effect: every run of this sweep sets its own. See --methods and --row."
            )
    return [results for row in run_all(given, rows or [{}]) for results in row]
