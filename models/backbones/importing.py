"""Taking someone else's classifier apart into a body and a Dense head."""

import keras
import numpy as np
from keras import layers
from scipy.special import expit, log_softmax, softmax

from ... import GrowheadError
from ..graph import Tensor
from ..head import with_head
from .body import FEATURES, connect, fit_input
from .scaling import Scaling

NO_HEAD = (
    "--base_model: expected a Sequential or functional model that ends in a Dense layer, with or without a softmax; "
    "{}. To use only its features, pass it as --backbone."
)


def import_classifier(model: keras.Model, image_size: int, scaling: Scaling) -> keras.Model:
    """The same network from RGB pixels in 0..255 to logits, checked against the original on made-up images."""
    if not isinstance(model, keras.Sequential | keras.Function):
        raise GrowheadError(NO_HEAD.format("this one is subclassed, which hides its layers' order"))
    if len(model.inputs) != 1 or len(model.outputs) != 1:
        raise GrowheadError(NO_HEAD.format(f"this one has {len(model.inputs)} inputs and {len(model.outputs)} outputs"))
    dense_inputs: list[tuple[layers.Dense, Tensor]] = []

    def watch(layer: keras.Layer, x: Tensor) -> None:
        if isinstance(layer, layers.Dense) and x.ndim == 2:
            dense_inputs.append((layer, x))

    images = keras.Input((image_size, image_size, 3), name="images")
    fitted = fit_input(model, images, scaling)
    connect(model, fitted, watch)
    if not dense_inputs:
        raise GrowheadError(NO_HEAD.format("this one has no Dense layer on a feature vector"))
    dense, features = dense_inputs[-1]
    kernel = np.asarray(dense.kernel)
    bias = np.asarray(dense.bias) if dense.use_bias else np.zeros(dense.units)
    if dense.units == 1:  # σ(z) is the second of softmax(0, z)
        kernel, bias = np.hstack([0 * kernel, kernel]), np.append(0, bias)
    body = keras.Model(images, layers.Identity(name=FEATURES)(features), name="body")
    classifier = with_head(body, [(kernel, bias)])

    probe = np.random.default_rng(0).uniform(0, 255, (2, image_size, image_size, 3)).astype("float32")
    given = keras.Model(images, fitted)(probe)
    if isinstance(model, keras.Function):  # which may take a dict or a list of its one input
        given = keras.tree.pack_sequence_as(model.input, [given])
    expected = np.asarray(keras.tree.flatten(model(given, training=False))[0], "float32")
    logits = np.asarray(classifier(probe))[:, -dense.units :]
    endings = [logits, softmax(logits, axis=1), log_softmax(logits, axis=1), expit(logits)]
    if not any(y.shape == expected.shape and np.allclose(y, expected, rtol=0.02, atol=2e-3) for y in endings):
        raise GrowheadError(NO_HEAD.format(f"this one's output is not that of its last Dense layer, {dense.name!r}"))
    return classifier
