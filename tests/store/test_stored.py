import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import cplsh_tf
from tests.checks import OUTPUTS
from tests.updates.logs import current, deliver, edges_of, quick_update, visits, weights_by_pair

# Written once, when its format was current. Never regenerate it: add another for the next format.
FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"
FORMAT_1_LOG = FORMAT_1.with_name("format-1-log")  # Ten days of `visits`, the last by an update.
FORMAT_1_DEEPWALK = FORMAT_1.with_name("format-1-deepwalk")
FORMAT_2_SHOP, FORMAT_2_GRAPH = FORMAT_1.with_name("format-2-shop"), FORMAT_1.with_name("format-2-graph")
FILES = sorted(path.name for path in FORMAT_1.glob("versions/1/*"))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "model")


def test_a_model_of_format_1_opens_whole(folder):
    import tensorflow as tf

    model, expected = cplsh_tf.Model(folder), np.load(FORMAT_1 / "expected.npz")
    texts = dict(enumerate(expected["new_text"].tolist()))
    known, new = model.embed(), model.embed(content=expected["new_content"], text=texts)
    served = tf.saved_model.load(str(model.export()))(expected["new_content"], expected["new_text"])
    assert (known.ids.to_pylist(), model.space) == (expected["ids"].tolist(), expected["space"])
    for name in OUTPUTS:
        np.testing.assert_array_equal(getattr(known, name), expected[name])
        np.testing.assert_allclose(getattr(new, name), expected[f"new_{name}"], atol=1e-5)
        np.testing.assert_allclose(served[name], expected[f"new_{name}"], atol=1e-5)
    updated = cplsh_tf.update(folder, events=[("s", "0", 1_800_000_000), ("s", "new", 1_800_000_000)], export=False)
    assert (len(updated.ids), updated.space) == (len(known.ids) + 1, model.space)


def test_a_deepwalk_of_format_1_keeps_its_two_tables(tmp_path):
    folder = shutil.copytree(FORMAT_1_DEEPWALK, tmp_path / "model")
    before = cplsh_tf.Model(folder).stored.weights()
    with np.load(FORMAT_1_DEEPWALK / "expected.npz") as expected:
        np.testing.assert_array_equal(cplsh_tf.Model(folder).embed().source, expected["source"])
    after = cplsh_tf.update(folder, edges=[(0, "new")], export=False).stored.weights()
    for name in ("source.own", "target.own"):
        assert not np.array_equal(after[name][:-1], before[name])
        assert np.corrcoef(after[name][:-1].ravel(), before[name].ravel())[0, 1] > 0.9


def assert_ranks_as_it_did(model, fixture):
    expected = json.loads((fixture / "expected.json").read_text())
    found = model.recommend(expected["queries"], 5, text=expected["text"])
    assert [ranking.items for ranking in found] == expected["items"]
    for ranking, scores in zip(found, expected["scores"], strict=True):
        np.testing.assert_allclose(ranking.scores, scores, atol=1e-4)


def test_a_shop_of_format_1_ranks_as_it_did_and_goes_on_from_its_last_time(tmp_path):
    folder = shutil.copytree(FORMAT_1_LOG, tmp_path / "model")
    old = cplsh_tf.Model(folder)
    assert_ranks_as_it_did(old, FORMAT_1_LOG)
    assert (old.settings.ranker, current(folder)["events"], current(folder)["damage"]) == ("mean", 400, None)

    for day in (10, 11):
        model = quick_update(folder, events=visits(range(8, day + 1), 10), retire=["i9"])
    assert (current(folder)["events"], model.stored.array("demand_total").sum()) == (480, 480)
    assert (current(folder)["first_time"], len(model.stored.events())) == ("2023-11-14T00:00:00", 80)
    whole = edges_of(deliver(None, visits(range(12), 10))[0])
    assert weights_by_pair(model.ids, model.stored.adjacency()).keys() == whole.keys()

    old = cplsh_tf.rollback(folder, to=2)
    assert (old.settings.ranker, old.ids.filter(old.stored.retired).to_pylist()) == ("mean", ["i7", "i9"])
    assert quick_update(folder, events=visits([9, 10], 10)).stored.event_count == 440


def test_a_shop_of_format_1_that_took_a_stray_date_for_its_end_says_so(tmp_path):
    manifest = shutil.copytree(FORMAT_1_LOG, tmp_path / "model") / "versions/2/model.json"
    saved = json.loads(manifest.read_text())
    saved["model"]["clock"]["end"] = 4e10
    manifest.write_text(json.dumps(saved))
    with pytest.raises(cplsh_tf.InputError, match="stray date, 3237-07-19"):
        quick_update(tmp_path / "model", events=visits([10]))


def assert_embeds_as_it_did(model, fixture, **new):
    with np.load(fixture / "expected.npz") as expected:
        for name in OUTPUTS:
            np.testing.assert_array_equal(getattr(model.embed(), name), expected[name])
            np.testing.assert_allclose(getattr(model.embed(**new), name), expected[f"new_{name}"], atol=1e-5)


def test_a_shop_of_format_2_opens_whole_and_goes_on(tmp_path):
    """It has 25 days of `visits`, attributes, a retired item and a forgotten user."""
    folder = shutil.copytree(FORMAT_2_SHOP, tmp_path / "model")
    model = cplsh_tf.Model(folder)
    assert (model.settings.ranker, current(folder)["damage"]) == ("learned", None)
    assert_embeds_as_it_did(model, FORMAT_2_SHOP, text=["aisle2 thing9"])
    assert_ranks_as_it_did(model, FORMAT_2_SHOP)
    assert quick_update(folder, events=visits(range(26), 40)).stored.event_count == 26 * 160 - 4


def test_a_graph_of_format_2_opens_whole_and_goes_on(tmp_path):
    folder = shutil.copytree(FORMAT_2_GRAPH, tmp_path / "model")
    model, expected = cplsh_tf.Model(folder), json.loads((FORMAT_2_GRAPH / "expected.json").read_text())
    assert_embeds_as_it_did(model, FORMAT_2_GRAPH, content=np.eye(12))
    assert [ranking.items for ranking in model.links(list(expected), 5).values()] == list(expected.values())
    assert len(quick_update(folder, edges=[(0, "new")]).ids) == len(model.ids) + 1


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "versions/1/model.json").write_text(json.dumps({"format_version": 3}))
    with pytest.raises(cplsh_tf.ModelFolderError, match=r"format version 3.*upgrade"):
        cplsh_tf.Model(folder)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_a_missing_or_short_file_is_named(folder, name, damage):
    damage(folder / "versions/1" / name)
    with pytest.raises(cplsh_tf.ModelFolderError, match=f"{name} is missing or damaged"):
        cplsh_tf.Model(folder)


@pytest.mark.parametrize("name", ["weights.npz", "vertices.arrow", "embedding.npy"])
def test_a_file_of_garbage_is_named(folder, name):
    path = folder / "versions/1" / name
    path.write_bytes(b"\xa5" * path.stat().st_size)
    with pytest.raises(cplsh_tf.ModelFolderError, match=f"{name} is missing or damaged"):
        cplsh_tf.Model(folder).similar(content=np.ones((1, 4)), text={"0": "tent"})


def test_opening_a_model_never_runs_pickle(folder):
    class Trap:
        def __reduce__(self):
            return Path.touch, (folder / "sprung",)

    version = folder / "versions/1"
    np.save(version / "embedding.npy", np.array([Trap()]))
    np.savez(version / "weights.npz", origin=np.array([Trap()]))
    manifest = json.loads((version / "model.json").read_text())
    manifest["files"] = {name: (version / name).stat().st_size for name in manifest["files"]}
    (version / "model.json").write_text(json.dumps(manifest))
    for use in (cplsh_tf.Model.embed, cplsh_tf.Model.export):
        with pytest.raises(cplsh_tf.ModelFolderError, match="damaged"):
            use(cplsh_tf.Model(folder))
    assert not (folder / "sprung").exists()
