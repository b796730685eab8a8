"""The last stage of the pipeline: walks become blocks of everything that a step looks up."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from cplsh_tf.config.specs import BlockSpec
from cplsh_tf.data.vertex_inputs import VertexInputs
from cplsh_tf.model.huffman import huffman_paths
from cplsh_tf.sampling.draws import Categorical, Purpose, Share, uniform, without_autograph
from cplsh_tf.sampling.host import host_tensor
from cplsh_tf.sampling.pieces import cut_in_pieces
from cplsh_tf.sampling.walks import Walks

_TERM_DROPOUT = 0.2


class WalkBlocks:
    """Makes the `tf.data.Dataset` that `SkipGram` trains on.

    A block is a dict of tensors with the walks as their first dimension. `places` is the walk's length, followed by the
    vertices drawn with it to be negatives.

      vertices  `[walks, places]`
      mask      `[walks, length]`, 1 where there is a vertex, and 0 for padding
      origins   `[walks, length]`, if pieces stand in for the walks: which walk each place is from
      buckets   `[walks, places, tables kept]`
      features  `[walks, places, width]`
      terms     `[walks, places, most terms]`
      own       `[walks, places]`
      as_source  `[walks, length]`, under `subsample`: how much each place counts as a source
      as_negative  `[walks, length]`, if none are drawn: how much each place counts as another walk's negative
      nodes, turns  `[walks, length, depth]`, for hierarchical softmax

    Args:
      walks: Where the walks come from.
      spec: What is drawn beside them.
      inputs: What the model looks up for each vertex.
    """

    def __init__(self, walks: Walks, spec: BlockSpec, inputs: VertexInputs) -> None:
        self._walks, self._spec = walks, spec
        self._per_vertex = {name: host_tensor(values) for name, values in inputs.arrays().items()}
        visits, self._hierarchical = walks.visits, spec.objective == "hierarchical_softmax"
        self._negatives = self._as_negative = self._as_source = None
        if visits is not None and spec.subsample and spec.every_position:  # Hubs are met more than their rows need.
            most = spec.subsample * visits[visits > 0].mean()
            self._as_source = tf.constant(most / np.maximum(visits, most), tf.float32)
        if self._hierarchical:
            paths = huffman_paths(np.ones(spec.max_vertices) if visits is None else visits)
            self._paths = dict(zip(("nodes", "turns"), map(tf.constant, paths), strict=True))
        elif visits is not None and spec.negatives_per_walk:
            # The tenth lets vertices without edges be negatives too.
            self._negatives = Categorical((visits + visits.mean() / 10) ** spec.negative_power)
        elif visits is not None:
            relative = np.maximum(visits / visits.mean(), 1e-3)
            self._as_negative = tf.constant(relative ** (spec.negative_power - 1), tf.float32)

    def dataset(self, first_step: int = 0, share: Share = Share()) -> tf.data.Dataset:
        """The blocks from `first_step` on. They never end, unless the walks are a stream."""
        return as_blocks(self._walks.batches(first_step, share), self._block, first_step, share)

    def _block(self, turn: tf.Tensor, walks: tf.Tensor) -> Mapping[str, tf.Tensor]:
        block = {}
        if length := self._spec.piece_length:
            offset = uniform([], self._spec.seed, Purpose.SOURCES, turn) * length
            walks, block["origins"] = cut_in_pieces(walks, length, tf.cast(offset, tf.int32))
        # Under a strategy, `fit` cannot take booleans.
        vertices, block["mask"] = tf.maximum(walks, 0), tf.cast(walks >= 0, tf.float32)
        if self._as_source is not None:
            block["as_source"] = tf.gather(self._as_source, vertices)
        if self._hierarchical:
            block |= {name: tf.gather(values, vertices) for name, values in self._paths.items()}
        elif self._negatives:
            shape = [walks.shape[0], self._spec.negatives_per_walk]
            drawn = self._negatives.draw(uniform(shape, self._spec.seed, Purpose.NEGATIVES, turn))
            vertices = tf.concat([vertices, tf.ensure_shape(drawn, shape)], 1)
        else:  # Walks meet a vertex in step with its visits; this corrects that to the wanted power, if it is known.
            shares = block["mask"] * (1 if self._as_negative is None else tf.gather(self._as_negative, vertices))
            real = tf.reduce_mean(tf.reduce_max(block["mask"], 1))  # A block may end in empty walks.
            block["as_negative"] = shares * (real / tf.reduce_mean(shares))
        looked_up = {name: tf.gather(values, vertices) for name, values in self._per_vertex.items()}
        return block | {"vertices": vertices} | thinned(looked_up, self._spec, turn)


def as_blocks(
    batches: tf.data.Dataset, make: Callable[[tf.Tensor, Any], Mapping[str, tf.Tensor]], first_step: int, share: Share
) -> tf.data.Dataset:
    """What `make` gives for each batch and its turn. The first batch is that of `first_step`."""

    def block(step: tf.Tensor, batch: Any) -> Mapping[str, tf.Tensor]:
        return make(share.turn(step), batch)

    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    # Rewriting a pipeline would copy the tensors that it captures, and a tuned one can take seconds to stop.
    options.autotune.enabled = options.experimental_optimization.apply_default_optimizations = False
    return batches.enumerate(first_step).map(without_autograph(block)).prefetch(4).with_options(options)


def thinned(inputs: Mapping[str, tf.Tensor], spec: BlockSpec, turn: tf.Tensor) -> dict[str, tf.Tensor]:
    """Each place's `buckets`, `features`, `terms` and `own` row as a step sees them, after dropout."""
    seen = dict(inputs)
    if "buckets" in seen:
        seen["buckets"] = _drop_buckets(seen["buckets"], spec, turn)
    if "features" in seen:
        seen["features"] = tf.cast(seen["features"], tf.float32)
    if "terms" in seen:
        dropped = uniform(seen["terms"].shape, spec.seed, Purpose.SOURCES, turn, tf.float32) < _TERM_DROPOUT
        seen["terms"] = tf.where(dropped, -1, tf.cast(seen["terms"], tf.int32))
    if "own" in seen and len(seen) > 1:  # Hidden half of the time, so that content can stand alone.
        shown = uniform(seen["own"].shape, spec.seed, Purpose.OWN_ROWS, turn, tf.float32) < 0.5
        seen["own"] *= tf.cast(shown, tf.int32)
    return seen


def _drop_buckets(buckets: tf.Tensor, spec: BlockSpec, turn: tf.Tensor) -> tf.Tensor:
    """Keeps a run of tables from a random first one. Dropped buckets are not looked up, so this saves time too."""
    tables = buckets.shape[-1]
    kept = max(1, round(tables * (1 - spec.bucket_dropout)))
    if kept < tables:
        chance = uniform([*buckets.shape[:2], 1], spec.seed, Purpose.BUCKETS, turn, tf.float32)
        buckets = tf.gather(buckets, (tf.cast(chance * tables, tf.int32) + tf.range(kept)) % tables, batch_dims=2)
    return tf.cast(buckets, tf.int32)
