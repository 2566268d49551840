"""Tiny random transformers in the layouts that are published, and their forward pass as the papers give it."""

import json

import numpy as np
from safetensors.numpy import save_file
from scipy.special import erf, softmax

SIZE, PATCH = 24, 8
SHAPES = {"dinov2": (64, 2, 2), "siglip": (64, 2, 2), "timm": (192, 12, 3)}  # width, depth and heads
MEAN, DEVIATION = [0.4, 0.5, 0.6], [0.2, 0.25, 0.3]
# What each family calls the parts of block {}.
NAMES = {
    "dinov2": {
        "patches": "embeddings.patch_embeddings.projection",
        "positions": "embeddings.position_embeddings",
        "class_token": "embeddings.cls_token",
        "block": "encoder.layer.{}.",
        "norms": ["norm1", "norm2"],
        "projections": [f"attention.attention.{role}" for role in ("query", "key", "value")],
        "output": "attention.output.dense",
        "final": "layernorm",
    },
    "siglip": {
        "patches": "embeddings.patch_embedding",
        "positions": "embeddings.position_embedding.weight",
        "block": "encoder.layers.{}.",
        "norms": ["layer_norm1", "layer_norm2"],
        "projections": [f"self_attn.{letter}_proj" for letter in "qkv"],
        "output": "self_attn.out_proj",
        "final": "post_layernorm",
    },
    "timm": {
        "patches": "patch_embed.proj",
        "positions": "pos_embed",
        "class_token": "cls_token",
        "block": "blocks.{}.",
        "norms": ["norm1", "norm2"],
        "projections": ["attn.qkv"],
        "output": "attn.proj",
        "final": "norm",
    },
}


def random_weights(family, seed=0):
    (width, depth, _), names, weights = SHAPES[family], NAMES[family], {}
    random = np.random.default_rng(seed)

    def layer(name, *shape):
        is_norm = len(shape) == 1
        weights[f"{name}.weight"] = is_norm + random.normal(0, 0.2 if is_norm else np.prod(shape[1:]) ** -0.5, shape)
        weights[f"{name}.bias"] = random.normal(0, 0.1, shape[0])

    def perceptron(prefix):
        layer(f"{prefix}mlp.fc1", 2 * width, width)
        layer(f"{prefix}mlp.fc2", width, 2 * width)

    layer(names["patches"], width, 3, PATCH, PATCH)
    layer(names["final"], width)
    tokens = (SIZE // PATCH) ** 2
    for block in map(names["block"].format, range(depth)):
        for norm in names["norms"]:
            layer(block + norm, width)
        for projection in names["projections"]:
            layer(block + projection, 3 * width // len(names["projections"]), width)
        layer(block + names["output"], width, width)
        perceptron(block)
        for number in (1, 2) if family == "dinov2" else ():
            weights[f"{block}layer_scale{number}.lambda1"] = random.uniform(0.2, 1, width)
    if family == "siglip":
        weights[names["positions"]] = random.normal(0, 0.3, (tokens, width))
        weights["head.probe"] = random.normal(0, 1, (1, 1, width))
        weights["head.attention.in_proj_weight"] = random.normal(0, width**-0.5, (3 * width, width))
        weights["head.attention.in_proj_bias"] = random.normal(0, 0.1, 3 * width)
        layer("head.attention.out_proj", width, width)
        layer("head.layernorm", width)
        perceptron("head.")
    else:
        weights[names["positions"]] = random.normal(0, 0.3, (1, tokens + 1, width))
        weights[names["class_token"]] = random.normal(0, 1, (1, 1, width))
    return {name: array.astype("float32") for name, array in weights.items()}


def write_transformer(folder, family, seed=0):
    width, depth, heads = SHAPES[family]
    shape = {"hidden_size": width, "num_hidden_layers": depth, "num_attention_heads": heads, "patch_size": PATCH}
    configs = {
        "dinov2": {"model_type": "dinov2", **shape},
        "siglip": {"model_type": "siglip", "vision_config": shape | {"image_size": SIZE}},
        "timm": {
            "architecture": f"vit_tiny_patch{PATCH}_224",
            "pretrained_cfg": {"mean": MEAN, "std": DEVIATION, "input_size": [3, SIZE, SIZE]},
        },
    }
    weights = random_weights(family, seed)
    if family == "siglip":
        weights = {f"vision_model.{name}": array for name, array in weights.items()}
        weights["text_model.embeddings"] = np.zeros(1 << 20, "float32")
    folder.mkdir(exist_ok=True)
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(configs[family]))
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": MEAN, "image_std": DEVIATION}))
    return folder


def standardised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)


def pooled_output(family, image):
    (width, depth, heads), names, weights = SHAPES[family], NAMES[family], random_weights(family)

    def linear(name, x):
        return x @ weights[f"{name}.weight"].reshape(-1, x.shape[-1]).T + weights[f"{name}.bias"]

    def norm(name, x):
        return standardised(x) * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def attention(*projected):
        by_head = zip(*(np.split(each, heads, 1) for each in projected))
        return np.hstack([softmax(q @ k.T / np.sqrt(width / heads), 1) @ v for q, k, v in by_head])

    def perceptron(prefix, x):
        x = linear(f"{prefix}mlp.fc1", x)
        gate = np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)) if family == "siglip" else erf(x / np.sqrt(2))
        return linear(f"{prefix}mlp.fc2", x * (1 + gate) / 2)

    planes, corners = ((image / 255 - MEAN) / DEVIATION).transpose(2, 0, 1), range(0, SIZE, PATCH)
    patches = np.array([planes[:, y : y + PATCH, x : x + PATCH].ravel() for y in corners for x in corners])
    x = linear(names["patches"], patches)
    if family != "siglip":
        x = np.vstack([weights[names["class_token"]][0], x])
    x = x + weights[names["positions"]].reshape(-1, width)
    for block in map(names["block"].format, range(depth)):
        gains = [weights.get(f"{block}layer_scale{number}.lambda1", 1) for number in (1, 2)]
        projected = np.hstack(
            [linear(block + name, norm(block + names["norms"][0], x)) for name in names["projections"]]
        )
        x = x + gains[0] * linear(block + names["output"], attention(*np.split(projected, 3, 1)))
        x = x + gains[1] * perceptron(block, norm(block + names["norms"][1], x))
    x = norm(names["final"], x)
    if family != "siglip":
        return x[0]
    kernels, biases = (np.split(weights[f"head.attention.in_proj_{part}"], 3) for part in ("weight", "bias"))
    projected = [
        given @ kernel.T + bias for given, kernel, bias in zip((weights["head.probe"][0], x, x), kernels, biases)
    ]
    pooled = linear("head.attention.out_proj", attention(*projected))
    return (pooled + perceptron("head.", norm("head.layernorm", pooled)))[0]
