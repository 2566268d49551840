"""Walking and rewiring Keras models, through Keras's public API."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import keras

Tensor = Any
Substitute = Callable[[Any, Tensor], Tensor | None]  # (layer, input) -> what stands for its output, if anything
_SAVED_ONLY_WHOLE = {"SwinTransformerBackbone"}  # KerasHub cannot serialise its layers one by one


def walk(model: keras.Model) -> Iterator[keras.Layer]:
    """Every layer, each nested model before its own."""
    for layer in model.layers:
        yield layer
        if isinstance(layer, keras.Model):
            yield from walk(layer)


def copy(model: keras.Model) -> keras.Model:
    """The same network with weights of its own."""
    compiled, model.compiled = model.compiled, False  # Keras would copy the loss too, and cannot if it is a user's own
    try:
        clone = keras.models.clone_model(model)
    finally:
        model.compiled = compiled
    clone.set_weights(model.get_weights())
    return clone


def fixed_layer(layer: keras.Layer, x: Tensor, *weights: Any) -> Tensor:
    """Calls a new layer that has these weights and never trains."""
    y = layer(x)
    layer.set_weights(weights)
    layer.trainable = False
    return y


def rewire(
    model: keras.Model, inputs: Tensor, substitute: Substitute = lambda layer, x: None
) -> tuple[Tensor, dict[str, Tensor]]:
    """Calls the model's layers, nested ones too, on a symbolic input. Returns its output and each layer's, by name."""
    outputs: dict[str, Tensor] = {}
    names = [layer.name for layer in walk(model) if not isinstance(layer, keras.layers.InputLayer)]
    can_flatten = len(names) == len(set(names))

    def call(layer: Any, *args: Any, **kwargs: Any) -> Tensor:
        result = None
        if len(args) == 1 and isinstance(args[0], keras.KerasTensor) and kwargs.get("training") is None:
            nested = can_flatten and isinstance(layer, keras.Model)
            result = through(layer, args[0]) if nested else substitute(layer, args[0])
        outputs[layer.name] = layer(*args, **kwargs) if result is None else result
        return outputs[layer.name]

    def through(network: keras.Model, x: Tensor) -> Tensor:
        if isinstance(network, keras.Sequential):
            for layer in network.layers:
                x = call(layer, x)
            return x
        if not isinstance(network, keras.Function):  # a subclassed model has no graph to enter
            return network(x)
        if type(network).__name__ in _SAVED_ONLY_WHOLE:
            return network(x)
        given = keras.tree.map_structure(lambda _: x, network.input)
        results = []

        def record(layer: Any, *args: Any, **kwargs: Any) -> Tensor:
            results.append(call(layer, *args, **kwargs))
            return results[-1]

        # Only the calls matter; clone_model is Keras's one public way through a graph.
        with warnings.catch_warnings(action="ignore"):  # about the input names of the unused clone
            keras.models.clone_model(network, given, clone_function=lambda layer: layer, call_function=record)
        return results[-1]

    return through(model, inputs), outputs


def resolution_ends(outputs: dict[str, Tensor]) -> list[str]:
    """The last layer at each size of feature map, from the input on. Padded maps do not count."""
    ends: dict[int, str] = {}
    smallest = float("inf")
    for name, tensor in outputs.items():
        if isinstance(tensor, keras.KerasTensor) and tensor.ndim == 4 and tensor.shape[1] <= smallest:
            smallest = tensor.shape[1]
            ends[tensor.shape[1]] = name
    return list(ends.values())
