import io
import struct
import zlib

import numpy as np
import pytest
from growhead import GrowheadError
from growhead.pipeline.data.decoding import UnreadableError
from helpers import decode, shared_data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

PICTURE = Image.fromarray(np.uint8([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [200, 200, 0]]])).resize((64, 48), 0)
EXPECTED = np.asarray(PICTURE.resize((16, 16), Image.Resampling.BILINEAR))


def saved(image, format, **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def error(a, b):
    return np.abs(a.astype(float) - b).mean()


@pytest.mark.parametrize(
    ("format", "mode"),
    [("JPEG", "CMYK"), ("PNG", "P"), ("PNG", "RGBA"), *((f, "RGB") for f in ("WEBP", "TIFF", "BMP", "GIF", "AVIF"))],
)
def test_formats(format, mode):
    assert error(decode(saved(PICTURE.convert(mode, palette=1), format, quality=98), 16), EXPECTED) < 5


def test_exif_rotation():
    exif = Image.Exif()
    exif[274] = 6
    content = saved(PICTURE.rotate(90, expand=True), "JPEG", exif=exif, quality=98, progressive=True)
    assert error(decode(content, 16), EXPECTED) < 6


def test_sixteen_bit_grey_and_transparency():
    assert (decode(saved(Image.fromarray(np.full((4, 4), 257 * 80, np.uint16)), "PNG"), 8) == 80).all()
    assert (decode(saved(Image.new("RGBA", (4, 4), (0, 0, 0, 51)), "PNG"), 8) == 204).all()


def test_a_huge_image_is_refused_from_its_header():
    content = bytearray(saved(PICTURE, "PNG"))
    for side in (13_000, 60_000):
        content[16:24] = struct.pack(">II", side, side)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
        with pytest.raises(UnreadableError, match="limit of 150 million pixels"):
            decode(bytes(content), 8)


@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "BMP"]), st.integers(0, 400), st.binary(max_size=8), st.booleans()
)
def test_a_mangled_file_decodes_or_is_unreadable(format, place, junk, cut):
    content = saved(PICTURE, format)
    try:
        assert decode(content[:place] + junk + (b"" if cut else content[place + len(junk) :]), 8).shape == (8, 8, 3)
    except UnreadableError as failure:
        assert str(failure).startswith("it ")


def test_arrays_in_any_usual_form_equal_the_file():
    pixels = np.asarray(PICTURE)[None]
    for form in (pixels, pixels / 255, pixels.astype("float32"), pixels.astype(int), pixels.transpose(0, 3, 1, 2)):
        np.testing.assert_array_equal(decode(form, 16), decode(saved(PICTURE, "PNG"), 16))
    with pytest.raises(GrowheadError, match="not normalised"):
        decode(pixels / 127.5 - 1, 16)


def test_real_samples():
    root = shared_data("formats")
    images = [p for p in root.rglob("*.*") if p.suffix not in (".md", ".txt") and "expected-rgba" not in p.parts]
    decoded = {path.name: decode(path, 32, white_level=65535) for path in images}
    hoppers = [name for name in decoded if name.startswith("hopper") and "gray" not in name]
    pairs = [(name, "hopper.png", 6) for name in hoppers]
    pairs += [(f"Portrait_{n}.jpg", "Portrait_2.jpg", 6) for n in range(3, 9)]
    pairs += [(f"{name}_8__128x128.heif", f"{name}_8__128x128.png", 3) for name in ("RGB", "RGBA")]
    pairs += [("pil_sample_cmyk.jpg", "pil_sample_rgb.jpg", 12), ("transparent.webp", "transparent.png", 3)]
    pairs += [
        ("tiff_16bit_RGB.tiff", "tiff_16bit_RGB_target.png", 0.5),
        ("16bit.MM.cropped.tif", "16bit.cropped.tif", 1),
    ]
    assert len(hoppers) > 7
    assert {a: error(decoded[a], decoded[b]) for a, b, most in pairs if error(decoded[a], decoded[b]) > most} == {}
    assert (decoded["uint16_1_4660.tif"] == 18).all()
