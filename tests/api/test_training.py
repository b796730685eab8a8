import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import cplsh_tf
from cplsh_tf.cli.demo_shop import AISLES
from cplsh_tf.config.methods import METHODS
from cplsh_tf.config.recipes import Census, resolve
from tests.checks import OUTPUTS, by_number, communities, purity


def fit(folder, **arguments):
    return cplsh_tf.train(folder, **{"dim": 16, "export": False} | arguments)


def assert_sound(vectors, rows, dim):
    for name in OUTPUTS:
        assert getattr(vectors, name).shape == (rows, dim)
        assert np.isfinite(getattr(vectors, name)).all()
    np.testing.assert_allclose(np.linalg.norm(vectors.embedding, axis=1), 1, atol=1e-4)


@pytest.mark.parametrize(("method", "preset"), [*((method, "default") for method in METHODS), ("deepwalk", "paper")])
def test_every_method_finds_the_communities_without_content(tmp_path, graph, method, preset):
    edges, _, group = graph
    budget = {"walks_per_vertex": 8} if method == "deepwalk" else {}
    vectors = fit(tmp_path, edges=edges, method=method, preset=preset, **budget).embed()
    assert_sound(vectors, 240, 16)
    assert purity(by_number(vectors), group) > 0.8
    assert np.array_equal(vectors.source, vectors.target) == METHODS[method].one_vector


def test_training_finds_what_matters_in_the_content_of_new_vertices(tmp_path):
    edges, content, group = communities(size=1200, noise=0.5)
    rng = np.random.default_rng(1)
    distraction = rng.standard_normal((1200, 8)) @ rng.standard_normal((8, 100))
    content, known = np.c_[content, distraction], 1000
    model = fit(tmp_path, edges=edges[edges.max(1) < known], content=content[:known])
    new = model.embed(content=content[known:])
    assert purity(content[known:] / np.linalg.norm(content[known:], axis=1, keepdims=True), group[known:]) < 0.6
    assert purity(new.embedding, group[known:]) > 0.85
    assert ((new.source @ model.embed().target.T).argmax(1) % 4 == group[known:]).mean() > 0.95


def test_a_directed_model_knows_which_way_links_run(tmp_path):
    rng = np.random.default_rng(0)
    tails = rng.integers(300, size=2000)
    heads = rng.integers(100, size=2000) * 3 + (tails + 1) % 3  # Each of three groups links to the next.
    content = np.eye(3)[np.arange(300) % 3] + 0.2 * rng.standard_normal((300, 3))
    vectors = fit(tmp_path, edges=np.c_[tails, heads][:1500], content=content, directed=True).embed()
    scores = vectors.source @ vectors.target.T
    assert (scores[tails, heads] > scores[heads, tails])[1500:].mean() > 0.9


def test_vertices_without_content_or_without_edges(tmp_path, graph):
    edges, content, group = graph
    table = pd.DataFrame(content).add_prefix("x").assign(id=range(240)).drop(range(200, 240))
    table.loc[:19, table.columns[:-1]] = 0
    alone = table.loc[[101]].assign(id=240)
    model = fit(tmp_path, edges=np.r_[edges, [[241, 242]]], content=pd.concat([table, alone]))
    vectors = by_number(model.embed())
    assert_sound(model.embed(), 243, 16)
    assert "62 vertices with empty or no content took it from their neighbours" in model.stored.manifest.notes
    assert purity(vectors[:240], group, among=np.r_[:20, 200:240]) > 0.9
    assert len(np.unique(vectors[200:240].round(2), axis=0)) == 40
    np.testing.assert_allclose(vectors[240], model.embed(content=content[[101]]).embedding[0], atol=0.02)


@pytest.mark.parametrize("content", [np.ones((3, 2)), np.zeros((3, 2)), np.eye(3) * 1e37, np.eye(3)[:, :1] * 1e-37])
def test_tiny_and_degenerate_content(tmp_path, content):
    model = fit(tmp_path, edges=[(0, 1), (1, 2), (2, 2)], content=content, steps=5)
    assert_sound(model.embed(), 3, 16)
    assert_sound(model.embed(content=np.r_[content, 0 * content[:1]]), 4, 16)


def test_the_form_and_units_of_content_do_not_matter(graph):
    edges, content, _ = graph
    units = np.float32(2.0 ** np.arange(-30, 30, 5))
    forms = (content, sp.csr_matrix(content), content * units)
    first, *others = (cplsh_tf.prepare(edges=edges, content=form).per_vertex.features for form in forms)
    for features in others:
        np.testing.assert_allclose(features, first, atol=2e-3)


def test_titles_and_vectors_together(tmp_path, graph):
    edges, _, group = graph
    texts = {str(vertex): ["red mug", "blue tent"][kind % 2] for vertex, kind in enumerate(group)}
    halves = np.float32(np.c_[group < 2, group >= 2])  # Neither tells the four groups apart alone.
    model = cplsh_tf.train(tmp_path, edges=edges, content=halves, text=texts, dim=16, steps=30)
    new = model.embed(content=halves[:8], text={vertex: texts[vertex] for vertex in map(str, range(8))})
    assert ((new.embedding @ model.embed().embedding.T).argmax(1) % 4 == group[:8]).all()
    with pytest.raises(cplsh_tf.InputError, match="`content` and `text`"):
        model.embed(content=halves)

    import tensorflow as tf

    loaded = tf.saved_model.load(str(tmp_path / "export/1"))
    served = loaded.signatures["embed_text"](content=tf.constant(halves[:1]), text=tf.constant(["red mug"]))
    np.testing.assert_allclose(served["embedding"], new.embedding[:1], atol=1e-5)


def test_word2vec_on_titles(tmp_path, shop):
    events, titles = shop
    model = fit(tmp_path, events=events, text=titles, featurizer="word2vec", content_dim=48, steps=100)
    new = {f"{aisle}-{thing}": f"Deluxe orange {thing}" for aisle, goods in AISLES.items() for thing in goods}
    nearest = model.similar(text=new, top_k=1)
    assert np.mean([name.split("-")[0] == found.items[0].split("-")[0] for name, found in nearest.items()]) > 0.8


def test_odd_titles_and_an_empty_batch(shop_model):
    vectors = shop_model.embed(text={"empty": "", "unknown": "zzz qqq", "marks": "!!!", "typo": "hamock"})
    assert_sound(vectors, 4, 32)
    assert_sound(shop_model.embed(text={}), 0, 32)
    assert "hammock" in shop_model.titles(shop_model.similar(text={"typo": "hamock"})["typo"].items)[0]


def test_a_row_alone_and_in_a_batch(graph_model, graph):
    batch = graph_model.embed(content=graph[1])
    np.testing.assert_allclose(graph_model.embed(content=graph[1][7:8]).source, batch.source[7:8], atol=1e-6)


def test_content_of_the_wrong_width_names_both_widths(graph_model):
    with pytest.raises(cplsh_tf.InputError, match=r"has 5 columns, .* trained on 12"):
        graph_model.embed(content=np.ones((1, 5)))


def own_walks():
    rng = np.random.default_rng(0)
    return [(rng.integers(20, size=rng.integers(1, 60)) * 3 + walk % 3).tolist() for walk in range(900)]


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "deepwalk"},
        {"method": "line1"},
        {"content": np.random.default_rng(0).random((60, 8))},
        {"method": "deepwalk", "max_vertices": 100, "batch_walks": 16},
        {"method": "deepwalk", "max_vertices": 100, "batch_walks": 16, "preset": "paper"},
    ],
)
def test_the_users_own_walks_and_streams(tmp_path, settings):
    model = fit(tmp_path, walks=iter(own_walks()), **settings)
    assert purity(by_number(model.embed()), np.arange(60) % 3) > 0.95
    assert model.settings.decay == ("max_vertices" not in settings)


def test_the_budget_covers_all_of_the_users_walks():
    for has_content in (True, False):
        settings = resolve({}, Census(1000, 5000, has_content=has_content, sequences=10**7))
        assert settings.steps * settings.batch_walks >= 10**7


def test_deepwalks_rate_falls_with_the_budget_unless_it_is_given():
    def rate(edges=200_000, **given):
        return resolve({"method": "deepwalk"} | given, Census(10_000, edges)).learning_rate

    assert rate() == pytest.approx(2 * rate(edges=50_000))
    assert rate(walks_per_vertex=20) == pytest.approx(2 * rate(walks_per_vertex=80), rel=0.01)
    assert (rate(learning_rate=0.3), rate(preset="paper")) == (0.3, 0.025)
    assert (rate(walks_per_vertex=1), rate(walks_per_vertex=1, one_table=False)) == pytest.approx((0.0225, 0.05))


def test_the_fewer_the_walks_the_longer_their_pieces():
    def length(**given):
        return resolve({"method": "deepwalk"} | given, Census(10_000, 320_000)).piece_length

    assert [length(walks_per_vertex=walks) for walks in (400, 40, 5)] == [11, 20, 0]
    assert (length(window=30), length(piece_length=12), length(preset="paper"), length(method="app")) == (31, 12, 0, 0)
    with pytest.raises(cplsh_tf.InputError, match="piece_length"):
        length(piece_length=10)


def test_only_deepwalks_default_has_one_table():
    def tables(**given):
        return set(cplsh_tf.prepare(edges=[(0, 1)], method="deepwalk", **given).model.tables())

    assert tables() == {"source.own"}
    assert tables(one_table=False) == {"source.own", "target.own"}
    assert tables(objective="hierarchical_softmax") == {"source.own", "tree"}
    with pytest.raises(cplsh_tf.InputError, match="one_table"):
        tables(one_table=True, preset="paper")


def test_deepwalks_centred_vector_scores_links(tmp_path, graph):
    edges, _, group = graph
    vectors = fit(tmp_path, edges=edges, method="deepwalk", walks_per_vertex=8).embed(range(240))
    scores = vectors.source @ vectors.target.T
    assert np.mean((scores > 0) == (group[:, None] == group)) > 0.85  # Uncentred, every score is positive.


def test_a_stream_may_end_in_a_block_that_is_nearly_empty(tmp_path):
    walks = np.random.default_rng(0).integers(1000, size=(2 * 256 + 2, 40)).tolist()
    history = fit(tmp_path, walks=iter(walks), method="deepwalk", max_vertices=1000).stored.manifest.history
    assert len(history) == 3 and history[-1][1] < 2 * history[0][1]


def test_a_stream_past_its_bound_is_refused(tmp_path):
    with pytest.raises(cplsh_tf.InputError, match="max_vertices=50"):
        fit(tmp_path, walks=own_walks(), method="deepwalk", max_vertices=50)
    assert not (tmp_path / "versions").exists()


@pytest.mark.parametrize("settings", [{"preset": "paper"}, {}, {"method": "deepwalk"}])
def test_a_rate_that_diverges_exports_nothing(tmp_path, graph, settings):
    with pytest.raises(cplsh_tf.DivergedError, match="learning_rate"):
        cplsh_tf.train(tmp_path, edges=graph[0], content=graph[1], learning_rate=1e6, steps=20, dim=8, **settings)
    assert not list(tmp_path.glob("*/1"))


def test_a_folder_with_a_model_or_other_files(tmp_path, graph):
    (tmp_path / "export/7").mkdir(parents=True)
    (tmp_path / "notes.txt").write_text("mine")
    run = {"edges": graph[0], "method": "line1", "steps": 3, "dim": 4}
    first = cplsh_tf.train(tmp_path, **run)
    assert cplsh_tf.train(tmp_path, **run).stored.path == first.stored.path
    with pytest.raises(cplsh_tf.ModelFolderError, match="overwrite"):
        cplsh_tf.train(tmp_path, seed=1, **run)
    assert cplsh_tf.train(tmp_path, seed=1, overwrite=True, **run).space != first.space
    assert sorted(path.name for path in (tmp_path / "export").iterdir()) == ["7", "8", "9"]
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert len(first.embed().ids) == 240


def test_a_large_graphs_parameters_are_a_small_share_of_a_row_a_vertex():
    for vertices in (10**6, 8 * 10**7):
        settings = resolve({}, Census(vertices, 10 * vertices, has_content=True))
        assert (settings.hash_tables << settings.hash_bits) + settings.own_rows + settings.content_dim < 0.04 * vertices


def test_tensorboard_gets_the_loss_and_the_vectors(shop_model):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    folder = shop_model.folder.path / "tensorboard/1"
    steps = [event.step for event in EventAccumulator(str(folder), {"tensors": 0}).Reload().Tensors("loss")]
    assert steps == [step for step, _ in shop_model.stored.manifest.history]
    assert len(np.loadtxt(folder / "vectors.tsv")) == len((folder / "labels.tsv").read_text().splitlines()) == 720
