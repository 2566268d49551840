"""Where everything lies on disk. `docs/format.md` describes it."""

from pathlib import Path

import platformdirs

from ... import GrowheadError

FORMAT = 3

# In a stage. A network NAME is NAME.onnx, NAME.keras or both.
MANIFEST = "manifest.json"
EXTRACTOR, TRAINED, BASE = "extractor", "model", "base"
CLASSIFIER, TEACHER = f"{TRAINED}.keras", "teacher"
HEAD, STATISTICS, UPDATES, DIGESTS = "head.npz", "statistics.npz", "updates.npz", "digests.npz"
CORESET, GENERATOR = "coreset.npz", "generator.npz"

# In a run or a model
CONFIG, RESULTS, TENSORBOARD = "config.flags", "results.json", "tensorboard"
STAGES, VERSIONS = "stages", "versions"
LOCK, SHED = ".lock", "weights_shed"
TUNED = "tuned.flags"
_ROLLED_BACK = ".rolled_back."


def is_private(name: str) -> bool:
    """Whatever can tell a learned photo from a stranger, and is not needed to predict, is for its owner alone."""
    return name.endswith(".npz") and name != HEAD


def network_files(name: str) -> tuple[str, str]:
    return f"{name}.onnx", f"{name}.keras"


def term_state(name: str) -> str:
    return f"{name}.npz"


def numbered(folder: Path) -> list[Path]:
    """The finished stages in `stages/` or `versions/`, oldest first."""
    return sorted((path for path in folder.glob("[0-9]*") if path.name.isdecimal()), key=lambda p: int(p.name))


def stage_path(run: Path, number: int) -> Path:
    return run / STAGES / f"{number:03d}"


def rolled_back_marker(version: Path) -> Path:
    """It keeps a version's number from being used again."""
    return version.with_name(f"{_ROLLED_BACK}{version.name}")


def _rolled_back(model: Path) -> set[int]:
    return {int(path.name.removeprefix(_ROLLED_BACK)) for path in (model / VERSIONS).glob(f"{_ROLLED_BACK}[0-9]*")}


def versions(model: Path) -> list[Path]:
    """The versions of a model, oldest first. A run's last stage comes before any that `learn` added."""
    if (model / MANIFEST).exists():
        return [model]
    stages = [] if (model / SHED).exists() else numbered(model / STAGES)
    updated = numbered(model / VERSIONS)
    if stages and updated:
        between = set(range(int(stages[-1].name) + 1, int(updated[0].name)))
        if between - _rolled_back(model):  # pruned, so the stage is more than a step back
            return updated
    return stages[-1:] + updated


def holds_model(folder: Path) -> bool:
    being_made = (folder / LOCK).is_file() and (folder / VERSIONS).is_dir()
    return being_made or any(folder.glob(f"{VERSIONS}/*/{MANIFEST}"))


def refuse_inside_model(folder: Path, model: Path) -> None:
    """For output that holds photos."""
    place = folder.resolve()
    if place.is_relative_to(model.resolve()) or any(map(holds_model, [place, *place.parents])):
        raise GrowheadError("This output holds photos, and a model must hold none. Choose an --output_dir outside it.")


def is_ours(folder: Path) -> bool:
    """A model, a run, or a folder with nothing of the user's in it."""
    visible = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
    return visible <= {VERSIONS} or bool(versions(folder)) or SHED in visible


def next_version(model: Path) -> Path:
    used = {int(path.name) for path in versions(model)} | _rolled_back(model)
    return model / VERSIONS / f"{max(used, default=0) + 1:03d}"


def neighbours(stage: Path) -> list[Path]:
    """The stage of the same number in each run beside this one."""
    return sorted(stage.resolve().parents[2].glob(f"*/{STAGES}/{stage.name}"))


def scratch_for(path: Path) -> Path:
    return path.with_name(f".partial.{path.name}")


def leftovers(folder: Path) -> list[Path]:
    return list(folder.glob(".partial.*"))


def checkpoint_for(stage: Path) -> Path:
    return stage.with_name(".checkpoint.npz")


def has_progress(run: Path) -> bool:
    return (run / RESULTS).exists() or bool(versions(run)) or checkpoint_for(stage_path(run, 1)).exists()


def cached_network(key: str) -> Path:
    return platformdirs.user_cache_path("growhead") / "networks" / key[:24]
