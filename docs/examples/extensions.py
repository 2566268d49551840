"""A loss term, a head and a backbone of your own. Use with: --plugin=extensions.py"""

import growhead
import keras
import numpy as np


@growhead.register_term("cosine")
def cosine_distillation(batch):
    """Keeps each image's features pointing where the teacher's do."""
    student, teacher = (keras.ops.normalize(f) for f in (batch.features, batch.teacher_features))
    return 5.0 * keras.ops.mean(1 - keras.ops.sum(student * teacher, axis=-1))


@growhead.register_head("angle")
def nearest_direction(statistics):
    """Scores each class by the cosine to its mean."""
    directions = statistics.means / np.linalg.norm(statistics.means, axis=1, keepdims=True)
    return directions.T, np.zeros(len(directions))


@growhead.register_backbone("perceptron")
def perceptron(image_size):
    """Takes pixels in 0..255."""
    layers = [keras.layers.Rescaling(1 / 255), keras.layers.Flatten(), keras.layers.Dense(256, activation="relu")]
    return keras.Sequential([keras.Input((image_size, image_size, 3)), *layers])
