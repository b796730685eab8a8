"""Runs the ranker from Python: pads queries into batches of a bounded size, and traces what they need."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from cplsh_tf.ranking.attributes import Columns
from cplsh_tf.ranking.items import Items
from cplsh_tf.ranking.ranker import EVERYONE, Ranker, Request
from cplsh_tf.ranking.rules import Rules
from cplsh_tf.ranking.scorers import Scorer
from cplsh_tf.ranking.search import ApproximateSearch
from cplsh_tf.sampling.host import host_tensor

Rows = Sequence[int] | np.ndarray
Found = tuple[np.ndarray, np.ndarray]  # Rows and scores, best first.

_MOST_QUERIES, _LEAST_QUERIES = 512, 64
_SCORES_AT_ONCE, _LOOKUPS_AT_ONCE = 1 << 24, 1 << 16
_CALLS_WORTH_TRACING, _SCORES_WORTH_TRACING = 6, 1 << 22  # Tracing costs about ten small calls without it.


@dataclasses.dataclass(frozen=True)
class Asked:
    """One query, in rows of the items. `Rules` describes `where` and `max_per`."""

    footprint: Rows
    count: int
    shelf: Rows | None = None  # None for the whole catalogue.
    barred: Rows = ()
    where: Sequence[tuple[str, str, str]] = ()
    max_per: Sequence[tuple[str, str]] = ()
    lean: float | None = None
    shelf_scores: np.ndarray | None = None  # In place of the scorer's. Either every query of a call has them, or none.


@dataclasses.dataclass(frozen=True)
class Extras:
    """What a call adds to the catalogue."""

    new: Mapping[str, tf.Tensor] = dataclasses.field(default_factory=dict)  # The scorer's tables, for new items.
    offered: int = 0  # This many of those, the first, may be shown. The rest serve only in footprints.
    columns: Columns | None = None  # For the known items and those offered. Rules need them.


class Retriever:
    """`tables` are the scorer's, for the known items. They are shared and not copied, if they can be written.

    The first few small calls of a kind run op by op, unless it `traces_at_once`.
    """

    def __init__(
        self, scorer: Scorer, tables: Mapping[str, np.ndarray], retired: np.ndarray, traces_at_once: bool = False
    ) -> None:
        self.scorer, self._count, self._traces_at_once = scorer, len(retired), traces_at_once
        with tf.device("CPU:0"):
            self._known = {name: host_tensor(values) for name, values in tables.items()}
            self._retired = tf.constant(retired)
        self._traced: dict[object, Any] = {}
        self._calls = collections.Counter[object]()

    def rank(
        self, asked: Sequence[Asked], extras: Extras | None = None, index: ApproximateSearch | None = None
    ) -> list[Found]:
        extras, found = extras or Extras(), dict[int, Found]()
        for members in self._batches(asked):
            batch = [asked[at] for at in members]
            found |= zip(
                members, self._approximately(batch, extras, index) if index else self._run(batch, extras), strict=True
            )
        return [found[at] for at in range(len(asked))]

    def _batches(self, asked: Sequence[Asked]) -> Iterator[list[int]]:
        """Queries of like sizes go together, so that one long list does not pad all the others."""
        most = int(np.clip(_SCORES_AT_ONCE // self._count, _LEAST_QUERIES, _MOST_QUERIES))
        sizes = [
            max(len(one.footprint), len(one.barred), len(one.where), self._shortlist(one), 16).bit_length()
            for one in asked
        ]
        for bits, group in itertools.groupby(sorted(range(len(asked)), key=sizes.__getitem__), sizes.__getitem__):
            while members := list(itertools.islice(group, min(most, max(1, _LOOKUPS_AT_ONCE >> bits)))):
                yield members

    def _shortlist(self, one: Asked) -> int:
        return max(min(one.count, self._count), self.scorer.shortlist) if one.shelf is None else len(one.shelf)

    def _approximately(self, batch: list[Asked], extras: Extras, index: ApproximateSearch) -> list[Found]:
        """The index makes the shortlist. A reply that rules or the index leave short is made again, exactly."""
        vectors = self._call(self._query, (self._request(batch), dict(extras.new)))
        depth = max(self._shortlist(one) + len(one.barred) for one in batch)
        near = index.search(vectors, min(depth, self._count))
        if extras.offered:
            offered = extras.new[self.scorer.searched].numpy()[: extras.offered]
            newcomers = np.argsort(-vectors @ offered.T, 1)[:, :depth]
            near = np.hstack([near, newcomers + self._count])
        found = self._run(batch, extras, near)
        short = [at for at, one in enumerate(batch) if one.shelf is None and len(found[at][0]) < one.count]
        for at, exact in zip(short, self._run([batch[at] for at in short], extras) if short else [], strict=True):
            found[at] = exact
        return found

    def _request(self, batch: list[Asked], near: np.ndarray | None = None) -> Request:
        open_ended = np.array([one.shelf is None for one in batch])
        found = np.zeros((len(batch), 0)) if near is None else near
        return Request(
            footprint=_padded([one.footprint[::-1] for one in batch], -1, np.int32)[:, ::-1],
            shelf=_padded(
                [found[at] if one.shelf is None else one.shelf for at, one in enumerate(batch)], -1, np.int32
            ),
            barred=_padded([one.barred for one in batch], -1, np.int32),
            open_ended=open_ended,
            searched=open_ended & (near is None),
            count=np.array([min(one.count, 2**31 - 1) for one in batch], np.int32),
            lean=np.array([self.scorer.lean if one.lean is None else one.lean for one in batch], np.float32),
        )

    def _run(self, batch: list[Asked], extras: Extras, near: np.ndarray | None = None) -> list[Found]:
        optional: dict[str, Any] = {}
        if extras.offered:
            optional["owners"] = np.full(extras.offered, EVERYONE, np.int32)
        if any(one.where or one.max_per for one in batch):
            where = _padded([one.where for one in batch], "", object, 3)
            optional["rules"] = (extras.columns, where, _padded([one.max_per for one in batch], "", object, 2))
        if batch[0].shelf_scores is not None:
            optional["shelf_scores"] = _padded([one.shelf_scores for one in batch], 0, np.float32)
        rows, scores = self._call(self._best, (self._request(batch, near), dict(extras.new), optional))
        return [(rows[at, :length], scores[at, :length]) for at, length in enumerate((rows >= 0).sum(1).tolist())]

    def _query(self, request: Request, new: dict[str, tf.Tensor]) -> tf.Tensor:
        return self.scorer.query(Items(self._known, new), request.footprint, request.lean)

    def _best(self, request: Request, new: dict[str, tf.Tensor], optional: dict[str, Any]) -> tuple[tf.Tensor, ...]:
        rules = Rules(*optional["rules"]) if "rules" in optional else None
        items, owners, scores = Items(self._known, new), optional.get("owners"), optional.get("shelf_scores")
        return Ranker(self.scorer, items, request, self._retired, owners, rules, scores).best()

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        """Calls are of one kind if they have the same optional inputs."""
        kind = (function.__name__, *(tuple(part) for part in arguments[1:]))
        self._calls[kind] += 1
        with tf.device("CPU:0"):
            tensors = tf.nest.map_structure(tf.convert_to_tensor, arguments)
            if kind not in self._traced and self._is_worth_tracing(kind, arguments[0]):
                self._traced[kind] = self._trace(function, tensors)
            traced = self._traced.get(kind)
            results = function(*tensors) if traced is None else traced(*tf.nest.flatten(tensors))
            return tf.nest.map_structure(lambda result: result.numpy(), results)

    def _is_worth_tracing(self, kind: object, request: Request) -> bool:
        is_large = len(request.count) * self._count >= _SCORES_WORTH_TRACING
        return self._traces_at_once or is_large or self._calls[kind] > _CALLS_WORTH_TRACING

    def _trace(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        """For the flattened arguments, at any sizes but those of the tables' columns."""
        form = tf.nest.map_structure(lambda _: 0, arguments)

        def flat(*tensors: tf.Tensor) -> Any:
            request, new, *rest = tf.nest.pack_sequence_as(form, tensors)
            new = {
                name: tf.ensure_shape(new[name], [None, *known.shape[1:]]) for name, known in self._known.items() if new
            }
            return function(request, new, *rest)

        specs = [tf.TensorSpec([None] * tensor.shape.rank, tensor.dtype) for tensor in tf.nest.flatten(arguments)]
        return tf.function(flat, autograph=False).get_concrete_function(*specs)


def _padded(lists: Sequence[Any], filler: object, dtype: Any, *columns: int) -> np.ndarray:
    """`[lists, the longest or 1, *columns]`."""
    padded = np.full((len(lists), max(1, *map(len, lists)), *columns), filler, dtype)
    for at, values in enumerate(lists):
        if len(values):
            padded[at, : len(values)] = values
    return padded
