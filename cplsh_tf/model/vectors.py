"""Scaling rows to unit length. Each pass over the rows is an op of its own in an export, so there are few."""

import tensorflow as tf

_NEXT_TO_NOTHING = 1e-10
_INVERTIBLE = (1e-37, 1e37)  # Beyond these, a float32's reciprocal is infinite or flushed to zero.


def squared_lengths(rows: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(rows * rows, -1, keepdims=True)


def inverse_lengths(squares: tf.Tensor) -> tf.Tensor:
    """A row of next to no length stays near zero, so rounding noise is not blown up."""
    return tf.math.rsqrt(tf.maximum(squares, _NEXT_TO_NOTHING))


def unit(rows: tf.Tensor) -> tf.Tensor:
    return rows * inverse_lengths(squared_lengths(rows))


def strictly_unit(rows: tf.Tensor) -> tf.Tensor:
    """For outputs that promise unit length: a row of zeros gets a fixed direction."""
    squares = squared_lengths(rows)
    has_length = tf.cast(squares > _NEXT_TO_NOTHING, tf.float32)
    return rows * (has_length * inverse_lengths(squares)) + (1 - has_length) * rows.shape[-1] ** -0.5


def by_largest(rows: tf.Tensor) -> tf.Tensor:
    """Brings each row's largest magnitude near 1, after which squares neither overflow nor vanish."""
    return rows * (1 / tf.clip_by_value(tf.reduce_max(tf.abs(rows), -1, keepdims=True), *_INVERTIBLE))
