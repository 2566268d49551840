import keras
import numpy as np
import pytest
from growhead import GrowheadError
from growhead.models import head
from growhead.models.backbones import resnet
from growhead.models.backbones.body import build_body

IMAGES = np.random.default_rng(0).uniform(0, 255, (3, 8, 8, 3)).astype("float32")


def test_growing_keeps_old_logits_to_the_bit():
    model = build_body(resnet.BUILT_IN["small"](8), 8)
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


def classifier(*ending):
    hidden = [keras.layers.Conv2D(4, 3), keras.layers.BatchNormalization(), keras.layers.GlobalAveragePooling2D()]
    return keras.Sequential([keras.Input((8, 8, 3)), *hidden, *ending])


def test_training_a_student_leaves_its_teacher_untouched():
    teacher = head.grow(classifier(), 5)
    before = teacher.get_weights()
    student = head.grow(teacher, 5)
    student.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    student.train_on_batch(IMAGES, np.arange(5, 8))
    assert not np.allclose(student.get_weights()[0], before[0])
    for now, then in zip(teacher.get_weights(), before):
        np.testing.assert_array_equal(now, then)


def test_a_users_classifier_keeps_its_classes():
    own = classifier(keras.layers.Dense(5, "softmax"))
    grown = head.grow(own, 2)
    assert grown.output_shape == (None, 7)
    np.testing.assert_allclose(keras.ops.softmax(grown(IMAGES)[:, :5]), own(IMAGES), atol=1e-5)
    unclear = classifier(keras.layers.Dense(5))
    with pytest.raises(GrowheadError, match="ends_in_classes"):
        head.grow(unclear, 2)
    assert [head.grow(unclear, 2, ends_in_classes=kept).output_shape[1] for kept in (True, False)] == [7, 2]
