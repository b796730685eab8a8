"""The model that trains on walks."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from cplsh_tf.config.specs import PairSpec, StepSpec, VectorSpec
from cplsh_tf.model.objectives import (
    chance_of_one_piece,
    hierarchical_softmax_loss,
    negative_sampling_loss,
    pair_weights,
    paired_walks_loss,
)
from cplsh_tf.model.optimizer import RowOptimizer
from cplsh_tf.model.stepping import Read, SteppedModel, plain_read
from cplsh_tf.model.tables import Table
from cplsh_tf.model.towers import Inputs, Sizes, Tower
from cplsh_tf.model.trainable import LossMarks
from cplsh_tf.model.vectors import unit

_BIAS_PACE = 3.0
_BIAS_ROOM = 1.0  # Below the score of a chance pair. The rows share an offset that makes it up, each to its own degree.
_WILD_LOSS = 4  # For each yes-or-no guess; a coin would lose 0.69.
# In learning rates. Pair by pair, SGD slows as a row comes right; summed over a block, a crowded row overshoots.
_LONGEST_STEP = {"rooted": 300, "edge": 300, "window": 30}
_ONE_TABLE_LONGEST_STEP = 90
_ONE_TABLE_REACH = 1.5  # A length. At a high rate, longer steps of rows that pull on each other feed on themselves.


@keras.saving.register_keras_serializable("cplsh_tf")
class SkipGram(SteppedModel):
    """Trains on the blocks of `WalkBlocks`. It brings its own optimizer, so `compile()` needs no arguments.

    Called on a block, or on any dict of `buckets`, `features` and `own`, it gives `source` and `target` vectors.
    """

    def __init__(self, spec: VectorSpec, pairs: PairSpec, stepping: StepSpec, sizes: Sizes, **kwargs: Any) -> None:
        # Not under a tree, whose root is in every lookup and would hardly move.
        by_lookup = spec.traits.pairs == "window" and not spec.hierarchical
        longest: float = _LONGEST_STEP[spec.traits.pairs]
        if spec.one_table:
            within_reach = _ONE_TABLE_REACH / max(stepping.learning_rate, 1e-9)
            longest = max(longest, min(_ONE_TABLE_LONGEST_STEP, within_reach))
        super().__init__(stepping, RowOptimizer.of(stepping, longest, by_lookup), **kwargs)
        self.spec, self.pairs, self.sizes = spec, pairs, sizes
        self.source = Tower(spec, sizes, stepping.optimizer)
        self.target = None if spec.tied or spec.hierarchical else Tower(spec, sizes, stepping.optimizer)
        self.tree = Table(sizes.tree_nodes, spec.trained_dim, initializer="zeros") if spec.hierarchical else None
        self.bias = Table(1, 1, _BIAS_PACE, "zeros") if spec.cosine_scale else None
        self.built = True

    def call(self, inputs: Inputs) -> dict[str, tf.Tensor]:
        source = self.source.call(inputs)
        return {"source": source, "target": self.target.call(inputs) if self.target else source}

    def block_loss(self, block: Inputs, read: Read = plain_read) -> tuple[tf.Tensor, tf.Tensor]:
        """The summed loss of a block, and the summed weight of its pairs."""
        pairs, length = self.pairs, block["mask"].shape[1]
        weights = self._weights(block)
        if self.tree:
            sources = self._source_vectors(block, read)
            nodes = read(self.tree, block["nodes"][..., None])
            return hierarchical_softmax_loss(sources, nodes, block["turns"], weights), tf.reduce_sum(weights)
        targets = self._scaled((self.target or self.source).vectors(block, read))
        drawn = block["vertices"].shape[1] - length
        if drawn:
            targets, negatives = tf.split(targets, [length, drawn], 1)
        sources = self._source_vectors(block, read) if self.target else self._at_sources(block, targets)
        bias = self._score_bias(read)
        if drawn:
            loss = negative_sampling_loss(
                sources, targets, negatives, weights, pairs.negatives, pairs.negative_pool, bias
            )
        else:  # Another walk costs no lookup, and its pushes on a row cancel much of the noise.
            loss = paired_walks_loss(sources, targets, weights, pairs.negatives, block["as_negative"], bias)
        return loss, tf.reduce_sum(weights)

    def _score_bias(self, read: Read) -> tf.Tensor | None:
        if self.bias:
            return read(self.bias, None)[0, 0]
        # Most pairs should score far below zero, which products within one table cannot.
        return tf.constant(-math.log1p(self.pairs.negatives) - _BIAS_ROOM) if self.spec.one_table else None

    def _weights(self, block: Inputs) -> tf.Tensor:
        mask = tf.cast(block["mask"], tf.float32)
        by_place, length = pair_weights(self.pairs, mask.shape[1]), mask.shape[1]
        if "origins" in block:
            one_walk = block["origins"][:, :, None] == block["origins"][:, None, :]
            by_place = tf.where(one_walk, by_place / chance_of_one_piece(length), 0.0)
        as_source = mask * block["as_source"] if "as_source" in block else mask
        weights = by_place * self._at_sources(block, as_source)[:, :, None] * mask[:, None, :]
        if self.spec.tied:  # A vector always matches itself, so such a pair would teach nothing true.
            vertices = block["vertices"][:, :length]
            weights *= tf.cast(self._at_sources(block, vertices)[:, :, None] != vertices[:, None, :], tf.float32)
        return weights

    def _at_sources(self, block: Inputs, values: tf.Tensor) -> tf.Tensor:
        """`[walks, places, ...]` → `[walks, sources, ...]`."""
        count = block["mask"].shape[1] if self.pairs.every_position else 1
        return values if values.shape[1] == count else values[:, :count]

    def _source_vectors(self, block: Inputs, read: Read) -> tf.Tensor:
        inputs = {
            name: self._at_sources(block, block[name])
            for name in ("buckets", "features", "own", "terms")
            if name in block
        }
        return self._scaled(self.source.vectors(inputs, read))

    def _scaled(self, vectors: tf.Tensor) -> tf.Tensor:
        return unit(vectors) * self.spec.cosine_scale**0.5 if self.spec.cosine_scale else vectors

    def towers(self) -> dict[str, Tower]:
        return {"source": self.source} | ({"target": self.target} if self.target else {})

    def tables(self) -> dict[str, Table]:
        """Under names that belong to the stored format, and not to Keras."""
        tables = {
            f"{end}.{name}": table for end, tower in self.towers().items() for name, table in tower.tables().items()
        }
        return tables | {name: table for name in ("tree", "bias") if (table := getattr(self, name))}

    @property
    def loss_marks(self) -> LossMarks:
        per_guess, negatives = _WILD_LOSS + self.spec.cosine_scale, self.pairs.negatives
        if self.spec.hierarchical:
            return LossMarks(30 * per_guess)
        # Training first learns to give every pair one score, and may rest long at that loss before it goes on.
        one_score = math.log1p(negatives) + negatives * math.log1p(1 / max(negatives, 1e-9))
        return LossMarks((1 + negatives) * per_guess, 0.9 * one_score)

    def get_config(self) -> dict[str, Any]:
        settings = vars(self.spec) | vars(self.pairs) | vars(self.stepping)
        return {"name": self.name, "settings": settings, "sizes": dataclasses.asdict(self.sizes)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "SkipGram":
        return cls.of(config["settings"], Sizes(**config["sizes"]), name=config["name"])

    @classmethod
    def of(cls, settings: Mapping[str, Any], sizes: Sizes, **kwargs: Any) -> "SkipGram":
        """From resolved settings, by their names."""
        return cls(VectorSpec.of(settings), PairSpec.of(settings), StepSpec.of(settings), sizes, **kwargs)
