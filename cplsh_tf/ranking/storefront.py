"""Answers queries by id from one version of a model."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from cplsh_tf.config.asking import RecommendOptions, SimilarOptions
from cplsh_tf.errors import InputError
from cplsh_tf.features.vertices import raw_blocks, raw_inputs
from cplsh_tf.inputs import Graph
from cplsh_tf.inputs.queries import Query
from cplsh_tf.outputs import Ranking
from cplsh_tf.ranking.attributes import spelled
from cplsh_tf.ranking.retrieval import Asked, Extras, Found, Retriever, Rows
from cplsh_tf.ranking.scorers import MeanScorer, Scorer
from cplsh_tf.ranking.search import ApproximateSearch
from cplsh_tf.ranking.stock import Stock
from cplsh_tf.ranking.together import Together
from cplsh_tf.store.histories import Histories
from cplsh_tf.store.stored import Stored

_QUERIES_AT_ONCE = 4096


@dataclasses.dataclass(frozen=True)
class Question:
    """A query that has been checked, with its ids turned into rows."""

    asked: Asked
    id: str | int | None
    unknown: list[str]
    retriever: Retriever
    approximate: bool


class Storefront:
    """`stock` is the version's own. A method that takes one also takes any that was made from it."""

    def __init__(self, stored: Stored, scorer: Scorer, encoder: Callable[[], Any]) -> None:
        if not len(stored.ids):
            raise InputError("this model was trained on shards, and has no catalogue to rank")
        self._stored, self._scorer, self._encoder = stored, scorer, encoder
        self.stock = Stock.of(stored.ids, stored.attributes)
        self.traces_at_once = False  # For a server, so that no later request waits for it. Set it before the first.
        self._retrievers: dict[object, Retriever] = {}
        self._indexes: dict[str, ApproximateSearch] = {}

    def with_described(self, stock: Stock, described: Graph) -> Stock:
        """Adds items from their content and text."""
        scorers = [self._scorer] if "embedding" in self._scorer.tables else [self._mean(1.0), self._scorer]
        tables = self._tables_of(described, scorers)
        return stock.with_items(described.ids, tables) if len(described.ids) else stock

    def recommend(self, queries: Iterable[Query], stock: Stock, options: RecommendOptions) -> Iterator[Ranking]:
        return self._streamed((self.footprint_question(query, stock, options) for query in queries), stock)

    def recommend_to_all(self, rules: Query, stock: Stock, options: RecommendOptions) -> Iterator[Ranking]:
        """For each user with a history."""
        questions = (
            self.footprint_question(dataclasses.replace(rules, id=user), stock, options, history)
            for users, histories in self._histories.blocks(_QUERIES_AT_ONCE)
            for user, history in zip(users.to_pylist(), histories, strict=True)
        )
        return self._streamed(questions, stock)

    def similar(self, queries: Iterable[Query], stock: Stock, options: SimilarOptions) -> Iterator[Ranking]:
        """Each query's footprint is the one item whose like is wanted."""
        return self._streamed((self.item_question(query, stock, options) for query in queries), stock)

    def similar_to_described(
        self, described: Graph, rules: Query, stock: Stock, options: SimilarOptions
    ) -> Iterator[Ranking]:
        """By the content and text alone, even where the id is a known one."""
        if options.mode != "alike":
            raise InputError("--mode=together needs a known id: nothing has been chosen with a new item yet")
        retriever, first = self._retriever(1.0), len(stock.ids)
        questions = (
            self._question(dataclasses.replace(rules, id=name), [first + at], [], {}, stock, retriever, options)
            for at, name in enumerate(described.ids.to_pylist())
        )
        asking = self._tables_of(described, [retriever.scorer])["embedding"]
        tables = {"embedding": tf.concat([stock.new_tables.get("embedding", asking[:0]), asking], 0)}
        return self._streamed(questions, stock, Extras(tables, len(stock.new_rows)))

    def footprint_question(
        self, query: Query, stock: Stock, options: RecommendOptions, history: np.ndarray | None = None
    ) -> Question:
        unknown: dict[str, None] = {}
        if query.user is not None and (history := self._histories.of(query.user)) is None:
            unknown[query.user] = None
        footprint = ([] if history is None else history.tolist()) + stock.rows(query.footprint, unknown)
        retriever = self._retriever(self._decay(options))
        question = self._question(
            query, footprint, () if options.repeats else footprint, unknown, stock, retriever, options
        )
        return _changed(question, lean=options.lean) if options.lean is not None else question

    def item_question(self, query: Query, stock: Stock, options: SimilarOptions) -> Question:
        if not (item := stock.rows(query.footprint, {})):
            raise InputError(f"the model has no vertex {query.footprint[0]!r:.80}; a new one needs content or text")
        question = self._question(query, item, item, {}, stock, self._retriever(1.0), options)
        if options.mode == "alike":
            return question
        partners, scores = self._together.partners(item[0])
        kept = slice(None) if question.asked.shelf is None else np.isin(partners, question.asked.shelf)
        return _changed(question, shelf=partners[kept], shelf_scores=scores[kept])

    def answer(self, questions: Sequence[Question], stock: Stock, extras: Extras | None = None) -> list[Ranking]:
        """The questions may be of any mix of kinds."""
        groups: dict[tuple[Retriever, bool, bool], list[int]] = {}
        for at, one in enumerate(questions):
            groups.setdefault((one.retriever, one.approximate, one.asked.shelf_scores is None), []).append(at)
        ruled = any(one.asked.where or one.asked.max_per for one in questions)
        extras = extras or Extras(stock.new_tables, len(stock.new_rows))
        extras = dataclasses.replace(extras, columns=stock.columns if ruled else None)
        found: dict[int, Found] = {}
        for (retriever, approximate, searches), members in groups.items():
            index = self._index(retriever.scorer.searched) if approximate and searches else None
            found |= zip(members, retriever.rank([questions[at].asked for at in members], extras, index), strict=True)
        rows = np.concatenate([np.zeros(0, np.int32), *(found[at][0] for at in range(len(questions)))])
        names = iter(stock.ids.take(rows).to_pylist())
        return [
            Ranking(list(itertools.islice(names, len(found[at][0]))), found[at][1].tolist(), one.unknown, one.id)
            for at, one in enumerate(questions)
        ]

    def _streamed(self, questions: Iterator[Question], stock: Stock, extras: Extras | None = None) -> Iterator[Ranking]:
        while block := list(itertools.islice(questions, _QUERIES_AT_ONCE)):
            yield from self.answer(block, stock, extras)

    def _question(
        self,
        query: Query,
        footprint: Rows,
        barred: Rows,
        unknown: dict[str, None],
        stock: Stock,
        retriever: Retriever,
        options: RecommendOptions | SimilarOptions,
    ) -> Question:
        shelf = None if query.candidates is None else stock.rows(query.candidates, unknown)
        where, max_per = spelled(query, stock.attributes)
        if () in query.where.values():  # One of no values.
            shelf = []
        if query.exclude:
            barred = [*barred, *stock.rows(query.exclude, unknown)]
        asked = Asked(footprint, options.top_k, shelf, barred, where, max_per)
        return Question(asked, query.id, list(unknown), retriever, options.approximate)

    @property
    def _histories(self) -> Histories:
        if not len(self._stored.histories):
            raise InputError("this model keeps no users' histories, so it can be asked only by footprints")
        return self._stored.histories

    def _decay(self, options: RecommendOptions) -> float | None:
        """That of the mean, or None for the model's learned scorer."""
        learned = not isinstance(self._scorer, MeanScorer)
        if options.ranker == "learned" and not learned:
            raise InputError("this model has no learned ranker; train on --events with --ranker=learned to get one")
        if learned and options.ranker != "mean":
            if options.footprint_decay is not None:
                raise InputError("--footprint_decay is for --ranker=mean; the learned ranker weighs a footprint itself")
            return None
        if options.lean:
            raise InputError("--lean needs the learned ranker")
        return options.footprint_decay or self._stored.settings.footprint_decay

    def _mean(self, decay: float) -> MeanScorer:
        return MeanScorer(decay, self._stored.array("mean_embedding"))

    def _retriever(self, decay: float | None) -> Retriever:
        if decay not in self._retrievers:
            scorer = self._scorer if decay is None else self._mean(decay)
            tables = {name: self._shareable(name) for name in scorer.tables}
            self._retrievers[decay] = Retriever(scorer, tables, self._stored.retired, self.traces_at_once)
        return self._retrievers[decay]

    def _shareable(self, name: str) -> np.ndarray:
        """TensorFlow shares only memory that it could write to. Nothing does write, so no page is ever copied."""
        with self._stored.reading(f"{name}.npy"):
            return np.asarray(np.load(self._stored.file(name), mmap_mode="c"))

    def _index(self, table: str) -> ApproximateSearch:
        if table not in self._indexes:
            path = self._stored.path / ("index.faiss" if table == "embedding" else f"{table}.faiss")
            self._indexes[table] = ApproximateSearch(self._stored.array(table), ~self._stored.retired, path)
        return self._indexes[table]

    @functools.cached_property
    def _together(self) -> Together:
        return Together(self._stored.adjacency(), self._stored.settings.directed)

    def _tables_of(self, described: Graph, scorers: Sequence[Scorer]) -> Mapping[str, tf.Tensor]:
        blocks = []
        for rows in raw_blocks(described.content, described.texts, len(described.ids)):
            raw = raw_inputs(described.content, described.texts, rows)
            blocks.append(
                {name: table for scorer in scorers for name, table in scorer.describe(self._encoder(), raw).items()}
            )
        return {name: tf.concat([block[name] for block in blocks], 0) for name in blocks[0]}


def _changed(question: Question, **changes: Any) -> Question:
    return dataclasses.replace(question, asked=dataclasses.replace(question.asked, **changes))
