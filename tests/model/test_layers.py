import keras
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorflow.python.eager.context import collect_graphs

import cplsh_tf
from cplsh_tf.features.fitting import as_tensor
from cplsh_tf.model.objectives import paired_walks_loss
from cplsh_tf.model.optimizer import RowOptimizer
from cplsh_tf.model.text import hashed_terms
from cplsh_tf.training.strategies import Devices
from tests.checks import OUTPUTS


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("rows", "count"), [(5, 1), (5, 3), (100, 3), (400, 3)])
def test_a_table_sums_repeated_indexes_before_its_adagrad_step(rows, count, compiled):
    rng, table = np.random.default_rng(0), cplsh_tf.Table(rows, 4)
    indexes, gradient = rng.integers(1, 5, (20, count), np.int32), rng.standard_normal((20, 4), np.float32)
    before, summed = table.table.numpy(), np.zeros((rows, 4))
    np.add.at(summed, indexes, gradient[:, None] / count)

    @tf.function(jit_compile=compiled)
    def step(indexes, gradient):
        means = table(indexes)
        table.update(indexes, gradient, RowOptimizer(True, 0.1, None, np.inf), tf.constant(0.1))
        return means

    np.testing.assert_allclose(step(indexes, gradient), before[indexes].mean(1), atol=1e-6)
    size = np.sqrt((summed**2).mean(1, keepdims=True) + 1e-12)
    np.testing.assert_allclose(table.table.numpy(), before - 0.1 * summed / size, atol=1e-5)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("rows", [3, 400])
def test_sgd_by_lookup_slows_only_the_crowded_row(rows, compiled):
    table, rule = cplsh_tf.Table(rows, 2, initializer="zeros"), RowOptimizer(False, 0.1, None, 2.0, by_lookup=True)
    indexes, gradient = np.int32([[1], [2]] + [[0]] * 40), np.tile(np.float32([3, 4]), (42, 1))
    tf.function(lambda *block: table.update(*block, rule, tf.constant(0.1)), jit_compile=compiled)(indexes, gradient)
    np.testing.assert_allclose(table.table.numpy()[:3], [[-1.2, -1.6], [-0.3, -0.4], [-0.3, -0.4]], rtol=1e-5)
    assert not table.table.numpy()[3:].any()


def test_a_lookup_is_not_rewritten_to_read_the_whole_table(graph):
    job = cplsh_tf.prepare(edges=graph[0], content=graph[1], dim=8)
    take = Devices(tf.distribute.get_strategy()).stepper(job.model, job.blocks(), 0)
    with collect_graphs(optimized=True) as graphs:
        take(1)
    nodes = {node.name: node for optimized in graphs for node in optimized.node}
    assert {nodes[node.input[0]].op for node in nodes.values() if node.op == "SparseSegmentMean"} == {"ResourceGather"}


def test_paired_walks_are_each_others_negatives():
    rng = np.random.default_rng(0)
    sources, targets = rng.standard_normal((4, 2, 8), np.float32), rng.standard_normal((4, 3, 8), np.float32)
    weights, as_negative = rng.random((4, 2, 3), np.float32), rng.random((4, 3), np.float32)
    expected = 0
    for (walk, source, target), weight in np.ndenumerate(weights):
        vector, other = sources[walk, source], walk ^ 1
        against = np.mean(as_negative[other] * np.logaddexp(0, targets[other] @ vector - 1))
        expected += weight * (np.logaddexp(0, 1 - targets[walk, target] @ vector) + 5 * against)
    loss = paired_walks_loss(*map(tf.constant, (sources, targets, weights)), 5, as_negative, tf.constant(-1.0))
    assert float(loss) == pytest.approx(expected, rel=1e-5)


def test_the_short_cut_for_one_table_gives_the_same_loss_and_gradients():
    rng = np.random.default_rng(0)
    rows, bias = tf.constant(rng.standard_normal((4, 3, 8), np.float32)), tf.constant(-1.0)
    weights, as_negative = tf.constant(rng.random((4, 3, 3), np.float32)), rng.random((4, 3), np.float32)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([rows, bias])
        short, plain = (paired_walks_loss(rows, ends, weights, 5, as_negative, bias) for ends in (rows, rows + 0))
    assert float(short) == pytest.approx(float(plain), rel=1e-5)
    for watched in (rows, bias):
        np.testing.assert_allclose(tape.gradient(short, watched), tape.gradient(plain, watched), rtol=1e-4, atol=1e-4)


def test_fit_with_callbacks_and_a_keras_file(tmp_path, graph):
    edges, content, _ = graph
    job = cplsh_tf.prepare(edges=edges, content=content, dim=8, content_start=False)
    job.model.compile()
    saving = keras.callbacks.ModelCheckpoint(tmp_path / "model.keras")
    history = job.model.fit(
        job.dataset(), steps_per_epoch=15, epochs=3, shuffle=False, callbacks=[saving], verbose=0
    ).history
    assert 0 < history["loss"][-1] < 0.9 * history["loss"][0]
    block = next(iter(job.dataset()))
    np.testing.assert_array_equal(
        keras.saving.load_model(tmp_path / "model.keras")(block)["source"], job.model(block)["source"]
    )


def test_the_layers_train_in_a_model_of_ones_own(tmp_path, graph):
    _, content, group = graph
    layers = [cplsh_tf.HyperplaneHash(12, 16, 4), cplsh_tf.Table(16 << 4, 8), keras.layers.Dense(4)]
    model = keras.Sequential([keras.Input([12]), *layers])
    model.compile(keras.optimizers.SGD(5.0), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(content, group, epochs=10, verbose=0)
    model.save(tmp_path / "own.keras")
    assert (keras.saving.load_model(tmp_path / "own.keras")(content).numpy().argmax(1) == group).mean() > 0.9


def test_the_encoder_is_a_layer_that_saves(tmp_path, graph_model, graph):
    content = keras.Input([12])
    keras.Model(content, graph_model.stored.encoder({"content": content})).save(tmp_path / "encoder.keras")
    found = keras.saving.load_model(tmp_path / "encoder.keras")(graph[1])
    for name in OUTPUTS:
        np.testing.assert_allclose(found[name], getattr(graph_model.embed(content=graph[1]), name), atol=1e-6)


@pytest.fixture(scope="module", params=["measurements", "counts"])
def featurized(request, graph):
    rng = np.random.default_rng(0)
    content = graph[1] if request.param == "measurements" else rng.poisson(0.2, (240, 60)).astype(np.float32)
    return content, cplsh_tf.prepare(edges=graph[0], content=content, dim=8, content_dim=20).encoder


@settings(max_examples=25)
@given(st.integers(0, 239), st.floats(-25, 25))
def test_scaling_a_row_leaves_its_buckets_alone(featurized, row, exponent):
    content, encoder = featurized
    features = encoder.featurizers["content"](np.float32([content[row], content[row] * 10.0**exponent]))
    plain, scaled = encoder.hash(features).numpy()
    np.testing.assert_array_equal(plain, scaled)


def test_sparse_and_dense_rows_give_the_same_features(featurized):
    content, encoder = featurized
    rows = np.vstack([content[:3], np.zeros((200, content.shape[1]), np.float32)])
    sparse = as_tensor(sp.csr_matrix(rows))
    assert isinstance(sparse, tf.SparseTensor)
    featurizer = encoder.featurizers["content"]
    np.testing.assert_allclose(featurizer.call(sparse), featurizer(rows), atol=1e-6)


def test_a_titles_features_are_those_of_its_dense_counts(shop_graph_model):
    featurizer = shop_graph_model.stored.encoder.featurizers["text"]
    titles = tf.constant(["", "red tent, red red kettle", "blue whisk", "!", "tents", "tents tent", "tents"])
    hashes, row, term = (part.numpy() for part in hashed_terms(titles))
    counts = np.zeros((len(titles), featurizer.width), np.float32)
    np.add.at(counts, row, hashes[term, None] == featurizer.terms.vocabulary.numpy())
    assert counts.max() > 2
    np.testing.assert_allclose(featurizer.call(titles), featurizer.of_rows(counts), atol=1e-5)
    assert not np.any(featurizer.call(titles[:1]))


def terms_of(text):
    hashes, _, term = hashed_terms(tf.constant([text]))
    return set(hashes.numpy()[term.numpy()])


@pytest.mark.parametrize(("one", "other"), [("Straße", "STRASSE"), ("ＭＵＧ", "mug"), ("red,  mug!", "mug red")])
def test_case_width_and_punctuation_do_not_count(one, other):
    assert terms_of(one) == terms_of(other)


@pytest.mark.parametrize(
    ("text", "near", "far"),
    [
        ("notebook", "notbook", "stapler"),
        ("北京大学", "北京市", "上海"),
        ("किताब", "किताबें", "कताब"),
        ("เสื้อยืดสีแดง", "เสื้อยืด", "รองเท้า"),
    ],
)
def test_parts_of_words_count_in_any_script(text, near, far):
    assert len(terms_of(text) & terms_of(near)) >= 3 + len(terms_of(text) & terms_of(far))
