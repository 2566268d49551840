"""The less common flags as typed keywords, for editors to complete. `growhead COMMAND --helpfull` describes each."""

from typing import Literal, TypedDict

from ..data.inputs import Location


class SettingKeywords(TypedDict, total=False):
    task_heads: bool
    extension: Literal["gate", "single_network"]
    interpolation: Literal["bilinear", "bicubic"]
    normalization: Literal["auto", "none", "unit", "signed", "imagenet", "torch", "caffe", "cifar"]
    quantization: Literal["auto", "none"]
    head: str
    projection_width: int
    shrinkage: float
    features: str
    flips: bool
    min_photos: int
    adapt_epochs: int
    rotations: bool
    loss: Literal["bce", "balanced_bce", "softmax"]
    balance_over: Literal["task", "seen"]
    batch_size: int
    optimizer: Literal["adam", "sgd"]
    learning_rate: float
    schedule: Literal["steps", "cosine"]
    weight_decay: float
    clip_norm: float
    freeze_batch_norm: bool
    augment: Literal["paper", "no_flip", "none"]
    precision: Literal["auto", "float32", "bfloat16", "float16"]
    temperature: float
    featkd_layer: str
    fisher_examples: int
    shared_rate: float
    response_loss: Literal["kd", "cross_entropy", "l1", "l2"]
    branch_layer: str
    added_nodes: int
    coreset_size: int
    generator_steps: int
    # A term of your own has a weight too.
    abd_weight: float
    deepinversion_weight: float
    ewc_weight: float
    featkd_weight: float
    l2_weight: float
    mas_weight: float
    predkd_weight: float
    si_weight: float


class LearnKeywords(SettingKeywords, total=False):
    flagfile: Location
    seed: int
    epochs: int
    max_drop: float
    max_class_drop: float
    start_from: Location
    photo_dir: Location
    white_level: int
    allow_similar_names: bool


class RunKeywords(SettingKeywords, total=False):
    image_size: int
    base_model: Location
    base_test: Location
    class_names: Location
    class_order: str | int
    split_seed: int
    validation: float
    reuse: bool
    saved_model: bool


class SweepKeywords(RunKeywords, total=False):
    dataset: Location
    tasks: str
    method: str
    backbone: Location
    epochs: int
    seed: int
    budget_minutes: float
    shed_weights: bool
