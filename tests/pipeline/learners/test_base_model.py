import growhead
import keras
import numpy as np
import pytest
from growhead import GrowheadError
from helpers import pictures, snapshot, write_photos
from keras import layers
from scipy.special import softmax
from sklearn.datasets import load_digits

NAMES = ["ant", "bee", "cow"]
SINGLE, GATE = "--extension=single_network", "--backbone=small"
IMAGES = np.concatenate([pictures(colour, 1, size=12) for colour in ("red", "green", "blue")])


def convolutions():
    return [layers.Rescaling(1 / 64), layers.Conv2D(6, 3, activation="relu"), layers.BatchNormalization()]


def sequential():
    top = [layers.Flatten(), layers.Dense(9, "relu"), layers.Dropout(0.5), layers.Dense(3, "softmax")]
    return keras.Sequential([keras.Input((12, 12, 3)), layers.RandomFlip(), *convolutions(), *top])


def nested():
    x = images = keras.Input((12, 12, 3))
    x = keras.Sequential([keras.Input((12, 12, 3)), *convolutions()])(x, training=False)
    top = keras.Sequential([layers.GlobalAveragePooling2D(), layers.Dense(3, use_bias=False), layers.Softmax()])
    return keras.Model(images, top(layers.Add()([x, layers.Conv2D(6, 1)(x)])))


def logits_only():
    return keras.Sequential([keras.Input((12, 12, 3)), *convolutions(), layers.GlobalMaxPooling2D(), layers.Dense(3)])


def saved(model, folder):
    model.save(folder / "base.keras")
    (folder / "names.txt").write_text("\n".join(NAMES))
    return [f"--base_model={folder / 'base.keras'}", f"--class_names={folder / 'names.txt'}"]


@pytest.mark.parametrize(
    ("build", "flag"),
    [(sequential, SINGLE), (nested, SINGLE), (logits_only, SINGLE), (nested, GATE), (sequential, "--method=lwf")],
)
def test_an_imported_model_answers_as_the_original(build, flag, tmp_path, cli):
    original = build()
    cli("learn", tmp_path / "m", *saved(original, tmp_path), flag)
    expected, opened = np.asarray(original(IMAGES.astype("float32"), training=False)), growhead.load(tmp_path / "m")
    assert opened.classes == NAMES
    np.testing.assert_allclose(
        opened.probabilities(IMAGES), softmax(expected, 1) if build is logits_only else expected, atol=1e-4
    )
    if build is sequential:
        opened.export(tmp_path / "served")  # which would notice an active RandomFlip


def test_a_grey_binary_model_without_its_own_scaling(tmp_path):
    original = keras.Sequential([keras.Input((12, 12)), layers.Flatten(), layers.Dense(1, "sigmoid")])
    options = {"base_model": original, "class_names": ["no", "yes"], "extension": "single_network"}
    with pytest.raises(GrowheadError, match="does not scale its own pixels"):
        growhead.learn(tmp_path / "m", **options)
    growhead.learn(tmp_path / "m", **options, normalization="unit")
    grey = IMAGES[..., 0]
    np.testing.assert_allclose(
        growhead.load(tmp_path / "m").probabilities(list(grey))[:, 1:], original(grey / 255), atol=1e-4
    )


def test_mistakes_leave_no_model(tmp_path, cli):
    model, flags, photos = tmp_path / "m", saved(logits_only(), tmp_path), write_photos(tmp_path / "p", {"bee": "red"})
    assert "already has 'bee'" in cli("learn", model, photos, *flags, SINGLE, status=2).err
    assert "3 classes and no names" in cli("learn", model, photos, flags[0], SINGLE, status=2).err
    assert "no statistics" in cli("learn", model, photos, *flags, "--method=predkd+analytic", status=2).err
    endings = {"no Dense layer": [], "not that of its last Dense": [layers.Dense(3), layers.Rescaling(-5, 3)]}
    for message, ending in endings.items():
        headless = keras.Sequential(
            [keras.Input((12, 12, 3)), *convolutions(), layers.GlobalAveragePooling2D(), *ending]
        )
        assert message in cli("learn", model, photos, *saved(headless, tmp_path), SINGLE, status=2).err
    assert not snapshot(model)
    cli("learn", model, *saved(logits_only(), tmp_path), SINGLE)
    cli("remove", model, "bee")
    assert growhead.learn(model, photos).classes == ["ant", "cow", "bee"]


def test_a_digit_reader_learns_new_digits_in_two_updates_and_keeps_its_own(tmp_path):
    keras.utils.set_random_seed(0)
    digits = load_digits()
    x, y = np.repeat(np.uint8(digits.images / 16 * 255)[..., None], 3, 3), digits.target
    train = np.arange(len(y)) % 3 > 0
    reader = keras.Sequential(
        [
            *(
                keras.Input((8, 8, 3)),
                layers.Rescaling(1 / 255),
                layers.Conv2D(16, 3, padding="same", activation="relu"),
            ),
            *(
                layers.Conv2D(32, 3, 2, activation="relu"),
                layers.Flatten(),
                layers.Dense(64, "relu"),
                layers.Dense(8, "softmax"),
            ),
        ]
    )
    reader.compile(keras.optimizers.Adam(0.005), "sparse_categorical_crossentropy")
    reader.fit(x[train & (y < 8)], y[train & (y < 8)], batch_size=64, epochs=8, verbose=0)

    def part(rows):
        return x[rows], y[rows]

    old, new = part(~train & (y < 8)), part(~train & (y >= 8))
    for name in ("steps", "once"):
        growhead.learn(tmp_path / name, base_model=reader, class_names=list("01234567"), extension="single_network")
    before = growhead.load(tmp_path / "steps").evaluate(old)["accuracy"]
    for digit in (8, 9):
        growhead.learn(tmp_path / "steps", part(train & (y == digit)), test=old)
    growhead.learn(tmp_path / "once", part(train & (y >= 8)))
    steps, once = (growhead.load(tmp_path / name) for name in ("steps", "once"))
    assert steps.evaluate(old)["accuracy"] > before - 0.05 > 0.9 and steps.evaluate(new)["accuracy"] > 0.7
    assert np.mean(steps.probabilities(x[:300]).argmax(1) == once.probabilities(x[:300]).argmax(1)) > 0.99
    steps.export(tmp_path / "m.onnx")
    growhead.remove(tmp_path / "steps", "8", "9")
    assert growhead.load(tmp_path / "steps").evaluate(old)["accuracy"] == before
