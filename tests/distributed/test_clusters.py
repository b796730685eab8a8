"""Real processes, over loopback and on logical devices."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import cplsh_tf
from benchmarks.shards import generate_shards
from cplsh_tf.sampling.draws import Share
from tests.checks import by_number, communities, purity
from tests.distributed.tasks import Task, assert_sparse, cluster, keras_fit, train, train_with_own_signs, update

SETTINGS = {"dim": 16, "batch_walks": 8, "negative_pool": 8, "hash_tables": 4, "held_out_edges": 0}
QUIET = {"export": False, "tensorboard": False}


@pytest.fixture
def files(tmp_path):
    edges, content, _ = communities(size=236)
    np.savetxt(tmp_path / "edges.tsv", edges, "%d", "\t")
    np.save(tmp_path / "content.npy", content)
    return {"edges": tmp_path / "edges.tsv", "content": tmp_path / "content.npy"}


def as_flags(**values):
    return [f"--{name}={value}" for name, value in values.items()]


def saved(path):
    with np.load(path) as weights:
        return dict(weights)


def wait_for_progress(chief, folder):
    """Until the checkpoint is past where it is now."""
    path = folder / ".cplsh-work/checkpoint.npz"

    def steps():
        return saved(path)["steps"] if path.exists() else 0

    before = steps()
    chief.wait_for(lambda: steps() > before)
    return steps()


def assert_trained_on(model_dir, job, pairs):
    """The stored weights are those of one device that takes each pair of blocks as one step."""
    step = tf.function(job.model.step, autograph=False)
    for first, second in pairs.take(job.settings.steps // 2):
        step({name: tf.concat([first[name], second[name]], 0) for name in first})
        job.model.steps_done.assign_add(1)
    found = cplsh_tf.Model(model_dir).stored.weights()
    for name in ("source.own", "source.buckets", "source.linear"):
        np.testing.assert_allclose(found[name], job.model.named_weights()[name].numpy(), atol=2e-3)


def test_mirrored_replicas_share_the_budget_and_sum_sparse_updates(tmp_path, files):
    flags = as_flags(model_dir=tmp_path / "model", strategy="mirrored", steps=40, export=False, **files, **SETTINGS)
    process = Task(tmp_path / "train.log", train, flags, cpus=2)
    job = cplsh_tf.prepare(steps=40, **files, **SETTINGS)
    assert "at step 40" in process.output()
    assert_sparse(process.traced())
    assert_trained_on(tmp_path / "model", job, tf.data.Dataset.zip(*(job.dataset().shard(2, at) for at in (0, 1))))


def test_keras_fit_keeps_mirrored_replicas_equal(tmp_path, files):
    process = Task(tmp_path / "fit.log", keras_fit, files | {"dim": 16}, cpus=2)
    process.output()
    assert_sparse(process.traced())


def test_workers_draw_their_own_walks_stop_when_either_is_killed_and_resume_exactly(tmp_path, files):
    folder, given = tmp_path / "model", files | SETTINGS | {"steps": 240}
    flags = as_flags(model_dir=folder, strategy="multi_worker", checkpoint_seconds=0, **given)
    for killed, other in (("worker1", "worker0"), ("worker0", "worker1")):  # Worker 0 is the chief.
        with cluster(tmp_path, {"worker": 2}, flags) as tasks:
            wait_for_progress(tasks["worker0"], folder)
            tasks[killed].kill()
            assert "resumes from the last checkpoint" in tasks[other].output(status=1)
        assert not (folder / "versions").exists()

    with cluster(tmp_path, {"worker": 2}, flags, worker1=[f"--model_dir={tmp_path / 'other'}"]) as tasks:
        job = cplsh_tf.prepare(**given)
        for task in tasks.values():
            assert "Resuming from step" in task.output()
            assert_sparse(task.traced())
    assert [path.name for path in (folder / "export").iterdir()] == ["1"]
    assert not (tmp_path / "other").exists()
    blocks = job.blocks()
    shares = [blocks.dataset(0, Share(worker, 2)) for worker in (0, 1)]
    assert not np.array_equal(*(next(iter(share))["vertices"] for share in shares))
    assert_trained_on(folder, job, tf.data.Dataset.zip(*shares))


def test_workers_with_different_settings_are_refused(tmp_path, files):
    flags = as_flags(model_dir=tmp_path / "model", strategy="multi_worker", **files)
    with cluster(tmp_path, {"chief": 1, "worker": 1}, flags, worker0=["--seed=1"]) as tasks:
        assert "different inputs or settings" in "".join(task.output(status=1) for task in tasks.values())


def test_parameter_servers_split_tables_and_walks_and_outlive_a_killed_worker(tmp_path):
    # Even rows stay among the first 101 vertices and odd rows among the next 101, so each worker has its own.
    walks = np.arange(808)[:, None] % 2 * 101 + (np.arange(808)[:, None] // 2 + np.arange(4)) % 101
    np.savetxt(tmp_path / "walks.txt", walks, "%d")
    folder, given = tmp_path / "model", {"method": "app", "walk_length": 4, "dim": 8, "batch_walks": 8, "steps": 600}
    flags = as_flags(model_dir=folder, strategy="parameter_server", checkpoint_seconds=0, **given)
    checkpoint, unread = folder / ".cplsh-work/checkpoint.npz", [f"--walks={tmp_path / 'missing'}"]
    flags.append(f"--walks={tmp_path / 'walks.txt'}")
    with cluster(tmp_path, {"chief": 1, "ps": 2, "worker": 2}, flags, ps0=unread, worker0=unread) as tasks:
        chief = tasks["chief0"]
        chief.wait_for(lambda: checkpoint.exists() and (saved(checkpoint)["source.own.squares"] > 0).sum() > 150)
        tasks["worker1"].kill()
        chief.wait_for(lambda: "Lost /job:worker/replica:0/task:1" in chief.log.read_text())
        lost_at = saved(checkpoint)["steps"]
        chief.wait_for(lambda: saved(checkpoint)["steps"] > lost_at)
        before = saved(checkpoint)["source.own.squares"]
        assert "at step 600" in chief.output()
    assert_sparse(chief.traced())
    assert chief.traced()["shards"] == {f"/job:ps/replica:0/task:{at}/device:CPU:0": 101 for at in (0, 1)}
    assert [path.name for path in (folder / "export").iterdir()] == ["1"]
    moved = cplsh_tf.Model(folder).stored.weights()["source.own.squares"] > before
    assert (moved == (np.array(cplsh_tf.Model(folder).stored.ids.to_pylist(), int) < 101)).all()


def test_a_run_on_parameter_servers_resumes_after_a_killed_server_and_a_killed_chief(tmp_path, files, graph):
    folder = tmp_path / "model"
    flags = as_flags(model_dir=folder, strategy="parameter_server", checkpoint_seconds=0, steps=300, **files)
    with cluster(tmp_path, {"chief": 1, "ps": 1, "worker": 1}, flags + as_flags(**SETTINGS, **QUIET)) as tasks:
        wait_for_progress(tasks["chief0"], folder)
        tasks["ps0"].kill()
        assert "resumes from the last checkpoint" in tasks["chief0"].output(status=1)
        tasks.start("ps")
        reached = wait_for_progress(tasks.start("chief"), folder)
        tasks["chief0"].kill()
        assert not (folder / "versions").exists()
        text = tasks.start("chief").output()
    assert int(re.search(r"Resuming from step (\d+)", text)[1]) >= reached
    assert "at step 300" in text and "trained on 1 worker and 1 parameter server" in text
    assert purity(cplsh_tf.Model(folder).embed().embedding, graph[2][:236]) > 0.9


def test_workers_whose_eigenvectors_differ_in_sign_share_one_hash_function(tmp_path, files):
    given = files | SETTINGS | QUIET | {"steps": 10, "content_dim": 8, "held_out_edges": 100}
    flags = as_flags(model_dir=tmp_path / "model", strategy="multi_worker", **given)
    with cluster(tmp_path, {"worker": 2}, flags, train_with_own_signs) as tasks:
        assert "trained on 2 CPU devices in 2 tasks" in "".join(task.output() for task in tasks.values())
    for worker in (0, 1):
        found = np.load(tmp_path / f"buckets{worker}.npy")
        np.testing.assert_array_equal(found, cplsh_tf.Model(tmp_path / "model").stored.array("buckets"))


on_either_cluster = pytest.mark.parametrize(
    ("strategy", "sizes"),
    [("multi_worker", {"chief": 1, "worker": 1}), ("parameter_server", {"chief": 1, "ps": 2, "worker": 1})],
)


@on_either_cluster
def test_a_graph_is_updated_in_a_cluster(tmp_path, graph, graph_model, strategy, sizes):
    folder, group = shutil.copytree(graph_model.folder.path, tmp_path / "model"), graph[2]
    np.savetxt(tmp_path / "new.tsv", [(240, friend) for friend in np.flatnonzero(group == 2)[:10]], "%d")
    flags = as_flags(model_dir=folder, strategy=strategy, edges="new.tsv", steps=10, **QUIET)
    with cluster(tmp_path, sizes, flags, update) as tasks:
        tasks["chief0"].output()
    model = cplsh_tf.Model(folder)
    assert (model.version, model.space, model.stored.manifest.history[-1][0]) == (2, graph_model.space, 10)
    assert 0 < model.stored.manifest.drift < 0.05
    assert model.stored.weights()["source.own"][model.stored.array("own")[240]].any()
    assert purity(by_number(model.embed()), np.r_[group, 2], among=[240]) == 1


@on_either_cluster
def test_the_learned_ranker_trains_and_is_updated_in_a_cluster(tmp_path, shop, strategy, sizes):
    (events, titles), folder = shop, tmp_path / "model"
    log = pd.DataFrame(events, columns=["session", "item", "time"])
    log[:-800].to_csv(tmp_path / "old.csv", index=False)
    log[-800:].to_csv(tmp_path / "new.csv", index=False)
    pd.DataFrame(titles.items(), columns=["id", "title"]).to_csv(tmp_path / "titles.csv", index=False)
    flags = as_flags(model_dir=folder, strategy=strategy, **QUIET)
    for verb, more in ((train, as_flags(events="old.csv", text="titles.csv", dim=16)), (update, ["--events=new.csv"])):
        with cluster(tmp_path, sizes, flags + more, verb) as tasks:
            tasks["chief0"].output()
    first, second = (cplsh_tf.Model(folder, version=number) for number in (1, 2))
    assert second.settings.ranker == "learned" and second.space == first.space
    assert second.stored.event_count == len(log) and second.stored.manifest.drift > 0
    scores = first.stored.manifest.held_out["scores"]
    assert scores["model"] > 1.5 * scores["best sellers"]


def test_each_worker_opens_only_its_own_shards(tmp_path):
    generate_shards(tmp_path / "0", 1000, dim=16, batch_walks=8, steps=32)
    shutil.copytree(tmp_path / "0", tmp_path / "1")
    for worker in (0, 1):
        for path in sorted((tmp_path / str(worker)).glob("blocks-*"))[1 - worker :: 2]:
            path.unlink()
    flags = as_flags(model_dir=tmp_path / "model", strategy="multi_worker", steps=80, **QUIET)
    with cluster(tmp_path, {"worker": 2}, flags, worker0=["--shards=0"], worker1=["--shards=1"]) as tasks:
        assert all("at step 80" in task.output() for task in tasks.values())
