"""Reading older formats. Each migration turns one format into the next, in memory; no stored file changes."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ...metrics.calibration import best_temperature
from . import layout
from .files import digest_of

Record = dict[str, Any]
Arrays = dict[str, Any]
ReadArrays = Callable[[str], Arrays]  # by file name


class Migration(NamedTuple):
    record: Callable[[Record], Record]
    arrays: Callable[[str, Record, ReadArrays], Arrays]  # takes the file's name, and the record once migrated


def _record_from_1(record: Record) -> Record:
    return record | {"task_heads": [], "base_classes": 0}


def _arrays_from_1(name: str, record: Record, read: ReadArrays) -> Arrays:
    """Format 1 has whole scatters, and no spreads."""
    arrays = read(name)
    if name != layout.STATISTICS:
        return arrays
    scatter = arrays.pop("scatter")
    columns, rows = np.tril_indices(scatter.shape[-1])
    return arrays | {"triangles": scatter[..., rows, columns], "spreads": np.zeros_like(arrays["counts"])}


def _network_from_2(record: Record, fitted_to_photos: bool) -> Record:
    flags = record["settings"]
    name = layout.EXTRACTOR if "analytic" in flags["method"] else layout.TRAINED
    origin = [flags.get(flag) for flag in ("backbone", "image_size", "normalization", "features", "flips", "seed")]
    if fitted_to_photos or "://" not in flags["backbone"]:
        origin = record["files"][f"{name}.keras"]
    return {"name": name, "image_size": flags["image_size"], "identity": digest_of(["format 2", origin])}


def _calibration_from_2(record: Record) -> Record:
    curve = record["calibration"]
    temperatures = [head.pop("temperature") for head in record["task_heads"]] or [record["temperature"]]
    if curve and record["base_classes"] and "analytic" in record["settings"]["method"]:  # it was kept in the head
        temperatures = [best_temperature(np.array(curve))]
    caveat = "the model has one class" if len(record["classes"]) == 1 else "" if curve else "nothing was held out"
    return {"temperatures": temperatures, "caveat": caveat}


def _record_from_2(record: Record) -> Record:
    """All that the model learned becomes one update."""
    flags = record["settings"]
    fitted_to_photos = (
        flags["method"] != "analytic" or bool(flags.get("adapt_epochs")) or "patches" in flags.get("features", "")
    )
    entries = [
        {"slot": slot, "name": name, "photos": count, "batches": batches}
        for slot, (name, count, batches) in enumerate(zip(record["classes"], record["counts"], record["batches"]))
        if count
    ]
    update = {
        "id": record["fingerprint"][:8],
        "date": record["created"],
        "entries": entries,
        "note": "all that was learned before growhead 0.3",
        "in_weights": fitted_to_photos,
        "overconfidence": record["calibration"],
    }
    return record | {
        "settings": flags | {"extension": "single_network", "quantization": "none"},
        "updates": [update] if entries else [],
        "networks": [_network_from_2(record, fitted_to_photos)],
        "pixel_format": {"file_white_level": 65535, "colour_profiles": False, "dark_behind_white": False},
        "calibration": _calibration_from_2(record),
        "change": "the last update of an earlier growhead",
    }


def _arrays_from_2(name: str, record: Record, read: ReadArrays) -> Arrays:
    """Heads gain their type and, if their backbone never moved, a detector of unknown photos."""
    arrays = read(name)
    if name != layout.HEAD:
        return arrays
    if "base_kernel" in arrays:
        return arrays | {"type": np.array("ExtendedHead")}
    encoder = {"encoder/type": np.array("Encoder"), "encoder/start": arrays.pop("start")}
    encoder["encoder/projection"] = arrays.pop("projection")
    arrays |= encoder | {"type": np.array("ClosedFormHead")}
    if record["settings"]["method"] == "analytic":
        from ...models.heads.arrays import to_arrays
        from ...models.heads.novelty import MOST_FEATURES, Detector
        from ...models.statistics import Statistics

        with suppress(PermissionError):
            statistics = Statistics.from_arrays(read(layout.STATISTICS)).last_columns(MOST_FEATURES)
            detector = to_arrays(Detector.fit(statistics, kernel=None), "detector/")
            arrays |= {key: np.asarray(value) for key, value in detector.items()}
    return arrays


MIGRATIONS = {1: Migration(_record_from_1, _arrays_from_1), 2: Migration(_record_from_2, _arrays_from_2)}


def migrate(record: Record, read: ReadArrays) -> tuple[Record, ReadArrays]:
    """A stage's record and its way of reading arrays, both in the current format."""
    for format in range(record["format"], layout.FORMAT):
        record = MIGRATIONS[format].record(record)
        read = _reading_through(MIGRATIONS[format], record, read)
    return record, read


def _reading_through(migration: Migration, record: Record, read: ReadArrays) -> ReadArrays:
    return lambda name: migration.arrays(name, record, read)


def migrate_config(flags: Record) -> Record:
    """A run's config.flags of any format. Before format 3, a base model could be extended in only one way."""
    return {"extension": "single_network", **flags}


def migrate_results(results: Record) -> Record:
    """A run's results.json of any format, with every key that the current one has."""
    added = {"average_incremental_accuracy": float(np.mean(results["accuracy_curve"])), "old_images": ""}
    return added | results | {"config": migrate_config(results["config"])}
