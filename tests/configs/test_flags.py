from dataclasses import asdict

import pytest
from growhead import GrowheadError
from growhead.configs import flagfiles, flags
from growhead.configs.benchmark import Benchmark, parse_tasks
from growhead.configs.commands import SWEEP_GROUPS
from growhead.configs.compatibility import check
from growhead.configs.settings import GROUPS, Settings
from hypothesis import given
from hypothesis import strategies as st

CLEAN = "# café\n--dataset=my photos\n--epochs=3\n--method=predkd+l2\n"


def read(path, *more):
    return flags.parse([f"--flagfile={path}", *more], (Benchmark, *GROUPS))[0]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", " \t\r\n\r\n").encode(),
        b'  --dataset "my photos"  # where\n--epochs 3\n// note\n--method = predkd+l2',
        b"--dataset='my photos' --epochs=3 \\\n  --method=predkd+l2\n",
        "–dataset=“my photos”\n-epochs=3 # short\n--method=predkd+l2".encode(),
    ],
)
def test_flagfiles_as_people_save_them(tmp_path, content):
    (tmp_path / "f").write_bytes(content)
    assert read(tmp_path / "f") == {"dataset": "my photos", "epochs": 3, "method": "predkd+l2"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("epochs: 3", "line 1: expected --name=value"),
        ("--flagfile=f", "includes itself"),
        ("--epoch=3", "Did you mean --epochs"),
        ("--epochs=three", "epochs"),
        ("--dataset=café", "not in UTF-8"),
        ("#" * (2 << 20), "over 1 MiB"),
    ],
    ids=lambda text: text[:12],
)
def test_bad_flagfiles_name_the_cause(tmp_path, content, message):
    (tmp_path / "f").write_text(content, encoding="cp1252")
    with pytest.raises(GrowheadError, match=message):
        read(tmp_path / "f")


def test_later_flags_win_and_includes_are_relative(tmp_path):
    (tmp_path / "base").write_text("--epochs=1\n--seed=4")
    (tmp_path / "f").write_text("--flagfile=base\n--epochs=2")
    assert read(tmp_path / "f", "--batch-size", "8", "--seed=5") == {"epochs": 2, "seed": 5, "batch_size": 8}


@given(st.text(st.characters(categories=["L", "N", "P", "S"], exclude_characters='"\ufffd', include_characters=" ")))
def test_a_written_config_reads_back(tmp_path_factory, dataset):
    path = tmp_path_factory.getbasetemp() / "config.flags"
    config = asdict(Benchmark(dataset=dataset)) | Settings.from_flags({"learning_rate": 1e-7, "l2_weight": 3}).flags()
    path.write_text(flagfiles.render(config), encoding="utf-8")
    assert read(path) == config


@pytest.mark.parametrize("recipe", sorted(path.stem for path in flagfiles.RECIPES.glob("*.flags")))
def test_every_recipe_is_valid(recipe):
    given = flags.gather({"flagfile": recipe}, SWEEP_GROUPS)
    assert given["output_dir"].startswith("runs/")
    for row in given.get("row", [""]):
        changes = flags.parse([f"--{word}" for word in row.split()], (Benchmark, *GROUPS))[0]
        check(Settings.from_flags(given | changes))
        assert sum(Benchmark.pick(given | changes).task_sizes) in (10, 15, 39, 40, 100)


def test_task_splits():
    assert parse_tasks("80, 4x5") == [80, 5, 5, 5, 5]
    assert parse_tasks("95+5") == [95, 5]
    for bad in ("", "0", "10x", "2x0", "-1", "1.5", "1000x1", "9" * 30):
        with pytest.raises(GrowheadError, match="--tasks"):
            parse_tasks(bad)


@pytest.mark.parametrize(
    "bad",
    [
        {"epochs": 0},
        {"epochs": 1.5},
        {"learning_rate": float("nan")},
        {"loss": "mse"},
        {"image_size": 3},
        {"method": "naive+l2"},
        {"method": "predkd+"},
        {"head": "knn"},
    ],
    ids=str,
)
def test_bad_settings_name_their_flag(bad):
    with pytest.raises(GrowheadError, match=f"--{next(iter(bad))}"):
        check(Settings.from_flags(bad))


def test_methods_are_spelled_one_way():
    assert Settings.from_flags({"method": "L2 + PredKD"}) == Settings.from_flags({"method": "predkd+l2"})
    lwf = Settings.from_flags({"method": "lwf"})
    assert (lwf.method.terms, lwf.training.loss) == (("predkd",), "softmax")
