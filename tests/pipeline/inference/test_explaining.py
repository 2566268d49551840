import growhead
import numpy as np
import pytest
from helpers import batch, pictures, write_photos
from PIL import Image


@pytest.mark.parametrize(("row", "column"), [(0, 0), (2, 1), (1, 2)])
def test_the_heat_is_on_a_pasted_object(row, column, learn, tmp_path):
    def with_object(ground, row, column):
        pasted = ground.copy()
        pasted[8 * row : 8 * row + 8, 8 * column : 8 * column + 8] = pictures("red", 1, size=8)[0]
        return pasted

    grounds = pictures("green", 55)
    objects = [with_object(ground, index % 3, index // 3 % 3) for index, ground in enumerate(grounds[:27])]
    learn(tmp_path / "m", ([*objects, *grounds[27:54]], ["object"] * 27 + ["empty"] * 27))
    [explanation] = growhead.load(tmp_path / "m").explain(with_object(grounds[54], row, column))
    peak = np.unravel_index(explanation.heat.argmax(), explanation.heat.shape)
    assert explanation.explained == "object"
    assert tuple(3 * np.array(peak) // explanation.heat.shape) == (row, column)


def test_explain_writes_a_map_for_each_photo_and_never_into_the_model(learn, tmp_path, cli):
    learn(tmp_path / "m", batch(["red", "blue"]))
    photos = write_photos(tmp_path / "p", ["red", "blue"], 1)
    cli("explain", tmp_path / "m", photos, f"--output_dir={tmp_path / 'maps'}")
    assert [Image.open(path).size for path in (tmp_path / "maps").iterdir()] == [(448, 448)] * 2
    assert "must hold none" in cli("explain", tmp_path / "m", photos, f"--output_dir={tmp_path / 'm/x'}", status=2).err
