"""PredKD and FeatKD ("A Closer Look", equations 2 and 3). No gradient reaches the teacher.

The student's and the teacher's logits are both (images, classes), and a `mask` is (classes,). Each loss is a scalar.
"""

from keras import ops

from .cross_entropy import Tensor, binary, categorical, hide, require_same_shape


def sigmoid_distillation(logits: Tensor, teacher_logits: Tensor, mask: Tensor | None = None) -> Tensor:
    """Binary cross-entropy against the teacher's sigmoids, summed over classes (LwF.MC, Rebuffi et al., 2017).

    >>> round(float(sigmoid_distillation(np.zeros((1, 2), "float32"), np.zeros((1, 2), "float32"))), 3)  # 2 log 2
    1.386
    """
    return binary(logits, ops.stop_gradient(ops.sigmoid(teacher_logits)), mask)


def softmax_distillation(
    logits: Tensor, teacher_logits: Tensor, mask: Tensor | None = None, temperature: float = 2.0
) -> Tensor:
    """-Σ softmax(t / T) log softmax(z / T), with no T² factor (Li and Hoiem, 2017).

    >>> round(float(softmax_distillation(np.zeros((1, 2), "float32"), np.zeros((1, 2), "float32"))), 3)  # log 2
    0.693
    """
    targets = ops.softmax(hide(ops.divide(teacher_logits, temperature), mask))
    return categorical(ops.divide(logits, temperature), ops.stop_gradient(targets), mask)


def response_loss(
    logits: Tensor, responses: Tensor, heads: Tensor, multi_label: Tensor, kind: str = "kd", temperature: float = 2.0
) -> Tensor:
    """LwF's loss for keeping old heads near their recorded logits, summed over the heads.

    `heads` is (heads, classes), a mask for each softmax head, and `multi_label` masks the sigmoid columns. `kd` is
    cross-entropy at the temperature and `cross_entropy` at 1; `l1` and `l2` sum |p - q| and (p - q)² over the
    probabilities.
    """
    require_same_shape(logits=logits, responses=responses)
    scale = temperature if kind == "kd" else 1.0
    now = ops.divide(logits, scale)
    before = ops.stop_gradient(ops.divide(responses, scale))

    def by_head(z: Tensor) -> Tensor:
        return ops.softmax(hide(ops.expand_dims(z, 1), heads)) * heads

    def probabilities(z: Tensor) -> Tensor:
        return ops.sum(by_head(z), axis=1) + ops.sigmoid(z) * multi_label

    if kind in ("kd", "cross_entropy"):
        single_label = heads.shape[0] * categorical(ops.expand_dims(now, 1), by_head(before), heads)
        return single_label + binary(now, ops.sigmoid(before), multi_label)
    gaps = probabilities(now) - probabilities(before)
    return ops.mean(ops.sum(ops.abs(gaps) if kind == "l1" else ops.square(gaps), axis=-1))


def feature_distillation(features: Tensor, teacher_features: Tensor) -> Tensor:
    """‖f - f_teacher‖², summed over each image's features, averaged over the batch. Both are (images, ...).

    >>> float(feature_distillation(np.ones((5, 3), "float32"), np.zeros((5, 3), "float32")))
    3.0
    """
    require_same_shape(features=features, teacher_features=teacher_features)
    squares = ops.square(ops.subtract(features, ops.stop_gradient(ops.convert_to_tensor(teacher_features))))
    return ops.mean(ops.sum(squares, axis=tuple(range(1, len(squares.shape)))))
