"""A published model's files, on Hugging Face or in a folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import huggingface_hub
import numpy as np
import safetensors
from huggingface_hub import errors
from huggingface_hub.utils import httpx
from tqdm import tqdm

from ... import GrowheadError
from .scaling import Scaling

PREFIX = "hf://"
CONFIG, PROCESSOR, WEIGHTS = "config.json", "preprocessor_config.json", "model.safetensors"
_REQUEST_BYTES = 32 << 20
_LENGTH_BYTES = 8  # of the header's length, with which a safetensors file starts


class DownloadError(GrowheadError):
    """The hub cannot be reached, or does not give the model."""


class NoConverterError(GrowheadError):
    """KerasHub does not know this architecture."""


def is_published(spec: str) -> bool:
    return spec.startswith(PREFIX) or Path(spec).is_dir()


@contextmanager
def downloading(spec: str) -> Iterator[None]:
    try:
        yield
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError, errors.HFValidationError, httpx.HTTPError) as error:
        cause = str(error).strip().splitlines()[0] if str(error).strip() else repr(error)
        raise DownloadError(
            f"Cannot download {spec}: {cause}\nCheck the name and the network, or pass a folder that holds the model."
        ) from error


def _to_float32(content: bytes | bytearray, dtype: str, shape: list[int]) -> np.ndarray:
    if dtype == "BF16":  # the upper half of a float32
        return (np.frombuffer(content, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(shape)
    stored = {"F64": "<f8", "F32": "<f4", "F16": "<f2"}[dtype]
    return np.frombuffer(content, stored).astype(np.float32, copy=False).reshape(shape)


@dataclass(frozen=True)
class Repository:
    spec: str  # hf://OWNER/NAME, or a folder
    revision: str = ""  # the hub's commit

    @classmethod
    def at_newest(cls, spec: str) -> Self:
        """Asks the hub which commit that is. Offline, it is the last one that was downloaded."""
        if not spec.startswith(PREFIX):
            return cls(spec)
        with downloading(spec):
            return cls(spec, Path(huggingface_hub.hf_hub_download(spec.removeprefix(PREFIX), CONFIG)).parent.name)

    @property
    def name(self) -> str:
        return self.spec.removeprefix(PREFIX)

    def file(self, name: str) -> Path:
        if self.spec.startswith(PREFIX):
            with downloading(self.spec):
                return Path(huggingface_hub.hf_hub_download(self.name, name, revision=self.revision))
        if not (path := Path(self.spec, name)).is_file():
            raise GrowheadError(f"Expected a model's folder, but {self.spec} has no {name}.")
        return path

    def json(self, name: str) -> dict[str, Any]:
        try:
            return json.loads(self.file(name).read_bytes())
        except json.JSONDecodeError as error:
            raise GrowheadError(f"{name} of {self.spec} is not JSON: {error}.") from None

    def scaling(self) -> Scaling:
        """The one that a timm or Transformers model was trained with."""
        config = self.json(CONFIG)
        if "pretrained_cfg" in config:
            return Scaling(config["pretrained_cfg"]["mean"], config["pretrained_cfg"]["std"])
        processor = self.json(PROCESSOR)
        if not processor.get("do_normalize", "image_mean" in processor):
            return Scaling(0.0, 1.0)
        return Scaling(processor["image_mean"], processor["image_std"])

    def image_size(self) -> int:
        """The side of the images that it is meant to be used on."""
        config = self.json(CONFIG)
        if "pretrained_cfg" in config:
            return config["pretrained_cfg"]["input_size"][-1]
        if "class_name" in config:  # saved by KerasHub
            return config["config"].get("image_shape", [None])[0] or 224
        if config.get("model_type", "").startswith("dinov2"):  # whose config gives its last training size
            return 224
        return config.get("vision_config", config).get("image_size", 224)

    def class_names(self) -> list[str]:
        config = self.json(CONFIG)
        labels = config.get("id2label", {})
        names = config.get("label_names") or [labels[key] for key in sorted(labels, key=int)]
        if names[:1] == ["tench, Tinca tinca"]:  # ImageNet's labels are lists of synonyms
            return [name.partition(",")[0] for name in names]
        return names

    def tensors(self, prefix: str = "") -> dict[str, np.ndarray]:
        """The weights whose names start with `prefix`, named without it. No others are downloaded."""
        on_hub = self.spec.startswith(PREFIX)
        cached = on_hub and huggingface_hub.try_to_load_from_cache(self.name, WEIGHTS, revision=self.revision)
        if on_hub and not isinstance(cached, str):
            with downloading(self.spec):
                return self._download_tensors(prefix)
        try:
            with safetensors.safe_open(self.file(WEIGHTS), "np") as file:
                names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
                return {name.removeprefix(prefix): np.asarray(file.get_tensor(name), np.float32) for name in names}
        except safetensors.SafetensorError as error:
            raise GrowheadError(f"{self.file(WEIGHTS)} is damaged: {error}.") from None

    def _read(self, start: int, stop: int) -> bytes:
        url = huggingface_hub.hf_hub_url(self.name, WEIGHTS, revision=self.revision)
        headers = huggingface_hub.utils.build_hf_headers() | {"Range": f"bytes={start}-{stop - 1}"}
        response = huggingface_hub.utils.http_backoff("GET", url, headers=headers, follow_redirects=True, timeout=60)
        huggingface_hub.utils.hf_raise_for_status(response)
        if len(response.content) != stop - start:
            raise DownloadError(f"The hub sent {len(response.content)} bytes of {self.spec}, not {stop - start}.")
        return response.content

    def _download_tensors(self, prefix: str) -> dict[str, np.ndarray]:
        header_end = _LENGTH_BYTES + int.from_bytes(self._read(0, _LENGTH_BYTES), "little")
        header = json.loads(self._read(_LENGTH_BYTES, header_end))
        wanted = {name: entry for name, entry in header.items() if name.startswith(prefix) and name != "__metadata__"}
        first = min(entry["data_offsets"][0] for entry in wanted.values())
        last = max(entry["data_offsets"][1] for entry in wanted.values())
        content = bytearray()
        with tqdm(desc=f"Downloading {self.name}", total=last - first, unit="B", unit_scale=True) as bar:
            for start in range(first, last, _REQUEST_BYTES):
                stop = min(start + _REQUEST_BYTES, last)
                content += self._read(header_end + start, header_end + stop)
                bar.update(stop - start)
        tensors = {}
        for name, entry in wanted.items():
            start, stop = (offset - first for offset in entry["data_offsets"])
            tensors[name.removeprefix(prefix)] = _to_float32(content[start:stop], entry["dtype"], entry["shape"])
        return tensors
