"""Two loss terms, a head and a backbone of your own. Use with: --plugin=extensions.py"""

import growhead
import keras
import numpy as np
from growhead import losses


@growhead.register_term("cosine", weight=5.0)
def cosine_distillation(batch):
    """Keeps each image's features pointing where the teacher's do."""
    student, teacher = (keras.ops.normalize(f) for f in (batch.features, batch.teacher_features))
    return keras.ops.mean(1 - keras.ops.sum(student * teacher, axis=-1))


def add_travel(step):
    columns = zip(step.state["travel"], step.weights, step.weights_before)
    return {"travel": [so_far + keras.ops.abs(after - before) for so_far, after, before in columns]}


def remember_travel(task):
    return {"stiffness": task.state["travel"]}


@growhead.register_term(
    "travel", weight=0.1, penalty=True, state=["travel", "stiffness"], after_step=add_travel, after_task=remember_travel
)
def travel_penalty(batch):
    """The further a weight travelled in earlier tasks, the more it costs to move it now."""
    return losses.ewc_penalty(batch.weights, batch.teacher_weights, batch.state["stiffness"])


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
