"""Folders as they come from data set sites, labelling tools and archives."""

import shutil

import growhead
import pytest
from growhead import GrowheadError
from helpers import write_photos

CLASSES = ["red", "blue"]
TRAINING = {"blue": 6, "red": 6}


def flat(folder, seed):
    """Photos with no class folders, and their (file name, class) pairs."""
    rows = []
    for photo in sorted(write_photos(folder, CLASSES, 6, seed).glob("*/*")):
        rows.append((f"{len(rows)}.png", photo.parent.name))
        photo.rename(folder / rows[-1][0])
    for name in CLASSES:
        (folder / name).rmdir()
    return rows


@pytest.mark.parametrize(
    "names",
    [
        ("train", "test"),
        ("training_set", "test_set"),
        ("train", "eval"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("archive/Training Data", "archive/Validation Data"),
    ],
)
def test_the_training_split_is_learned_and_the_other_is_tested(names, learn, tmp_path, capsys):
    write_photos(tmp_path / "p" / names[0], CLASSES, 6)
    write_photos(tmp_path / "p" / names[1], CLASSES, 7, seed=1)
    assert learn(tmp_path / "m", tmp_path / "p").photos == TRAINING
    assert f"Using {tmp_path / 'p' / names[0]}" in capsys.readouterr().err
    assert growhead.load(tmp_path / "m").evaluate(tmp_path / "p")["images"] == 14


def test_splits_with_label_files_or_with_no_labels(learn, tmp_path):
    for seed, split in enumerate(["train", "valid", "test"]):
        rows = [
            f"{file}, {int(name == 'red')}, {int(name == 'blue')}" for file, name in flat(tmp_path / "p" / split, seed)
        ]
        (tmp_path / "p" / split / "_classes.csv").write_text("\n".join(["filename, red, blue", *rows]))
    assert learn(tmp_path / "m", tmp_path / "p").photos == TRAINING
    (tmp_path / "p/train/_classes.csv").unlink()
    with pytest.raises(GrowheadError, match="holds the splits .*train has neither class folders nor one CSV"):
        learn(tmp_path / "other", tmp_path / "p")


def test_classes_that_only_look_like_splits_and_dated_sub_folders(learn, tmp_path):
    write_photos(tmp_path / "p", {"train": "red", "bus/2025": "blue", "bus/2026": "cyan"}, 6)
    assert learn(tmp_path / "m", tmp_path / "p").photos == {"bus": 12, "train": 6}


def test_a_label_studio_export(learn, tmp_path):
    rows = [f"{n},1,{name},/data/upload/1/0a1b2c3d-{file}" for n, (file, name) in enumerate(flat(tmp_path / "p", 0))]
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/export.csv").write_text("\n".join(["annotation_id,annotator,choice,image", *rows]))
    assert learn(tmp_path / "m", tmp_path / "labels/export.csv", photo_dir=tmp_path / "p").photos == TRAINING


def test_an_archive_is_to_be_unpacked(learn, tmp_path):
    for kind in ("zip", "gztar"):
        archive = shutil.make_archive(tmp_path / "photos", kind, write_photos(tmp_path / "p", CLASSES, 1))
        with pytest.raises(GrowheadError, match="Unpack it"):
            learn(tmp_path / "m", archive)


def test_links_twins_hidden_classes_and_a_model_among_the_photos(learn, tmp_path, capsys):
    photos = write_photos(tmp_path / "p", {"red": "red", "blue": "blue", ".22 rounds": "cyan"}, 7)
    (photos / "red/up").symlink_to("..")
    shutil.copy(photos / "red/holiday_0_0.png", photos / "blue/twin.png")
    assert learn(photos / "model", photos).photos == {"blue": 7, "red": 6}
    notices = capsys.readouterr().err
    assert "twin.png" in notices and "'.22 rounds'" in notices
    assert learn(photos / "model", write_photos(photos, ["green"], 5)).photos == {"green": 5}
    with pytest.raises(GrowheadError, match="--allow_similar_names"):
        growhead.rename(photos / "model", "green", "Red")
