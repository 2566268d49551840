"""The metadata that MediaPipe's ImageClassifier needs. Its own writer comes only with all of MediaPipe.

Each table is written by the places of its fields in TensorFlow Lite's metadata_schema.fbs.
"""

from collections.abc import Sequence

import flatbuffers
import numpy as np

_FEATURE_CONTENT, _IMAGE_CONTENT, _RGB, _NORMALIZATION, _AXIS_LABELS = 1, 2, 1, 1, 2


def label_file(output: str) -> str:
    return "labels.txt" if output == "probabilities" else f"{output}.txt"


class _Writer(flatbuffers.Builder):
    def table(self, references: dict[int, int], enums: dict[int, int] | None = None) -> int:
        self.StartObject(8)
        for place, reference in references.items():
            self.PrependUOffsetTRelativeSlot(place, reference, 0)
        for place, value in (enums or {}).items():
            self.PrependUint8Slot(place, value, 0)
        return self.EndObject()

    def tables(self, references: Sequence[int]) -> int:
        self.StartVector(4, len(references), 4)
        for reference in reversed(references):
            self.PrependUOffsetTRelative(reference)
        return self.EndVector()

    def image_input(self) -> int:
        content = self.table({1: self.table({}, {0: _RGB})}, {0: _IMAGE_CONTENT})
        mean, deviation = (self.CreateNumpyVector(np.array([value], np.float32)) for value in (0, 1))
        normalization = self.table({1: self.table({0: mean, 1: deviation})}, {0: _NORMALIZATION})
        return self.table({0: self.CreateString("images"), 3: content, 4: self.tables([normalization])})

    def scores_output(self, name: str) -> int:
        content = self.table({1: self.table({})}, {0: _FEATURE_CONTENT})
        labels = self.table({0: self.CreateString(label_file(name))}, {2: _AXIS_LABELS})
        return self.table({0: self.CreateString(name), 3: content, 6: self.tables([labels])})


def metadata(outputs: Sequence[str]) -> bytes:
    """For one RGB input in 0..255, and these outputs."""
    writer = _Writer(1024)
    inputs = writer.tables([writer.image_input()])
    scores = writer.tables([writer.scores_output(name) for name in outputs])
    subgraphs = writer.tables([writer.table({2: inputs, 3: scores})])
    model = writer.table({0: writer.CreateString("growhead"), 3: subgraphs, 7: writer.CreateString("1.0.0")})
    writer.Finish(model, b"M001")
    return bytes(writer.Output())
