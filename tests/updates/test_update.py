import json
import shutil

import numpy as np
import pandas as pd
import pytest

import cplsh_tf
from cplsh_tf.api.opened import OpenedVersion
from cplsh_tf.data.corpus import corpus_of, no_edges
from cplsh_tf.data.ledger import Ledger
from cplsh_tf.inputs import assemble
from tests.checks import by_number, purity
from tests.updates.logs import DAY, QUIET, START, quick_update, visits


@pytest.fixture
def folder(tmp_path, shop_model):
    return shutil.copytree(shop_model.folder.path, tmp_path / "model")


def news(shop, days=2):
    end = max(time for *_, time in shop[0]) + days * 86_400
    return [
        (f"n{visit}", item, end) for visit in range(40) for item in ("kettle", f"coffee-{visit}", f"coffee-{visit + 1}")
    ]


def test_an_update_hashes_the_changed_the_new_and_the_borrowing(tmp_path, graph, graph_model):
    folder = shutil.copytree(graph_model.folder.path, tmp_path / "model")
    content = {"0": -graph[1][0], "described": graph[1][1]}
    updated = quick_update(folder, edges=[("described", 1), ("bare", 2)], content=content)
    buckets, features = updated.stored.array("buckets"), updated.stored.array("features").astype(np.float32)
    assert len(buckets) == len(graph_model.ids) + 2
    assert (buckets[:-2] != graph_model.stored.array("buckets")).any(1).sum() == 1
    np.testing.assert_array_equal(buckets, updated.stored.encoder.hash.call(features))


def test_an_update_learns_new_items_retires_old_ones_and_keeps_the_space(folder, shop, shop_model):
    import tensorflow as tf

    gone = shop_model.similar(["camping-0"], 1)["camping-0"].items[0]
    arguments = {"events": news(shop), "text": {"kettle": "Gooseneck kettle"}, "retire": [gone, "never-sold"]}
    model = cplsh_tf.update(folder, **arguments)

    assert model.space == shop_model.space
    assert model.stored.manifest.history[-1][0] * 3 <= shop_model.settings.steps
    drift = 1 - (model.embed(shop_model.ids).embedding * shop_model.embed().embedding).sum(1).mean()
    assert 0 < drift < 0.1
    assert model.stored.manifest.drift == pytest.approx(drift, abs=1e-5)
    assert all(item.startswith("coffee") for item in model.similar(["kettle"], 3)["kettle"].items)
    assert model.titles(["kettle", "camping-0"]) == ["Gooseneck kettle", shop[1]["camping-0"]]
    assert any("never-sold" in note for note in model.stored.manifest.notes)

    queries = [{"footprint": ["camping-0"]}, {"footprint": ["camping-0"], "candidates": [gone, "office-1"]}]
    everything, shelf = model.recommend(queries, 1000, text={gone: "tent"})
    assert (gone in everything.items, len(everything.items), shelf.items) == (False, 719, ["office-1"])
    loaded = tf.saved_model.load(str(folder / "export/2"))
    asked = {"footprint": [["camping-0"]] * 2, "candidates": [[""], [gone]], "k": [5, 5]}
    served = loaded.signatures["rank"](**{name: tf.constant(value) for name, value in asked.items()})["items"].numpy()
    assert [[item.decode() for item in row] for row in served] == [everything.items[:5], [""] * 5]

    files = {path: path.stat().st_mtime_ns for path in folder.glob("[ev]*/**/*")}
    cplsh_tf.update(folder, **arguments)
    assert {path: path.stat().st_mtime_ns for path in folder.glob("[ev]*/**/*")} == files
    stamps = [json.loads((folder / f"export/{n}/assets.extra/cplsh.json").read_text()) for n in (1, 2)]
    assert {stamp["space"] for stamp in stamps} == {model.space}


def test_old_edges_fade_by_the_half_life(tmp_path, shop):
    first = cplsh_tf.train(tmp_path, events=shop[0], half_life_days=3, dim=8, steps=1, ranker="mean", export=False)
    model = cplsh_tf.update(tmp_path, events=news(shop, 3), steps=0, export=False)
    others = [row for row, item in enumerate(first.ids.to_pylist()) if not item.startswith("coffee")]
    before, after = (one.stored.adjacency()[others][:, others].toarray() for one in (first, model))
    np.testing.assert_allclose(after, before / 2, rtol=1e-3)


def test_a_graph_model_keeps_its_featurizer_and_shares_the_files_that_have_not_changed(month, trained_month):
    model = cplsh_tf.update(month, events=visits([30], 5), **QUIET)
    for name in ("hyperplanes", "text.projection", "text.centre", "origin"):
        np.testing.assert_array_equal(model.stored.weights()[name], trained_month.stored.weights()[name])
    shared = {file.name for file in model.stored.path.iterdir() if file.stat().st_nlink == 2}
    assert {"vertices.arrow", "features.npy", "buckets.npy"} <= shared
    assert "embedding.npy" not in shared


def test_no_event_counts_twice(month):
    def counted(events, **arguments):
        stored = quick_update(month, events=events, **arguments).stored
        assert stored.manifest.events == stored.array("demand_total").sum()
        return stored.path.name, stored.manifest.events

    assert counted(visits(range(30))) == ("1", 2400)
    assert counted(visits(range(25, 31))[:-1]) == ("2", 2479)
    assert counted(visits([29, 30]) + visits([3], name="late")) == ("3", 2560)
    assert counted(visits([30]), retire=["i1"]) == ("4", 2560)


def test_the_notes_say_what_was_added_and_left_out(month):
    rows = [*visits([29, 30]), ("odd", "i1", START + 999 * DAY)]
    notes = "\n".join(quick_update(month, events=rows).stored.manifest.notes)
    for part in ("80 events added", "80 rows that the model has", "1 row dated more", "from 2023-11-14 to 2023-12-14"):
        assert part in notes


def test_files_with_only_a_header_are_a_quiet_day(month, tmp_path):
    (events := tmp_path / "events.csv").write_text("session,item,time\n")
    (text := tmp_path / "text.csv").write_text("id,title\n")
    assert quick_update(month, events=events, text=text).stored.path.name == "1"
    assert quick_update(month, events=visits([30]), text=text).stored.manifest.events == 2480
    assert quick_update(month, events=events, text={"new": "aisle1 whisk"}).titles(["new"]) == ["aisle1 whisk"]


def test_a_title_can_change_and_change_back(month):
    for title in ("Red whisk", "Blue saddle", "Red whisk"):
        assert quick_update(month, text={"i3": title}).titles(["i3"]) == [title]


def test_attributes_are_merged_by_id_and_cell(month):
    def attributes(*rows, **arguments):
        model = quick_update(month, attributes=pd.DataFrame(rows), **arguments)
        table = dict(zip(model.ids.to_pylist(), model.stored.attributes.to_pylist(), strict=True))
        return [table.get(item) for item in ("i1", "i2", "new")]

    attributes({"id": "i1", "size": "XL", "price": 5}, {"id": "i2", "size": "S", "price": 7})
    assert attributes({"id": "i2", "size": 10, "sale": True}, {"id": "new", "size": 12}, text={"new": "whisk"}) == [
        {"size": "XL", "price": 5, "sale": None},
        {"size": "10", "price": 7, "sale": True},
        {"size": "12", "price": None, "sale": None},
    ]
    with pytest.raises(cplsh_tf.InputError, match=r"'price'.*5.*'cheap'"):
        attributes({"id": "i1", "price": "cheap"})


def test_a_new_item_has_its_chance_from_the_day_that_it_is_listed(month):
    quick_update(month, events=visits([30]), text={"new": "aisle1 whisk"})
    stored = quick_update(month, events=visits(range(31, 62))).stored
    listed = corpus_of(Ledger.of(stored), assemble(no_edges(stored.ids), None, None, False), stored.settings).listed
    assert listed.tolist() == [1] * 120 + [0.5]


def test_a_shorter_horizon_lasts_and_a_relaxed_check_does_not(month):
    stored = quick_update(month, events=visits([30]), keep_days=5, max_left_out=1).stored
    assert (stored.settings.keep_days, stored.settings.max_left_out) == (5, 0.25)
    assert (stored.time_range[0][:10], stored.histories.of("s20x0")) == ("2023-12-09", None)


def test_fade_sets_the_share_that_old_edges_keep(month, trained_month):
    model = quick_update(
        month, events=[(visit, item, START + 35 * DAY) for visit in range(30) for item in "ab"], fade=0.3
    )
    before, after = trained_month.stored.adjacency(), model.stored.adjacency()[:120, :120]
    assert after.sum() == pytest.approx(0.3 * before.sum(), rel=0.1)


def test_a_failed_export_leaves_the_last_good_model(folder, shop, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(OpenedVersion, "write_export", full_disk)
    with pytest.raises(OSError, match="No space"):
        cplsh_tf.update(folder, events=news(shop), steps=0, force=True)
    assert [path.name for path in folder.glob("[ev]*/*")] == ["1", "1"]


def test_a_matrix_without_ids_does_not_overwrite_the_first_vertices(tmp_path, graph, graph_model):
    folder = shutil.copytree(graph_model.folder.path, tmp_path / "model")
    with pytest.raises(cplsh_tf.InputError, match="table with an id column"):
        cplsh_tf.update(folder, content=graph[1][:5])
    assert len(quick_update(folder, content=np.r_[graph[1], graph[1][:5]]).ids) == 245


def test_an_update_checks_the_contents_width(tmp_path, graph_model):
    with pytest.raises(cplsh_tf.InputError, match=r"has 2 columns, .* trained on 12"):
        cplsh_tf.update(shutil.copytree(graph_model.folder.path, tmp_path / "model"), content={"new": [1.0, 2.0]})


def test_a_model_without_content_grows(tmp_path, graph):
    edges, _, group = graph
    old = edges.max(1) < 220
    cplsh_tf.train(tmp_path, edges=edges[old], method="app", dim=16, export=False)
    grown = cplsh_tf.update(tmp_path, edges=edges[~old], export=False)
    assert purity(by_number(grown.embed()), group, among=slice(220, None)) > 0.9
    assert (
        quick_update(tmp_path, edges=edges[~old][::-1], retire=[0]).stored.adjacency().sum()
        == grown.stored.adjacency().sum()
    )
