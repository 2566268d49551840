"""What a run's folder already holds, and whether a command may go on from it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from ... import GrowheadError
from ...configs import flags
from ...configs.benchmark import Benchmark
from ...configs.compatibility import effective_flags
from ...configs.options import differences
from ...configs.settings import GROUPS, Settings
from ..learners.records import plugin_digest
from ..resolving import with_term_weights
from ..store import layout
from ..store.files import DamagedError
from ..store.migrations import migrate_config
from ..store.stages import Stage
from .datasets import PATH_FLAGS

ELSEWHERE = "Choose another --output_dir"


def read_config(folder: Path) -> tuple[Benchmark, Settings]:
    try:
        stored = migrate_config(flags.gather({"flagfile": folder / layout.CONFIG}, (Benchmark, *GROUPS)))
        return Benchmark.pick(stored), Settings.from_flags(stored)
    except GrowheadError as error:
        raise DamagedError(
            f"{folder / layout.CONFIG} is damaged, or needs a --plugin or a newer growhead. {error} "
            "Restore it, or choose another --output_dir."
        ) from None


def deciding_flags(benchmark: Benchmark, settings: Settings) -> dict[str, Any]:
    """The data may move, so its paths are left out. Its digest says whether it is the same."""
    protocol = {name: value for name, value in asdict(benchmark).items() if name not in PATH_FLAGS}
    return protocol | {"tasks": benchmark.task_sizes} | effective_flags(settings)


def changes_from_stored(folder: Path, benchmark: Benchmark, settings: Settings) -> str:
    stored_benchmark, stored_settings = read_config(folder)
    if stored_settings.method != settings.method:
        return differences({"method": stored_settings.method}, {"method": settings.method})
    before = deciding_flags(stored_benchmark, with_term_weights(stored_settings))
    return differences(before, deciding_flags(benchmark, settings))


def refuse_other_settings(folder: Path, benchmark: Benchmark, settings: Settings) -> None:
    has_config = (folder / layout.CONFIG).exists()
    if layout.numbered(folder / layout.VERSIONS) and not has_config:
        raise GrowheadError(f"{folder} holds a model made by `growhead learn`. {ELSEWHERE}.")
    if not layout.has_progress(folder):
        return
    if not has_config:
        raise GrowheadError(f"{folder} holds results but no {layout.CONFIG}. {ELSEWHERE}.")
    if changes := changes_from_stored(folder, benchmark, settings):
        raise GrowheadError(
            f"{folder} holds a run with other settings: {changes}. {ELSEWHERE}, or if {layout.CONFIG} there is "
            "damaged, restore it."
        )


def refuse_other_inputs(folder: Path, record: dict[str, Any], dataset_digest: str, settings: Settings) -> None:
    """`record` says what the run was made from."""
    if record["dataset_digest"] != dataset_digest:
        raise GrowheadError(f"{folder} holds a run on other images than --dataset has. {ELSEWHERE}.")
    if record.get("plugins") not in (None, plugin_digest(settings)):
        raise GrowheadError(f"{folder} holds a run made before the plug-in was changed. {ELSEWHERE}.")


def finished_stages(folder: Path) -> list[Stage]:
    """Only the first and the last are read again, so only their files are checked."""
    count = len(layout.numbered(folder / layout.STAGES))
    try:
        return [Stage.open(layout.stage_path(folder, n), check_files=n in (1, count)) for n in range(1, count + 1)]
    except DamagedError as error:
        raise DamagedError(f"{error} Delete that stage and the later ones, then run again.") from None
