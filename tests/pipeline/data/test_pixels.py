"""No image's reading depends on its depth, its batch, its brightness or its tags."""

import struct

import growhead
import numpy as np
import pytest
from helpers import batch, decode, encoded, pictures
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageDraw

GREY, LABELS = batch(["red", "green", "blue"])[0][..., 1], np.repeat(["a", "b", "c"], 10)
GREY = np.uint8(GREY + np.repeat([0, 0, 70], 10)[:, None, None])


@pytest.mark.parametrize("white", [255, 1023, 4095, 65535])
@pytest.mark.parametrize("as_files", [True, False])
def test_deep_photos_are_read_as_their_8_bit_copies_even_when_dark(white, as_files, learn, tmp_path):
    def deepened(images):
        deep = np.round(images * (white / 255)).astype(np.uint16)
        return [encoded(image) if as_files else image for image in deep]

    learn(tmp_path / "bytes", (list(GREY), LABELS))
    learn(tmp_path / "deep", (deepened(GREY), LABELS))
    plain, deep = growhead.load(tmp_path / "bytes"), growhead.load(tmp_path / "deep")
    assert deep.info()["white_level"] == white
    for images in (GREY[::5], GREY[10:11] // 20):
        np.testing.assert_allclose(deep.probabilities(deepened(images)), plain.probabilities(list(images)), atol=1e-3)


@given(st.integers(0, 23), st.floats(1, 1.2), st.floats(0.01, 1))
def test_an_overshooting_pixel_does_not_change_the_scale(place, overshoot, brightness):
    image = pictures("yellow", 1)[0] / 255 * brightness
    expected = np.round(255 * image)
    image[place, place, 0], expected[place, place, 0] = overshoot, 255
    assert np.abs(decode(image, 24) - expected).max() <= 1


def test_an_array_that_could_be_one_image_or_three_is_refused(model):
    with pytest.raises(growhead.GrowheadError, match="one colour image or three grey ones"):
        growhead.load(model).predict(pictures("red", 1)[0].transpose(2, 0, 1))


def test_turned_and_badly_tagged_files_are_upright(tmp_path):
    upright = Image.fromarray(np.uint8(np.add.outer(np.arange(40) * 4, np.arange(60))))
    turned, exif = upright.transpose(Image.Transpose.ROTATE_90), Image.Exif()
    exif[274] = 6
    resolution_as_text = struct.pack("<HHI4sHHI4s", 274, 3, 1, b"\6", 282, 2, 3, b"72")
    files = {
        "turned.tif": encoded(turned, "tiff", exif=exif.tobytes()),
        "mistyped.jpg": encoded(turned, "jpeg", exif=b"Exif\0\0II*\0\x08\0\0\0\2\0" + resolution_as_text + bytes(4)),
        "unreadable.png": encoded(upright, exif=b"no tags here"),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        assert np.abs(decode(tmp_path / name, 40) - decode(upright, 40).astype(int)).max() <= 3, name


def test_a_colour_profile_is_obeyed_by_new_models_only():
    """The profile is sRGB's with the red and blue primaries exchanged."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "Wide".encode("utf-16-be"))
    content = encoded(Image.new("RGB", (8, 8), (200, 90, 10)), icc_profile=swapped)
    np.testing.assert_allclose(decode(content, 8)[0, 0], [10, 90, 200], atol=2)
    assert decode(content, 8, colour_profiles=False)[0, 0].tolist() == [200, 90, 10]


@pytest.mark.parametrize(("colour", "centre", "corner"), [("white", 255, 0), ("black", 0, 255)])
def test_an_icon_stands_out_from_its_transparent_ground(colour, centre, corner):
    icon = Image.new("RGBA", (16, 16))
    ImageDraw.Draw(icon).ellipse((4, 4, 12, 12), fill=colour)
    pixels = decode(encoded(icon), 16)
    assert (pixels[8, 8, 0], pixels[0, 0, 0]) == (centre, corner)
