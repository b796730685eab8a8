"""Stateless random draws: each follows from the seed, the step and the worker, so that resuming is exact."""

import dataclasses
import enum
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from cplsh_tf.sampling.host import aligned_empty, host_tensor

# These functions have no Python control flow on tensors, and converting them would cost a second of start-up.
without_autograph = tf.autograph.experimental.do_not_convert


class Purpose(enum.IntEnum):
    """Each use of chance has a stream of its own."""

    STARTS = 0
    STEPS = 1
    NEGATIVES = 2
    BUCKETS = 3
    OWN_ROWS = 4
    SOURCES = 5


@dataclasses.dataclass(frozen=True)
class Share:
    """One worker's part of the walks. `worker` may be a tensor."""

    worker: int | tf.Tensor = 0
    workers: int = 1

    def turn(self, number: tf.Tensor) -> tf.Tensor:
        """This worker's `number`th of a series that the workers take in turn."""
        return number * self.workers + tf.cast(self.worker, tf.int64)


def uniform(shape: list[Any], seed: int, purpose: Purpose, turn: tf.Tensor, dtype: tf.DType = tf.float64) -> tf.Tensor:
    key = tf.stack([tf.constant(seed * len(Purpose) + purpose, tf.int64), turn])
    # The same bits as `tf.random.stateless_uniform` with Philox, whose many ops take long to trace.
    return tf.raw_ops.StatelessRandomUniform(shape=shape, seed=key, dtype=dtype)


def _below(chance: tf.Tensor, count: tf.Tensor | int) -> tf.Tensor:
    return tf.cast(chance * tf.cast(count, tf.float64), tf.int32)


def _search(ends: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.searchsorted(ends, tf.reshape(values, [-1]), "right"), tf.shape(values))


class Categorical:
    """Draws indexes in step with their weights."""

    def __init__(self, weights: np.ndarray) -> None:
        ends = np.cumsum(weights, dtype=np.float64)
        self._ends = host_tensor(ends / ends[-1])

    def draw(self, chance: tf.Tensor) -> tf.Tensor:
        return _search(self._ends, chance)


class Neighbours:
    """Draws a column of each given row of a sparse matrix, in step with its weight."""

    def __init__(self, matrix: sp.csr_matrix) -> None:
        self._offsets = host_tensor(matrix.indptr.astype(np.int32, copy=False))
        self._columns = host_tensor(matrix.indices.astype(np.int32, copy=False))
        self._ends = None
        if matrix.data.min() != matrix.data.max():
            self._ends = _running_shares(matrix)

    def draw(self, rows: tf.Tensor, chance: tf.Tensor) -> tf.Tensor:
        """−1 for an empty row, and for the row −1."""
        return self.column(self.place(rows, chance))

    def column(self, places: tf.Tensor) -> tf.Tensor:
        return tf.where(places >= 0, tf.gather(self._columns, tf.maximum(places, 0)), -1)

    def place(self, rows: tf.Tensor, chance: tf.Tensor) -> tf.Tensor:
        """Where the drawn entry lies among all of the matrix's, or −1."""
        at = tf.maximum(rows, 0)
        first, last = tf.gather(self._offsets, at), tf.gather(self._offsets, at + 1)
        count = last - first
        if self._ends is None:
            place = first + _below(chance, count)
        else:
            # A binary search within each row. A hub's row is long, but a step costs only its logarithm.
            chance = tf.cast(chance, tf.float32)

            def halve(low: tf.Tensor, high: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                middle = low + (high - low) // 2
                beyond = tf.logical_and(tf.gather(self._ends, middle) <= chance, low < high)
                return tf.where(beyond, middle + 1, low), tf.where(beyond, high, middle)

            high = tf.maximum(last - 1, 0)
            place, _ = tf.while_loop(
                lambda low, high: tf.reduce_any(low < high), halve, (tf.minimum(first, high), high)
            )
        return tf.where(tf.logical_and(rows >= 0, count > 0), place, -1)


def _running_shares(matrix: sp.csr_matrix, block: int = 1 << 15) -> tf.Tensor:
    """For each entry, the share of its row's weight up to and including it."""
    shares = aligned_empty((matrix.nnz,), np.float32)
    for start in range(0, matrix.shape[0], block):
        offsets = matrix.indptr[start : start + block + 1]
        counts, entries = np.diff(offsets), slice(offsets[0], offsets[-1])
        row, weights = np.repeat(np.arange(len(counts)), counts), matrix.data[entries]
        # Shares first: a running sum of raw weights would lose a light row that follows a heavy one.
        running = np.cumsum(weights / np.bincount(row, weights)[row])
        shares[entries] = running - (np.cumsum(counts > 0) - 1)[row]
    return host_tensor(shares)
