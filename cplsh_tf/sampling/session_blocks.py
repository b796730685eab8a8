"""Blocks of a log's events, for `SessionModel`."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf
from scipy.ndimage import uniform_filter1d

from cplsh_tf.config.sessions import SessionSpec
from cplsh_tf.data.session_counts import linked_events
from cplsh_tf.data.training_log import TrainingLog
from cplsh_tf.sampling.blocks import as_blocks
from cplsh_tf.sampling.draws import Categorical, Purpose, Share, uniform
from cplsh_tf.sampling.host import host_tensor

_GOLDEN = (5**0.5 - 1) / 2
_TERM_DROPOUT, _OWN_DROPOUT, _QUERY_DROPOUT = 0.2, 0.3, 0.3


class SessionBlocks:
    """The visits are laid end to end, and a walk is any stretch of them. It may span several, or part of one.

    A block looks up the items of its walks, and half as many again drawn evenly. For each of those it has `items`,
    their content, `own_share`, `prior`, and `copies`: how often a block is expected to hold the item. For each place
    of a walk it has `visits`, `weights` and `kept_columns`.

    Args:
      log: The events.
      emphasis: `[events]`, how often each is to be drawn.
      per_item: The content tower's inputs, `own_share` and `prior`.
      spec: The shape of a block, and the seed.
    """

    def __init__(
        self, log: TrainingLog, emphasis: np.ndarray, per_item: Mapping[str, np.ndarray], spec: SessionSpec
    ) -> None:
        self._spec, self._per_item = spec, {name: host_tensor(values) for name, values in per_item.items()}
        events = _laid_out(log, spec.seed)
        items, weights, emphasis = log.items[events], log.weights[events], emphasis[events]
        self._items, self._visits = host_tensor(items), host_tensor(log.visits[events])
        self._weights, self._middles = host_tensor(weights / weights.mean()), Categorical(emphasis)

        self._places = spec.batch_walks * spec.walk_length
        drawn = np.bincount(items, uniform_filter1d(emphasis, spec.walk_length, mode="wrap"), len(per_item["prior"]))
        chosen = np.flatnonzero(np.bincount(log.items)).astype(np.int32)
        copies = np.maximum(drawn, 0) / drawn.sum() * self._places + self._places // 2 / len(chosen)
        self._chosen, self._per_item["copies"] = host_tensor(chosen), host_tensor(copies.astype(np.float32))

    def dataset(self, first_step: int | tf.Tensor = 0, share: Share = Share()) -> tf.data.Dataset:
        """One worker's endless blocks, from `first_step` on."""
        return as_blocks(tf.data.Dataset.range(2**62), lambda turn, _: self._block(turn), first_step, share)

    def _block(self, turn: tf.Tensor) -> dict[str, tf.Tensor]:
        spec, walks, length, count = self._spec, self._spec.batch_walks, self._spec.walk_length, self._items.shape[0]

        def chance(shape: list[int], purpose: Purpose) -> tf.Tensor:
            return uniform(shape, spec.seed, purpose, turn, tf.float32)

        # Steps of the golden ratio cover the log evenly, as shuffled passes would, with no state to keep.
        numbers = tf.cast(turn * walks + tf.range(walks, dtype=tf.int64) + spec.seed * 7919 % 2**20, tf.float64)
        unwrapped = self._middles.draw(numbers * _GOLDEN % 1)[:, None] + tf.range(length) - length // 2
        events, laps = unwrapped % count, tf.cast(unwrapped // count, tf.int64)
        even = uniform([self._places // 2], spec.seed, Purpose.NEGATIVES, turn) * self._chosen.shape[0]
        items = tf.concat(
            [tf.reshape(tf.gather(self._items, events), [-1]), tf.gather(self._chosen, tf.cast(even, tf.int32))], 0
        )
        block = {name: tf.gather(values, items) for name, values in self._per_item.items()}
        for name, purpose in (("terms", Purpose.BUCKETS), ("attributes", Purpose.STEPS)):
            if name in block:
                block[name] = tf.where(chance(block[name].shape, purpose) < _TERM_DROPOUT, -1, block[name])
        # Content must often do without an own row, as it will for a new item. An item that has no content keeps it.
        dropped = (chance(items.shape, Purpose.OWN_ROWS) < _OWN_DROPOUT) & block.pop("described")
        kept_columns = chance([self._places, spec.dim], Purpose.SOURCES) >= _QUERY_DROPOUT
        return block | {
            "items": items,
            "own_share": tf.where(dropped, 0.0, block["own_share"]),
            "visits": tf.cast(tf.cast(tf.gather(self._visits, events), tf.int64) * length + laps, tf.int32),
            "weights": tf.gather(self._weights, events),
            "kept_columns": tf.cast(kept_columns, tf.float32) / (1 - _QUERY_DROPOUT),
        }


def _laid_out(log: TrainingLog, seed: int) -> np.ndarray:
    """The events that have company in their visit. Visits of like age lie together, since a walk is drawn whole."""
    events = np.flatnonzero(linked_events(log)).astype(np.int32)
    ends = np.append(np.flatnonzero(np.diff(log.visits[events])) + 1, len(events))
    lengths, shuffled = np.diff(ends, prepend=0), np.random.default_rng(seed).permutation(len(ends))
    order = shuffled[np.argsort(log.recency[events[ends - 1]][shuffled], kind="stable")]
    shifts = (ends[order] - np.cumsum(lengths[order])).astype(np.int32)
    return events[np.repeat(shifts, lengths[order]) + np.arange(len(events), dtype=np.int32)]
