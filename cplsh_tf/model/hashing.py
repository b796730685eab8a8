"""Content-preserving locality-sensitive hashing."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf


@keras.saving.register_keras_serializable("cplsh_tf")
class HyperplaneHash(keras.layers.Layer):
    """Features `[batch, width]` → one bucket in each table, int32 `[batch, hash_tables]`.

    Two rows at the angle θ share a table's bucket with the chance (1 − θ/π)^hash_bits. Buckets are numbered
    across the tables, from 0 to `hash_tables · 2^hash_bits`, so that one `Table` holds them all.
    """

    def __init__(self, width: int, hash_tables: int, hash_bits: int, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.hash_tables, self.hash_bits, self.seed = width, hash_tables, hash_bits, seed
        self.hyperplanes = self.add_weight(
            shape=(width, hash_tables * hash_bits),
            initializer=keras.initializers.RandomNormal(stddev=1.0, seed=seed % 2**31),
            trainable=False,
            name="hyperplanes",
        )
        self.built = True

    def call(self, features: tf.Tensor) -> tf.Tensor:
        # A product packs the bits much faster than integer ops do, and sums of powers of two are exact.
        exact = np.float32 if self.hash_bits <= 24 else np.float64
        above = tf.sign(tf.nn.relu(tf.matmul(features, self.hyperplanes.value)))
        bits = tf.reshape(tf.cast(above, exact), [-1, self.hash_bits])
        packed = tf.matmul(bits, 2 ** np.arange(self.hash_bits, dtype=exact)[:, None])
        codes = tf.reshape(tf.cast(packed, tf.int32), [-1, self.hash_tables])
        return codes + (np.arange(self.hash_tables, dtype=np.int32) << self.hash_bits)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            name: getattr(self, name) for name in ("width", "hash_tables", "hash_bits", "seed")
        }
