import itertools

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import cplsh_tf
from cplsh_tf.config.recipes import Census, resolve
from cplsh_tf.sampling.draws import Share
from cplsh_tf.sampling.pieces import cut_in_pieces
from cplsh_tf.sampling.sequences import StreamedWalks
from tests.checks import assert_follows_weights


def walks_on(adjacency, batches=1, **given):
    chosen = resolve({"method": "app", "directed": True, "walk_length": 6, "batch_walks": 512} | given, Census(9, 9))
    dataset = cplsh_tf.GraphWalks(sp.csr_matrix(adjacency, dtype=np.float32), chosen).batches(0, Share())
    return np.vstack(list(dataset.take(batches)))


@pytest.mark.parametrize("weighted", [False, True])
def test_walks_follow_the_weights_and_stop_at_dead_ends(weighted):
    rng = np.random.default_rng(0)
    adjacency = (rng.random((12, 12)) < 0.4) * (rng.integers(1, 100, (12, 12)) if weighted else 1.0)
    adjacency = adjacency * np.logspace(20, -10, 12)[:, None] if weighted else adjacency
    adjacency[[0, 5, 11]] = 0
    walks = walks_on(adjacency, 40)
    assert (walks < 0).any()
    assert_follows_weights(walks, adjacency)


@settings(max_examples=12)
@given(st.dictionaries(st.tuples(st.integers(0, 7), st.integers(0, 7)), st.floats(1e-6, 1e6), min_size=1))
def test_a_walk_only_ever_follows_edges(edges):
    adjacency = sp.csr_matrix((list(edges.values()), np.array(list(edges)).T), (8, 8))
    walks = walks_on(adjacency)
    here, there = walks[:, :-1].ravel(), walks[:, 1:].ravel()
    assert set(zip(here[there >= 0].tolist(), there[there >= 0].tolist(), strict=True)) <= set(edges)


def test_each_pass_starts_once_from_every_vertex_in_a_new_order():
    passes = walks_on(np.roll(np.eye(64), 1, 1))[:, 0].reshape(-1, 64)
    assert (np.sort(passes) == np.arange(64)).all()
    assert len(np.unique(passes, axis=0)) == len(passes)


def test_a_vertex_with_a_million_edges():
    leaves = np.arange(1, 1_000_001)
    star = sp.csr_matrix((np.where(leaves == 7, 1e6, 1), (0 * leaves, leaves)), (1_000_001, 1_000_001))
    reached = walks_on(star, 8, walk_length=2)[:, 1]
    assert (reached == 7).mean() == pytest.approx(0.5, abs=0.04)
    assert len(set(reached)) > 1800


def test_the_pipeline_holds_no_python_and_resumes_at_any_step(graph):
    job = cplsh_tf.prepare(edges=graph[0], content=graph[1], dim=8)
    blocks = job.blocks()
    serialized = tf.compat.v1.GraphDef.FromString(blocks.dataset()._as_serialized_graph().numpy())
    ops = {node.op for function in serialized.library.function for node in function.node_def}
    assert "GatherV2" in ops
    assert not any("PyFunc" in op for op in ops)
    unbroken, resumed = next(iter(blocks.dataset().skip(70))), next(iter(blocks.dataset(70)))
    assert unbroken.keys() == {"vertices", "mask", "buckets", "features", "own"}
    for name, values in unbroken.items():
        np.testing.assert_array_equal(values, resumed[name])


def test_padding_makes_no_pair():
    job = cplsh_tf.prepare(
        edges=[("a", "b")], directed=True, method="deepwalk", window=5, batch_walks=8, walk_length=10
    )
    _, weight = job.model.block_loss(next(iter(job.dataset())))
    assert weight == 2 * 8  # a with b, and b with a.


@pytest.mark.parametrize("offset", [0, 3, 10])
def test_pieces_hold_each_place_once_and_face_other_walks(offset):
    lengths = np.random.default_rng(0).integers(0, 41, 30)
    walks = np.where(np.arange(40) < lengths[:, None], np.arange(1200, dtype=np.int32).reshape(30, 40), -1)
    pieces, origins = (values.numpy() for values in cut_in_pieces(tf.constant(walks), 11, tf.constant(offset)))
    end_to_end = np.r_[pieces[::2].ravel(), pieces[1::2].ravel()]
    np.testing.assert_array_equal(end_to_end[end_to_end >= 0], walks[walks >= 0])
    np.testing.assert_array_equal(origins[pieces >= 0], pieces[pieces >= 0] // 40)
    for first, second in pieces.reshape(-1, 2, 11) // 40:
        assert set(first) & set(second) <= {-1}


@pytest.mark.parametrize(("window", "vertices"), [(10, 100), (3, 100), (15, 100), (10, 7)])
def test_pieces_weigh_each_gap_as_whole_walks_do(window, vertices):
    """On a directed path, two vertices of a walk are as far apart as their numbers. A short path ends its walks."""
    path = [(vertex, vertex + 1) for vertex in range(vertices)]
    job = cplsh_tf.prepare(edges=path, directed=True, method="deepwalk", window=window, subsample=0, batch_walks=512)
    found, expected, whole = np.zeros(40), np.zeros(40), cplsh_tf.pair_weights(job.settings, 40)
    walks = cplsh_tf.GraphWalks(job.corpus.graph.adjacency, job.settings).batches(0, Share())
    for block, uncut in itertools.islice(zip(job.dataset(), walks, strict=False), 20):
        pieces, real = block["vertices"].numpy(), uncut.numpy() >= 0
        assert pieces.shape[1] < 20
        gaps = np.abs(pieces[:, :, None] - pieces[:, None]).clip(max=39)
        found += np.bincount(gaps.ravel(), job.model._weights(block).numpy().ravel(), 40)
        pairs = whole * (real[:, :, None] & real[:, None]).sum(0)
        expected += np.bincount(np.abs(np.arange(40) - np.arange(40)[:, None]).ravel(), pairs.ravel(), 40)
    np.testing.assert_allclose(found, expected, rtol=0.05)


@pytest.mark.parametrize("drawn", [0, 8])
def test_negatives_follow_the_asked_power_of_the_visits(drawn):
    star = [(0, leaf) for leaf in range(1, 17)]
    job = cplsh_tf.prepare(
        edges=star, method="deepwalk", batch_walks=2048, negative_power=0.5, negatives_per_walk=drawn
    )
    block = next(iter(job.dataset()))
    is_hub = block["vertices"].numpy() == 0
    share = is_hub[:, -drawn:].mean() if drawn else (is_hub * block["as_negative"].numpy()).mean()
    assert share == pytest.approx(4 / (4 + 16), abs=0.02)


def test_subsampling_caps_the_weight_of_a_hub_as_a_source():
    job = cplsh_tf.prepare(edges=[(0, leaf) for leaf in range(1, 200)], method="deepwalk", batch_walks=64)
    block = next(iter(job.dataset()))
    vertices, real = block["vertices"].numpy(), block["mask"].numpy() > 0
    assert (block["as_source"].numpy()[vertices > 0] == 1).all()
    as_source = job.model._weights(block).numpy().sum(-1)
    assert (vertices[real] == 0).mean() == 0.5
    assert 0 < as_source[vertices == 0].sum() < 0.03 * as_source.sum()


def test_a_sorted_stream_is_mixed_so_that_alike_walks_are_not_each_others_negatives():
    rows = np.repeat(np.arange(100, dtype=np.int32), 40).reshape(-1, 2)  # Twenty walks from each vertex in turn.
    stream = StreamedWalks(lambda: iter([rows]), cplsh_tf.Settings(batch_walks=100, walk_length=2))
    starts = np.concatenate(list(stream.batches(0, Share())))[:, 0]
    np.testing.assert_array_equal(np.sort(starts), rows[:, 0])
    assert np.mean(starts[::2] == starts[1::2]) < 0.05
