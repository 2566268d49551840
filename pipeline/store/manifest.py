"""What a stage's manifest.json says."""

from collections import Counter
from dataclasses import asdict, dataclass, field, fields, replace
from itertools import accumulate
from typing import Any, Self

from ...configs.settings import FIRST_HEAD, Settings


@dataclass(frozen=True)
class Network:
    name: str  # of its files
    image_size: int
    identity: str  # a digest of its weights, preprocessing, taps and quantisation
    revision: str = ""  # the hub's commit


@dataclass(frozen=True)
class PixelFormat:
    """How a model reads photos. It is settled once, so that no photo's reading depends on the others."""

    white_level: int = 0  # of images deeper than 8 bits; 0 until the model has learned some
    file_white_level: int = 0  # for files, if that is another
    colour_profiles: bool = True  # whether they are converted to sRGB
    dark_behind_white: bool = True  # whether a white shape on a transparent ground is laid on black
    interpolation: str = "bilinear"  # a manifest takes it from its settings


@dataclass(frozen=True)
class TaskHead:
    """A run of the model's classes that is answered on its own."""

    name: str
    size: int
    multi_label: bool = False


@dataclass(frozen=True)
class Calibration:
    temperatures: list[float] = field(default_factory=lambda: [1.0])  # one for each head
    caveat: str = "nothing was held out"  # why confidences are not calibrated; empty if they are


@dataclass(frozen=True)
class Entry:
    """One update's photos of one class."""

    slot: int  # its place in the update, which no edit changes
    name: str
    photos: int
    renamed: str = ""  # when, so that a merge can take the later name
    batches: list[str] = field(default_factory=list)  # digests of whole batches, where there are none of photos


@dataclass(frozen=True)
class Update:
    id: str
    date: str
    entries: list[Entry]
    note: str = ""
    key: str = ""  # of its photos' digests; empty if it has none
    in_weights: bool = False  # whether a network was fitted to its photos
    overconfidence: list[float] = field(default_factory=list)  # by temperature, where stand-ins cannot be made

    @property
    def photos(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for entry in self.entries:
            counts[entry.name] += entry.photos
        return dict(counts)


@dataclass(frozen=True)
class Manifest:
    settings: Settings
    classes: list[str] = field(default_factory=list)
    updates: list[Update] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)  # ids of undone updates, which a merge must not bring back
    networks: list[Network] = field(default_factory=list)  # those that predict
    pixel_format: PixelFormat = PixelFormat()
    calibration: Calibration = field(default_factory=Calibration)
    task_heads: list[TaskHead] = field(default_factory=list)  # empty if all classes compete in one head
    base_classes: int = 0  # the first classes, which came with --base_model
    frozen_layers: list[int] = field(default_factory=list)  # those that the user's backbone came with
    fingerprint: str = ""  # of everything that decided the weights
    change: str = ""  # what this version did, as in "learning 20 photos"
    erases: bool = False  # whether the versions before it must go
    training: dict[str, Any] = field(default_factory=dict)
    evaluation: dict[str, Any] = field(default_factory=dict)
    created: str = ""
    growhead: str = ""

    def __post_init__(self) -> None:
        pixel_format = replace(self.pixel_format, interpolation=self.settings.network.interpolation)
        object.__setattr__(self, "pixel_format", pixel_format)

    @property
    def heads(self) -> list[tuple[TaskHead, slice]]:
        """Each head, with its columns among `classes`."""
        heads = self.task_heads or [TaskHead(FIRST_HEAD, len(self.classes))]
        ends = accumulate(head.size for head in heads)
        return [(head, slice(end - head.size, end)) for head, end in zip(heads, ends)]

    @property
    def counts(self) -> dict[str, int]:
        """Photos learned, by class."""
        counts = dict.fromkeys(self.classes, 0)
        for update in self.updates:
            for entry in update.entries:
                counts[entry.name] += entry.photos
        return counts

    def record(self) -> dict[str, Any]:
        derived = {"counts": list(self.counts.values()), "old_images": self.settings.method.old_images}
        return asdict(self) | {"settings": self.settings.flags()} | derived

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        updates = [
            Update(**update | {"entries": [Entry(**entry) for entry in update["entries"]]})
            for update in record["updates"]
        ]
        nested: dict[str, Any] = {
            "settings": Settings.from_flags(record["settings"]),
            "updates": updates,
            "networks": [Network(**network) for network in record["networks"]],
            "pixel_format": PixelFormat(**record["pixel_format"]),
            "calibration": Calibration(**record["calibration"]),
            "task_heads": [TaskHead(**head) for head in record["task_heads"]],
        }
        plain = {each.name: record[each.name] for each in fields(cls) if each.name in record}
        return cls(**plain | nested)
