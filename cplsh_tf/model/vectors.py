"""Scaling rows to unit length."""

import tensorflow as tf


def unit(rows: tf.Tensor) -> tf.Tensor:
    """A row of next to no length stays near zero, so rounding noise is not blown up."""
    return rows * tf.math.rsqrt(tf.maximum(tf.reduce_sum(rows * rows, -1, keepdims=True), 1e-10))


def strictly_unit(rows: tf.Tensor) -> tf.Tensor:
    """For outputs that promise unit length: a row of zeros gets a fixed direction."""
    squares = tf.reduce_sum(rows * rows, -1, keepdims=True)
    return tf.where(squares > 1e-10, rows * tf.math.rsqrt(tf.maximum(squares, 1e-10)), rows.shape[-1] ** -0.5)


def by_largest(rows: tf.Tensor) -> tf.Tensor:
    """Divides by each row's largest magnitude, after which squares neither overflow nor vanish."""
    return tf.math.divide_no_nan(rows, tf.reduce_max(tf.abs(rows), -1, keepdims=True))
