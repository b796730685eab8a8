"""The one ranker, as TensorFlow ops. The export, the verbs, the server and every evaluation run these."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from cplsh_tf.ranking.items import Items, whole
from cplsh_tf.ranking.rules import Rules
from cplsh_tf.ranking.scorers import Scorer

EVERYONE, NOBODY = -1, -2  # Owners of a new item, beside the number of one request.
_BARRED = np.float32(-np.inf)
_RUN, _WORTH_RUNS = 32, 30_000
_LEAST_CAPPED_SHORTLIST = 64  # Caps pass items over, and a second search costs more than a longer list.


class Request(NamedTuple):
    """A batch of queries. Each list is int32 rows `[batch, any]`, padded with −1."""

    footprint: tf.Tensor  # As a `Scorer` takes it.
    shelf: tf.Tensor  # Items that are scored whatever a search finds.
    barred: tf.Tensor  # Items that are not to be shown.
    open_ended: tf.Tensor  # bool [batch]: whether items off the shelf may be shown.
    searched: tf.Tensor  # bool [batch]: whether to search for those. If not, an index has put them on the shelf.
    count: tf.Tensor  # int32 [batch]
    lean: tf.Tensor  # float32 [batch]


class Ranker:
    """Shortlists by the first stage, scores the shortlist, and cuts it. No reply depends on the rest of the batch.

    Args:
      scorer: Gives the queries and the scores.
      items: What there is to rank.
      request: The queries.
      retired: bool `[known items]`.
      owners: int32, for the first of the new items: the request that each may be shown to. The rest are never shown.
      rules: The queries' rules, if any has some.
      shelf_scores: `[batch, any]`, in place of the scorer's, for a request in which nothing is open-ended.
    """

    def __init__(
        self,
        scorer: Scorer,
        items: Items,
        request: Request,
        retired: tf.Tensor | None,
        owners: tf.Tensor | None = None,
        rules: Rules | None = None,
        shelf_scores: tf.Tensor | None = None,
    ) -> None:
        self._scorer, self._items, self._request, self._rules = scorer, items, request, rules
        self._retired, self._owners, self._shelf_scores = retired, owners, shelf_scores
        self._query = scorer.query(items, request.footprint, request.lean)
        size = items.known_count + (0 if owners is None else tf.size(owners))
        self._wanted = tf.clip_by_value(request.count, 0, size)

    def best(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Rows and scores `[batch, at most the highest count]`, best first; −1 and −∞ where there are too few."""
        request = self._request
        shelf, searching = request.shelf, request.open_ended & request.searched
        if self._shelf_scores is None:
            proposed = self._scorer.propose(self._items, request.footprint)
            shelf = tf.concat([shelf, tf.where(request.open_ended[:, None], proposed, -1)], 1)
        if self._rules:
            return self._best_under_caps(self._rules, shelf, searching)
        return _top(*self._scored(shelf, searching, request.barred, None), self._wanted)

    def _best_under_caps(self, rules: Rules, shelf: tf.Tensor, searching: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Caps may leave a reply short. It is then filled from further searches, among the items that have room."""

        def fill(shelf: tf.Tensor, searching: tf.Tensor, tally: tf.Tensor, *shown: tf.Tensor) -> tuple[tf.Tensor, ...]:
            rows, scores = self._scored(shelf, searching, tf.concat([self._request.barred, shown[0]], 1), tally)
            rows, scores = _top(rows, scores, tf.fill(tf.shape(searching), tf.shape(rows)[1]))
            missing = self._wanted - _lengths(shown[0])
            taken, tally = rules.caps.take(tally, rows, missing)
            scores = tf.concat([shown[1], tf.where(taken, scores, _BARRED)], 1)
            rows, scores = _top(tf.concat([shown[0], rows], 1), scores, self._wanted)
            searching &= tf.reduce_any(taken, 1) & (_lengths(rows) < self._wanted)
            return shelf[:, :0], searching, tally, rows, scores

        def unfinished(shelf: tf.Tensor, searching: tf.Tensor, *_: tf.Tensor) -> tf.Tensor:
            return tf.reduce_any(searching) | (tf.size(shelf) > 0)

        start = (shelf, searching, rules.caps.empty_tally, shelf[:, :0], tf.cast(shelf[:, :0], tf.float32))
        shapes = tuple(tf.TensorShape([None] * rank) for rank in (2, 1, 3, 2, 2))
        *_, rows, scores = tf.while_loop(unfinished, fill, start, shapes)
        return rows, scores

    def _scored(
        self, shelf: tf.Tensor, searching: tf.Tensor, barred: tf.Tensor, tally: tf.Tensor | None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The shelf and what a search finds, with −∞ for repeats and for whatever may not be shown."""
        request, rows, scores = self._request, shelf, self._shelf_scores
        if scores is None:
            found = tf.cond(
                tf.reduce_any(searching), lambda: self._search(searching, barred, tally), lambda: shelf[:, :0]
            )
            rows = tf.concat([shelf, found], 1)
            scores = self._scorer.score(self._items, request.footprint, self._query, rows, request.lean)
        allowed = (rows >= 0) & _first_mentions(tf.concat([barred, rows], 1))[:, tf.shape(barred)[1] :]
        known = self._items.known_count
        if known:
            allowed &= ~tf.gather(whole(self._retired), tf.clip_by_value(rows, 0, known - 1)) | (rows >= known)
        if self._rules:
            allowed &= self._rules.conditions.of_rows(rows)
        return rows, tf.where(allowed, scores, _BARRED)

    def _search(self, searching: tf.Tensor, barred: tf.Tensor, tally: tf.Tensor | None) -> tf.Tensor:
        """The first stage's best among the items that may be shown; −1 for the queries that are not searching."""
        asking = tf.cast(tf.where(searching)[:, 0], tf.int32)
        query, barred = tf.gather(self._query, asking), tf.gather(barred, asking)
        least = self._scorer.shortlist or (_LEAST_CAPPED_SHORTLIST if self._rules else 0)
        depth = tf.maximum(tf.gather(self._wanted, asking), least)
        passing = self._passing(self._rules, asking, tally) if self._rules else None

        def best_of(
            table: tf.Tensor, first_row: int, penalty: tf.Tensor, by_runs: bool = False
        ) -> tuple[tf.Tensor, tf.Tensor]:
            size = tf.shape(table)[0]
            products = tf.matmul(query, table, transpose_b=True)
            if by_runs:  # A pass over so many scores costs a third as much as the products do.
                scores = tf.cond(tf.reduce_min(penalty) < 0, lambda: products + penalty, lambda: products)
            else:
                scores = products + penalty
            if passing is not None:
                scores = tf.where(passing[:, first_row : first_row + size], scores, _BARRED)
            at = tf.where((barred >= first_row) & (barred < first_row + size))
            cells = tf.stack([tf.cast(at[:, 0], tf.int32), tf.gather_nd(barred, at) - first_row], 1)
            scores = tf.tensor_scatter_nd_update(scores, cells, tf.fill([tf.shape(at)[0]], _BARRED))
            count = tf.minimum(tf.reduce_max(depth), size)
            scores, columns = _top_by_runs(scores, count) if by_runs else tf.math.top_k(scores, count)
            return columns + first_row, scores

        items, name, parts = self._items, self._scorer.searched, []
        if items.known:
            table, penalty = whole(items.known[name]), tf.where(whole(self._retired), _BARRED, 0.0)
            end = items.known_count // _RUN * _RUN if items.known_count >= _WORTH_RUNS else 0
            if end:
                parts.append(best_of(table[:end], 0, penalty[:end], by_runs=True))
            if end < items.known_count:
                parts.append(best_of(table[end:], end, penalty[end:]))
        if items.new and self._owners is not None:
            offered = (self._owners == EVERYONE) | (self._owners == asking[:, None])
            parts.append(
                best_of(items.new[name][: tf.size(self._owners)], items.known_count, tf.where(offered, 0.0, _BARRED))
            )
        rows, scores = (tf.concat(column, 1) for column in zip(*parts, strict=True))
        rows, _ = _top(rows, scores, depth)
        place = tf.cumsum(tf.cast(searching, tf.int32)) * tf.cast(searching, tf.int32)
        return tf.gather(tf.pad(rows, [[1, 0], [0, 0]], constant_values=-1), place)

    @staticmethod
    def _passing(rules: Rules, asking: tf.Tensor, tally: tf.Tensor | None) -> tf.Tensor:
        passing = rules.conditions.of_all(asking)
        some_are_full = tf.reduce_min(tally) <= 0
        return tf.cond(some_are_full, lambda: passing & rules.caps.room_among_all(tally, asking), lambda: passing)


def _lengths(rows: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(rows >= 0, tf.int32), 1)


def _top(rows: tf.Tensor, scores: tf.Tensor, counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each query's own count of the best. Equal scores keep their order."""
    width = tf.clip_by_value(tf.reduce_max(counts), 0, tf.shape(rows)[1])
    scores, order = tf.math.top_k(scores, width)
    kept = (scores > _BARRED) & (tf.range(width) < counts[:, None])
    return tf.where(kept, tf.gather(rows, order, batch_dims=1), -1), tf.where(kept, scores, _BARRED)


def _top_by_runs(scores: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`top_k` of long rows. The best lie in the runs with the highest maxima, and maxima are several times as quick."""
    runs = tf.reshape(scores, [tf.shape(scores)[0], -1, _RUN])
    best = tf.sort(tf.math.top_k(tf.reduce_max(runs, 2), tf.minimum(count, tf.shape(runs)[1])).indices)
    scores, places = tf.math.top_k(tf.reshape(tf.gather(runs, best, batch_dims=1), tf.shape(best) * [1, _RUN]), count)
    return scores, tf.gather(best, places // _RUN, batch_dims=1) * _RUN + places % _RUN


def first_places(keys: tf.Tensor) -> tf.Tensor:
    """For each of the int64 `keys` `[count]`, the place of the first that equals it."""
    kinds, kind = tf.unique(keys)
    return tf.gather(tf.math.unsorted_segment_min(tf.range(tf.size(keys)), kind, tf.size(kinds)), kind)


def _first_mentions(rows: tf.Tensor) -> tf.Tensor:
    """Whether each entry of `[batch, count]` is the first of its kind in its query."""
    keys = tf.range(tf.shape(rows, tf.int64)[0])[:, None] * 2**32 + tf.cast(rows, tf.int64)
    return tf.reshape(first_places(tf.reshape(keys, [-1])) == tf.range(tf.size(keys)), tf.shape(rows))
