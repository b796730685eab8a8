"""The last stage of the pipeline: walks become blocks of everything that a step looks up."""

import math
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from cplsh_tf.model.huffman import huffman_paths
from cplsh_tf.sampling.draws import Categorical, Purpose, Share, uniform, without_autograph
from cplsh_tf.sampling.walks import Walks
from cplsh_tf.settings import Settings


class WalkBlocks:
    """Makes the `tf.data.Dataset` that `SkipGram` trains on.

    A block is a dict of tensors with the walks as their first dimension. `places` is the walk's length, followed by the
    vertices drawn with it to be negatives.

      vertices  `[walks, places]`
      mask      `[walks, length]`, false after a walk's end
      buckets   `[walks, places, tables kept]`
      features  `[walks, places, width]`
      own       `[walks, places]`
      nodes, turns  `[walks, length, depth]`, for hierarchical softmax

    Args:
      walks: Where the walks come from.
      settings: Resolved settings.
      buckets: Each vertex's buckets, if the model has them.
      features: Each vertex's features, if the model maps them.
      own: Each vertex's own row, if the model has such rows. Beside content, 0 means none.
    """

    def __init__(self, walks: Walks, settings: Settings, **per_vertex: np.ndarray | tf.Tensor) -> None:
        self._walks, self._settings = walks, settings
        self._per_vertex = {name: tf.convert_to_tensor(values) for name, values in per_vertex.items()}
        self._length, self._kept, self._negatives = settings.walk_length, None, None
        visits = walks.visits
        if visits is not None and settings.subsample:
            kept = np.minimum(1, np.sqrt(settings.subsample * visits[visits > 0].mean() / np.maximum(visits, 1e-30)))
            self._kept = tf.constant(kept, tf.float32)
            self._length = max(2, math.ceil(settings.walk_length * (kept @ visits) / visits.sum()))
            visits = visits * kept
        if settings.hierarchical:
            paths = huffman_paths(np.ones(settings.max_vertices) if visits is None else visits)
            self._paths = dict(zip(("nodes", "turns"), map(tf.constant, paths), strict=True))
        elif visits is not None:
            # The tenth lets vertices without edges be negatives too.
            self._negatives = Categorical((visits + visits.mean() / 10) ** settings.negative_power)

    def dataset(self, first_step: int = 0, share: Share = Share()) -> tf.data.Dataset:
        """The blocks from `first_step` on. They never end, unless the walks are a stream."""

        def block(step: tf.Tensor, walks: tf.Tensor) -> Mapping[str, tf.Tensor]:
            return self._block(share.turn(step), walks)

        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
        options.autotune.enabled = False
        batches = self._walks.batches(first_step, share).enumerate(first_step)
        return batches.map(without_autograph(block)).prefetch(4).with_options(options)

    def _block(self, turn: tf.Tensor, walks: tf.Tensor) -> Mapping[str, tf.Tensor]:
        if self._kept is not None:
            walks = self._thin(turn, walks)
        vertices = tf.maximum(walks, 0)
        block = {"mask": walks >= 0}
        if self._settings.hierarchical:
            block |= {name: tf.gather(values, vertices) for name, values in self._paths.items()}
        else:
            vertices = tf.concat([vertices, self._draw_negatives(turn, walks)], 1)
        block |= {"vertices": vertices} | {
            name: tf.gather(values, vertices) for name, values in self._per_vertex.items()
        }
        if "buckets" in block:
            block["buckets"] = self._drop_buckets(turn, block["buckets"])
        if "features" in block:
            block["features"] = tf.cast(block["features"], tf.float32)
        if "own" in block and len(self._per_vertex) > 1:  # Hidden half of the time, so that content can stand alone.
            block["own"] *= tf.cast(self._uniform(vertices.shape, Purpose.OWN_ROWS, turn) < 0.5, tf.int32)
        return block

    def _thin(self, turn: tf.Tensor, walks: tf.Tensor) -> tf.Tensor:
        """Drops visits to frequent vertices and closes the gaps, as word2vec does with frequent words."""
        chance = self._uniform(walks.shape, Purpose.THINNING, turn)
        kept = tf.logical_and(walks >= 0, chance < tf.gather(self._kept, tf.maximum(walks, 0)))
        place = tf.cumsum(tf.cast(kept, tf.int32), 1, exclusive=True)
        count, length = walks.shape[0], self._length
        place = tf.where(tf.logical_and(kept, place < length), place + tf.range(count)[:, None] * length, -1)
        return tf.reshape(tf.math.unsorted_segment_sum(walks + 1, place, count * length), [count, length]) - 1

    def _draw_negatives(self, turn: tf.Tensor, walks: tf.Tensor) -> tf.Tensor:
        shape = [walks.shape[0], self._settings.negatives_per_walk]
        chance = uniform(shape, self._settings.seed, Purpose.NEGATIVES, turn)
        if self._negatives:
            return tf.ensure_shape(self._negatives.draw(chance), shape)
        met = tf.boolean_mask(
            walks, walks >= 0
        )  # A stream's frequencies are unknown, but its batch is a sample of them.
        return tf.gather(met, tf.cast(chance * tf.cast(tf.size(met), tf.float64), tf.int32))

    def _drop_buckets(self, turn: tf.Tensor, buckets: tf.Tensor) -> tf.Tensor:
        """Keeps a run of tables from a random first one. Dropped buckets are not looked up, so this saves time too."""
        tables = self._settings.hash_tables
        kept = max(1, round(tables * (1 - self._settings.bucket_dropout)))
        if kept < tables:
            first = tf.cast(self._uniform([*buckets.shape[:2], 1], Purpose.BUCKETS, turn) * tables, tf.int32)
            buckets = tf.gather(buckets, (first + tf.range(kept)) % tables, batch_dims=2)
        return tf.cast(buckets, tf.int32)

    def _uniform(self, shape: list[int], purpose: Purpose, turn: tf.Tensor) -> tf.Tensor:
        return uniform(shape, self._settings.seed, purpose, turn, tf.float32)
