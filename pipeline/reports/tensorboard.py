"""A run's TensorBoard log, written without TensorFlow."""

import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from .plots import accuracy_matrices
from .results import HEADLINES, Results


class TensorBoardLog:
    """Training is logged by epoch, counted across tasks; evaluation by task."""

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        folder.mkdir(exist_ok=True)
        # Not EventFileWriter, whose thread would meet a full disk out of the command's sight.
        self._writer = RecordWriter((folder / f"events.out.tfevents.{time.time():.6f}").open("wb"))
        self._write(file_version="brain.Event:2")
        self._add(hparams_pb(config), 0)

    def _write(self, **fields: Any) -> None:
        self._writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._writer.flush()

    def _add(self, summary: Any, step: int) -> None:
        # Through bytes, because the hparams plugin may hand back TensorFlow's own Summary class.
        self._write(step=step, summary=Summary.FromString(summary.SerializeToString()))

    def scalars(self, scalars: dict[str, float], step: int) -> None:
        self._add(Summary(value=[Summary.Value(tag=tag, simple_value=v) for tag, v in scalars.items()]), step)

    def stage(self, results: Results) -> None:
        number = len(results["global_accuracy"])
        scalars = {f"results/{name}": results[name] for name in HEADLINES}
        scalars |= {f"analysis/{name}": results[name][-1] for name in ("newest_task_accuracy", "recency_bias")}
        for matrix in ("global_accuracy", "local_accuracy"):
            scalars |= {f"{matrix}/task_{task}": accuracy for task, accuracy in enumerate(results[matrix][-1], 1)}
        scalars |= {f"cka/{layer}": values[-1] for layer, values in results["cka"].items()}
        self.scalars(scalars, number)
        matrices = {"Among all classes seen": results["global_accuracy"], "Within the task": results["local_accuracy"]}
        image = Summary.Image(encoded_image_string=accuracy_matrices(matrices), colorspace=4)
        self._add(Summary(value=[Summary.Value(tag="accuracy_matrices", image=image)]), number)

    def close(self) -> None:
        self._writer.close()
