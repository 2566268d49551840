import json
import sys
import zipfile

import growhead
import numpy as np
import pytest
from growhead import GrowheadError
from growhead.pipeline.inference.exports import tf_preprocessing
from growhead.pipeline.inference.exports.litert_metadata import label_file
from growhead.pipeline.store.manifest import PixelFormat
from helpers import ROOT, call, decode, encoded, pictures, write_photos
from PIL import Image


def test_each_export_answers_in_its_own_runtime_without_growhead(model, tmp_path):
    opened = growhead.load(model)
    for name in ("served", "m.keras", "m.tflite", "m.onnx"):
        opened.export(tmp_path / name)
    stripes = np.concatenate([pictures("red", 1, size=48)[0, :20], pictures("blue", 1, size=48)[0, :20]])
    Image.fromarray(stripes).save(tmp_path / "photo.png")
    (tmp_path / "expected.json").write_text(json.dumps([opened.classes, opened.probabilities(stripes).tolist()]))
    assert call(sys.executable, ROOT / "tests/runtimes.py", cwd=tmp_path).stdout.split() == ["checked", "5"]
    assert zipfile.ZipFile(tmp_path / "m.tflite").read(label_file("probabilities")) == b"blue\ngreen\nred"


@pytest.mark.parametrize(("head", "options"), [("fecam", {}), ("ranpac", {"projection_width": 32})])
def test_other_heads_export(head, options, learn, tmp_path):
    learn(tmp_path / "m", write_photos(tmp_path / "p", ["red", "blue"]), head=head, **options)
    for name in ("m.keras", "m.onnx"):  # each is checked against the model before it is kept
        assert growhead.load(tmp_path / "m").export(tmp_path / name).stat().st_size


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize("shape", [(5, 7), (16, 16), (9, 40), (61, 37)])
def test_exports_resize_exactly_as_predict_does(shape, interpolation):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    expected = decode(noise, 16, interpolation=interpolation)
    assert np.array_equal(tf_preprocessing.resize(noise[None], 16, interpolation)[0], expected)


def test_a_bicubic_model_stays_so_in_answers_exports_and_updates(learn, tmp_path):
    learn(tmp_path / "m", write_photos(tmp_path / "p", ["red", "blue"]), interpolation="bicubic")
    growhead.learn(tmp_path / "m", write_photos(tmp_path / "q", ["green"]))
    opened = growhead.load(tmp_path / "m")
    [size] = opened.classifier.image_sizes
    tiny = Image.fromarray(np.random.default_rng(0).integers(0, 256, (3, 3, 3), np.uint8))
    enlarged = [tiny.resize((size, size), how) for how in (Image.Resampling.BICUBIC, Image.Resampling.BILINEAR)]
    own, bicubic, bilinear = opened.probabilities([tiny, *enlarged])
    assert np.array_equal(own, bicubic) and not np.array_equal(own, bilinear)
    assert opened.export(tmp_path / "m.onnx").exists()  # checked against the model, on images of another size
    with pytest.raises(GrowheadError, match="cannot change this: --interpolation"):
        growhead.learn(tmp_path / "m", write_photos(tmp_path / "r", ["yellow"]), interpolation="bilinear")


def test_encoded_images_are_served_upright_and_on_white(tmp_path):

    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (2, 3, 4), np.uint8)).resize((30, 20))
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[274], exif.endian = orientation, "<>"[orientation % 2]
        picture.convert("RGB").save(tmp_path / f"{orientation}.jpg", exif=exif, quality=98, subsampling=0)
    for mode in ("RGBA", "LA", "L"):
        picture.convert(mode).save(tmp_path / f"{mode}.png")
    turned = Image.Exif()
    turned[274] = 6
    picture.save(tmp_path / "turned.png", exif=turned)
    picture.convert("RGB").save(tmp_path / "turned.webp", exif=turned, lossless=True)
    picture.convert("RGB").save(tmp_path / "xmp.jpg", xmp=b'<x tiff:Orientation="6"/>', quality=98, subsampling=0)
    with pytest.raises(Exception, match="cannot read a GIF with transparency"):
        tf_preprocessing.decode(encoded(picture.convert("P"), "gif", transparency=0), 16, PixelFormat())
    for path in tmp_path.glob("*.*[gp]"):
        assert (
            np.abs(tf_preprocessing.decode(path.read_bytes(), 16, PixelFormat()).numpy() - decode(path, 16)).mean() < 3
        ), path


def test_a_wrong_export_is_not_kept_and_nothing_is_overwritten(model, tmp_path, monkeypatch):
    opened = growhead.load(model)
    (tmp_path / "m.keras").write_text("mine")
    with pytest.raises(GrowheadError, match="--overwrite"):
        opened.export(tmp_path / "m.keras")
    with pytest.raises(GrowheadError, match="other files"):
        opened.export(model, overwrite=True)
    monkeypatch.setattr("growhead.pipeline.inference.exports.keras_file.run", lambda path, images: np.zeros((6, 3)))
    with pytest.raises(GrowheadError, match="differs from the model"):
        opened.export(tmp_path / "m.keras", overwrite=True)
    assert (tmp_path / "m.keras").read_text() == "mine" and not list(tmp_path.glob(".export*"))
