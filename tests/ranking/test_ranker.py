"""The ranker on made-up tables, against a reference that looks at every item in turn."""

import collections

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from cplsh_tf.inputs.queries import as_query
from cplsh_tf.ranking import search
from cplsh_tf.ranking.attributes import Columns, coded, spelled
from cplsh_tf.ranking.retrieval import Asked, Extras, Retriever
from cplsh_tf.ranking.scorers import MeanScorer

KNOWN, COUNT = 280, 300
RNG = np.random.default_rng(0)
VECTORS, RETIRED = RNG.standard_normal((COUNT, 6), np.float32), RNG.random(KNOWN) < 0.1
TABLE = pa.table(
    {
        "brand": RNG.choice(np.array(["a", "b", "c", "rare", None]), COUNT, p=[0.6, 0.2, 0.1, 0.02, 0.08]).tolist(),
        "seller": [f"s{seller}" for seller in RNG.integers(7, size=COUNT)],
        "price": [None if price == 7 else float(price) for price in RNG.integers(30, size=COUNT)],
        "in_stock": (RNG.random(COUNT) < 0.7).tolist(),
    }
)
ITEMS = TABLE.to_pylist()
EXTRAS = Extras(
    {"embedding": tf.constant(VECTORS[KNOWN:])}, COUNT - KNOWN, columns=Columns(*map(tf.constant, coded(TABLE, COUNT)))
)

rows = st.lists(st.integers(0, COUNT - 1), max_size=6)
prices = st.integers(-2, 32)
conditions = {
    "brand": st.lists(st.sampled_from(["a", "b", "rare", "absent"]), min_size=1, max_size=3),
    "in_stock": st.booleans().map(lambda value: [value]),
    "price": st.lists(prices, min_size=1, max_size=3)
    | st.dictionaries(st.sampled_from(["min", "max"]), prices, min_size=1),
}
queries = st.fixed_dictionaries(
    {
        "footprint": rows,
        "barred": rows,
        "shelf": st.none() | st.lists(st.integers(0, COUNT - 1), max_size=40),
        "count": st.sampled_from([1, 5, 12, 400]),
        "where": st.fixed_dictionaries({}, optional=conditions),
        "max_per": st.dictionaries(st.sampled_from(["brand", "seller", "in_stock"]), st.integers(1, 3), max_size=2),
    }
)


class TwoStages(MeanScorer):
    """Its second stage disagrees with its first, whose shortlist is short."""

    shortlist = 8

    def propose(self, items, footprint):
        return footprint[:, -1:] // 2

    def score(self, items, footprint, query, rows, lean):
        return tf.nn.softplus(items.take("embedding", rows)[..., 0])


def retriever(kind):
    return Retriever(kind(0.5, VECTORS.mean(0)), {"embedding": VECTORS[:KNOWN]}, RETIRED)


MEAN, STAGED = retriever(MeanScorer), retriever(TwoStages)


def ask(ranker, batch, index=None):
    asked = [
        Asked(one["footprint"], one["count"], one["shelf"], one["barred"], *rules)
        for one in batch
        for rules in [spelled(as_query({"where": one["where"], "max_per": one["max_per"]}, "query"), TABLE)]
    ]
    return [found.tolist() for found, _ in ranker.rank(asked, EXTRAS, index)]


def may_join(query, shown, row):
    def meets(value, rule):
        if isinstance(rule, list):
            return value in rule
        return value is not None and rule.get("min", -99) <= value <= rule.get("max", 99)

    def has_room(column, most):
        value = ITEMS[row][column]
        return value is None or collections.Counter(ITEMS[other][column] for other in shown)[value] < most

    return (
        row not in (*shown, *query["barred"])
        and not (row < KNOWN and RETIRED[row])
        and (query["shelf"] is None or row in query["shelf"])
        and all(meets(ITEMS[row][column], rule) for column, rule in query["where"].items())
        and all(has_room(*cap) for cap in query["max_per"].items())
    )


def assert_lawful_and_full(query, shown):
    assert all(may_join(query, shown[:at], row) for at, row in enumerate(shown))
    assert len(shown) <= query["count"]
    assert len(shown) == query["count"] or not any(may_join(query, shown, row) for row in range(COUNT))


@settings(max_examples=60)
@given(st.lists(queries, min_size=1, max_size=4))
def test_a_reply_is_the_best_that_its_rules_allow(batch):
    for query, shown in zip(batch, ask(MEAN, batch), strict=True):
        weights = 0.5 ** np.arange(len(query["footprint"]))[::-1]
        interest = weights @ VECTORS[query["footprint"]] if len(weights) else VECTORS.mean(0)
        expected = []
        for row in np.argsort(-VECTORS @ interest).tolist():
            if len(expected) < query["count"] and may_join(query, expected, row):
                expected.append(row)
        assert shown == expected


@settings(max_examples=60)
@given(st.lists(queries, min_size=1, max_size=4))
def test_two_stages_keep_the_rules_fill_the_reply_and_ignore_the_rest_of_the_batch(batch):
    for query, shown in zip(batch, ask(STAGED, batch), strict=True):
        assert_lawful_and_full(query, shown)
        assert (np.diff(VECTORS[shown, 0]) <= 0).all()
        assert [shown] == ask(STAGED, [query])


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return search.ApproximateSearch(VECTORS[:KNOWN], ~RETIRED, tmp_path_factory.mktemp("index") / "index.faiss")


@settings(max_examples=40)
@given(st.lists(queries, min_size=1, max_size=4))
def test_rules_apply_before_the_cut_with_an_index_too(index, batch):
    for query, shown in zip(batch, ask(STAGED, batch, index), strict=True):
        assert_lawful_and_full(query, shown)


@pytest.mark.parametrize(
    ("count", "gone", "traced"), [(1, 0.3, False), (40, 0, False), (40, 0.3, True), (5000, 0.3, False)]
)
def test_a_large_catalogue_gives_what_sorting_everything_does_even_among_ties(count, gone, traced):
    vectors, retired = RNG.integers(-9, 9, (30_011, 2)).astype(np.float32), RNG.random(30_011) < gone
    vectors[-1], retired[-1] = 50, False
    ranker = Retriever(MeanScorer(1.0, np.ones(2)), {"embedding": vectors}, retired, traced)
    for row, (found, _) in enumerate(ranker.rank([Asked([row], count, barred=[row, 7]) for row in range(3)])):
        order = np.argsort(-vectors @ vectors[row], kind="stable")
        assert found.tolist() == [other for other in order if not retired[other] and other not in (row, 7)][:count]
