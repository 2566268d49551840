"""growhead's decoding and resizing, as TensorFlow operations that travel inside an export."""

import tensorflow as tf

from ...models.graph import Tensor

EXIF_REACH = 1 << 16
# The orientation's directory entry, big- and little-endian; the value follows.
_ORIENTATION_ENTRIES = ((1, 18, 0, 3, 0, 0, 0, 1, 0), (18, 1, 3, 0, 1, 0, 0, 0))


def _triangle_filter(length: Tensor, size: int) -> Tensor:
    scale = tf.cast(length, "float32") / size
    centres = (tf.range(size, dtype="float32") + 0.5) * scale
    distances = tf.abs(tf.cast(tf.range(length), "float32")[None] + 0.5 - centres[:, None])
    weights = tf.maximum(1 - distances / tf.maximum(scale, 1.0), 0.0)
    return weights / tf.reduce_sum(weights, axis=1, keepdims=True)


def resize(images: Tensor, size: int) -> Tensor:
    """Pillow's antialiased bilinear resize as two matrix products, which ONNX can express."""
    shape = tf.shape(images)
    rows = tf.reshape(tf.cast(images, "float32"), (shape[0], shape[1], shape[2] * 3))
    shorter = tf.reshape(_triangle_filter(shape[1], size) @ rows, (-1, shape[2], 3))
    return tf.reshape(_triangle_filter(shape[2], size) @ shorter, (-1, size, size, 3))


def _jpeg_orientation(content: Tensor) -> Tensor:
    start = tf.io.decode_raw(content, "uint8", fixed_length=EXIF_REACH)
    windows = tf.cast(tf.signal.frame(start, 10, 1), "int32")
    found = [
        tf.boolean_mask(windows[:, len(entry)], tf.reduce_all(windows[:, : len(entry)] == entry, axis=1))
        for entry in _ORIENTATION_ENTRIES
    ]
    return tf.where(tf.io.is_jpeg(content), tf.concat([*found, [1]], axis=0)[0], 1)


def decode(content: Tensor, size: int) -> Tensor:
    """One encoded image: upright, on white and resized."""
    image = tf.cast(tf.io.decode_image(content, expand_animations=False), "float32")
    channels = tf.shape(image)[-1]
    alpha = tf.where(channels % 2 == 0, image[..., -1:] / 255, 1.0)
    colour = tf.gather(image, tf.where(channels < 3, [0, 0, 0], [0, 1, 2]), axis=2)
    image = resize((colour * alpha + 255 * (1 - alpha))[None], size)[0]
    orientation = _jpeg_orientation(content)

    def among(*values: int) -> Tensor:
        return tf.reduce_any(orientation == values)

    image = tf.where(among(5, 6, 7, 8), tf.transpose(image, (1, 0, 2)), image)
    image = tf.where(among(2, 3, 6, 7), image[:, ::-1], image)
    return tf.where(among(3, 4, 7, 8), image[::-1], image)
