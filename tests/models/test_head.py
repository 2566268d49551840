import keras
import numpy as np
from growhead.models import backbones, head, resnet

IMAGES = np.random.default_rng(0).uniform(0, 255, (3, 8, 8, 3)).astype("float32")


def test_growing_keeps_old_logits_to_the_bit():
    model = backbones.build_body(resnet.small_net(8), 8, backbones.SCALINGS["cifar"])
    before = np.empty((3, 0), "float32")
    for seed, classes in enumerate((1, 7, 1, 40)):
        model = head.grow(model, classes, seed)
        after = np.asarray(model(IMAGES))
        assert after.shape[1] == before.shape[1] + classes
        np.testing.assert_array_equal(after[:, : before.shape[1]], before)
        before = after


def test_a_grown_model_trains_in_plain_keras_and_keeps_its_order_on_disk(tmp_path):
    model = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.GlobalAveragePooling2D()])
    for seed in range(12):
        model = head.grow(model, 1, seed)
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.train_on_batch(IMAGES, np.arange(3))
    model.save(tmp_path / "m.keras")
    kernel, bias = head.head_matrix(keras.saving.load_model(tmp_path / "m.keras"))
    np.testing.assert_allclose(IMAGES.mean((1, 2)) @ kernel + bias, model(IMAGES), rtol=1e-4, atol=1e-3)
