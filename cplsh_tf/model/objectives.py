"""Objectives turn looked-up rows into a loss, and `pair_weights` says which pairs of a walk count."""

import numpy as np
import tensorflow as tf

from cplsh_tf.config.methods import METHODS
from cplsh_tf.config.specs import PairSpec


def pair_weights(spec: PairSpec, length: int) -> np.ndarray:
    """`[sources, length]`: how much the pair of a source position and a target position counts."""
    pairs = METHODS[spec.method].pairs
    gap = np.arange(length) - np.arange(length if spec.every_position else 1)[:, None]
    if pairs == "window" or (spec.every_position and not spec.directed):
        gap = np.abs(gap)
    if pairs == "window":
        # Word2vec draws each window's reach evenly from 1 to the window; this is that in expectation.
        weights = np.maximum(spec.window - gap + 1, 0) / spec.window
    elif pairs == "rooted":
        weights = spec.stop_chance * (1 - spec.stop_chance) ** np.maximum(gap - 1, 0)
    else:
        weights = gap == 1
    return (weights * (gap > 0) * spec.pairs_per_walk).astype(np.float32)


def chance_of_one_piece(length: int) -> np.ndarray:
    """`[length, length]`: how often two places so far apart stay together, if a walk is cut every `length` places."""
    return 1 - np.abs(np.arange(length, dtype=np.float32) - np.arange(length, dtype=np.float32)[:, None]) / length


def negative_sampling_loss(
    sources: tf.Tensor,
    targets: tf.Tensor,
    negatives: tf.Tensor,
    weights: tf.Tensor,
    negatives_per_pair: float,
    pool: int,
    bias: tf.Tensor | None = None,
) -> tf.Tensor:
    """The summed skip-gram loss of a block of walks.

    Args:
      sources: `[walks, sources, dim]`.
      targets: `[walks, length, dim]`.
      negatives: `[walks, drawn, dim]`.
      weights: `[walks, sources, length]`, of the positive pairs.
      negatives_per_pair: The negatives of a source weigh this many times its positives.
      pool: This many walks in a row share their negatives.
      bias: Added to every score.
    """
    dim, pools = sources.shape[-1], tf.maximum(tf.shape(sources)[0] // pool, 1)
    positive = tf.matmul(sources, targets, transpose_b=True)
    negative = tf.matmul(
        tf.reshape(sources, [pools, -1, dim]), tf.reshape(negatives, [pools, -1, dim]), transpose_b=True
    )
    if bias is not None:
        positive, negative = positive + bias, negative + bias
    share = negatives_per_pair / tf.cast(tf.shape(negative)[-1], tf.float32)
    against = tf.reshape(tf.reduce_sum(weights, -1) * share, [pools, -1, 1])
    return _logistic_loss(positive, weights, 1) + _logistic_loss(negative, against, 0)


def paired_walks_loss(
    sources: tf.Tensor,
    targets: tf.Tensor,
    weights: tf.Tensor,
    negatives_per_pair: float,
    as_negative: tf.Tensor,
    bias: tf.Tensor | None = None,
) -> tf.Tensor:
    """`negative_sampling_loss` where walks go in twos, each as the other's negatives, so one product scores both.

    `as_negative`, `[walks, length]` with a mean of 1, is how much each target counts as a negative.
    """
    (_, count, length), dim, symmetric = weights.shape, sources.shape[-1], sources is targets
    sources, targets = tf.reshape(sources, [-1, 2 * count, dim]), tf.reshape(targets, [-1, 2 * length, dim])
    same_walk = np.kron(np.eye(2), np.ones((count, length))).astype(np.float32)
    positive = tf.reshape(weights, [-1, 2 * count, length])
    against = tf.reduce_sum(positive, -1, keepdims=True) * (negatives_per_pair / length)
    negative = against * tf.reshape(as_negative, [-1, 1, 2 * length])
    both = tf.where(same_walk > 0, tf.concat([positive, positive], -1), negative)
    if symmetric:  # Each pair then counts from both ends, and one end's gradient is the whole: a product is saved.
        both, targets = both + tf.transpose(both, [0, 2, 1]), tf.stop_gradient(sources)
    scores = tf.matmul(sources, targets, transpose_b=True)
    if bias is not None:
        scores += (bias + tf.stop_gradient(bias)) / 2 if symmetric else bias
    loss = _logistic_loss(scores * (2 * same_walk - 1), both, 1)
    return loss - tf.stop_gradient(loss) / 2 if symmetric else loss


def hierarchical_softmax_loss(sources: tf.Tensor, nodes: tf.Tensor, turns: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """The summed −log P(target | source), where a target is a path down a binary tree.

    Args:
      sources: `[walks, sources, dim]`.
      nodes: `[walks, length, depth, dim]`, the rows of the inner nodes on each target's path.
      turns: `[walks, length, depth]`: 1 or −1 for the branch taken, and 0 past the leaf.
      weights: `[walks, sources, length]`.
    """
    _, length, depth, dim = nodes.shape
    scores = tf.matmul(tf.reshape(nodes, [-1, length * depth, dim]), sources, transpose_b=True)
    turns = tf.cast(turns, tf.float32)[..., None]
    scores = tf.reshape(scores, [-1, length, depth, sources.shape[1]]) * turns
    return _logistic_loss(scores, tf.transpose(weights, [0, 2, 1])[:, :, None] * tf.abs(turns), 1)


def _logistic_loss(scores: tf.Tensor, weights: tf.Tensor, label: int) -> tf.Tensor:
    """The loss and its gradient share one sigmoid, where autodiff would take two exponentials."""

    @tf.custom_gradient
    def loss(scores: tf.Tensor) -> tuple[tf.Tensor, object]:
        right = tf.sigmoid(scores if label else -scores)
        total = -tf.reduce_sum(weights * tf.math.log(right + 1e-30))
        return total, lambda upstream: (right - 1) * weights * (upstream if label else -upstream)

    return loss(scores)
