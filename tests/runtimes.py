"""Runs the exports in the current folder as their users would, on a photo that is like no class."""

import json
import sys
import zipfile
from pathlib import Path

sys.modules["growhead"] = None

import keras  # noqa: E402
import numpy as np  # noqa: E402
import onnx  # noqa: E402
import onnxruntime  # noqa: E402
import tensorflow as tf  # noqa: E402
from ai_edge_litert.interpreter import Interpreter  # noqa: E402
from PIL import Image  # noqa: E402

classes, expected = json.loads(Path("expected.json").read_text())
photo = Image.open("photo.png")
pixels = np.asarray(photo, "float32")[None]
signatures = (served := tf.saved_model.load("served")).signatures
from_bytes = signatures["serve_bytes"](image_bytes=[Path("photo.png").read_bytes()])
onnx.checker.check_model("m.onnx")
session = onnxruntime.InferenceSession("m.onnx")
small = np.asarray(photo.resize((16, 16), Image.Resampling.BILINEAR), "float32")[None]
answers = [
    signatures["serving_default"](images=pixels)["probabilities"],
    from_bytes["probabilities"],
    keras.saving.load_model("m.keras")(pixels)["probabilities"],
    session.run(["probabilities"], {"images": pixels})[0],
    Interpreter("m.tflite").get_signature_runner()(images=small)["probabilities"],
]
for answer in answers:
    np.testing.assert_allclose(answer, expected, atol=0.01)
assert from_bytes["label"].numpy()[0].decode() == "unknown"
assert session.run(["unknown"], {"images": pixels})[0].tolist() == [True]
assert Interpreter("m.tflite").get_signature_runner()(images=small)["unknown"].tolist() == [[1]]
assert np.asarray(keras.saving.load_model("m.keras")(pixels)["unknown"]).tolist() == [True]
assert [name.decode() for name in signatures["class_names"]()["class_names"].numpy()] == classes
assert [name.decode() for name in signatures["class_names_rest"](ignored="")["class_names"].numpy()] == classes
assert json.loads(session.get_modelmeta().custom_metadata_map["class_names"]) == classes
for name in ("m.keras", "m.tflite"):
    assert json.loads(zipfile.ZipFile(name).read("class_names.json")) == classes
print("checked", len(answers))
