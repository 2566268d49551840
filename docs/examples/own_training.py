"""The growable head and growhead's losses in your own `model.fit`: eight digits, and then two more."""

import keras
import numpy as np
from growhead import losses
from growhead.models.head import grow
from sklearn.datasets import load_digits

OLD, NEW = 8, 2
keras.utils.set_random_seed(0)
pixels, labels = load_digits(return_X_y=True)
images, is_test = np.float32(pixels / 16), np.arange(len(labels)) % 5 == 0
first, second = ~is_test & (labels < OLD), ~is_test & (labels >= OLD)

body = keras.Sequential([keras.Input((64,)), keras.layers.Dense(128, "relu")])
teacher = grow(body, OLD)
teacher.compile(
    keras.optimizers.Adam(0.01), lambda labels, logits: losses.sigmoid_bce(logits, keras.ops.cast(labels, "int32"))
)
teacher.fit(images[first], labels[first], epochs=5, verbose=0)


def predkd(targets, logits):
    """Each row of `targets` holds the teacher's logits, and then the label among the new classes."""
    on_old = losses.sigmoid_distillation(logits[:, :OLD], targets[:, :OLD])
    on_new = losses.sigmoid_bce(logits[:, OLD:], keras.ops.cast(targets[:, OLD], "int32"))
    return on_old + on_new


student = grow(teacher, NEW)  # a copy: training it leaves the teacher as it is
targets = np.column_stack([teacher.predict(images[second], verbose=0), labels[second] - OLD])
student.compile(keras.optimizers.Adam(0.01), predkd)
student.fit(images[second], targets, epochs=5, verbose=0)

right = student.predict(images[is_test], verbose=0).argmax(1) == labels[is_test]
is_old = labels[is_test] < OLD
print(f"Old digits {right[is_old].mean():.0%}, new digits {right[~is_old].mean():.0%}")
