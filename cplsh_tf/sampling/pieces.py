"""Cuts walks into pieces, since a step scores every pair of a walk, however far apart."""

import math

import numpy as np
import tensorflow as tf


def cut_in_pieces(walks: tf.Tensor, length: int, offset: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Lays the walks end to end after `offset` empty places, and cuts them every `length` places.

    Returns `[pieces, length]` twice: the vertices, with −1 for none, and the walk that each is from. The pieces go in
    twos, one from each half of the walks.
    """
    flat = tf.reshape(walks, [-1])
    twos = math.ceil((flat.shape[0] + length - 1) / (2 * length))
    real = tf.cast(tf.where(flat >= 0)[:, 0], tf.int32)
    count = tf.size(real)
    half = (count + offset + 2 * length - 1) // (2 * length) * length
    in_half = np.arange(twos * length, dtype=np.int32).reshape(twos, 1, length)
    at = tf.reshape(in_half + (half * np.array([[0], [1]], np.int32) - offset), [2 * twos, length])
    filled = (at >= 0) & (at < count) & (np.repeat(in_half[:, 0], 2, 0) < half)
    places = tf.gather(real, tf.where(filled, at, 0))
    return tf.where(filled, tf.gather(flat, places), -1), tf.truncatediv(places, walks.shape[1])
