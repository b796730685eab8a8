import dataclasses
import importlib

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import cplsh_tf
from cplsh_tf.inputs import assemble, event_edges, read_edges, read_events
from tests.checks import assert_follows_weights

sql = pytest.importorskip("pyspark.sql")
job = importlib.import_module("pipelines.cluster.spark_walks")

LOCAL = {
    "spark.master": "local[2]",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
}


@pytest.fixture(scope="module")
def spark():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with sql.SparkSession.builder.config(map=LOCAL).getOrCreate() as session:
            yield session


def test_walks_follow_the_weights_whatever_the_partitions_and_train_a_model(spark, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    hub = [(0, other, 1 + other % 7) for other in range(1, 30)] + [(other, 0, 4) for other in range(1, 25)]
    rest = [(*rng.integers(1, 25, 2), rng.integers(5)) for _ in range(60)]  # Repeats, loops and zeros too.
    table = pd.DataFrame(hub + rest, columns=["from", "target", "weight"])
    table.to_parquet(tmp_path / "edges.parquet")
    monkeypatch.setattr(job, "_GROUP", 8)  # So that the hub is split.
    monkeypatch.setattr(job, "_STEPS_A_PLAN", 2)
    flags = [f"--edges={tmp_path}/edges.parquet", "--columns=source=from", "--directed", "--walks_per_vertex=400"]

    def walks(name):
        assert job.main([*flags, "--walk_length=4", "--shards=3", f"--output={tmp_path / name}"]) == 0
        return pq.read_table(tmp_path / name)["walk"].to_pylist()

    found = walks("first")
    graph = assemble(read_edges(table.rename(columns={"from": "source"})), None, None, True)
    number = {name: at for at, name in enumerate(graph.ids.to_pylist())}
    padded = np.array([[number[name] for name in walk] + [-1] * (4 - len(walk)) for walk in found])
    assert_follows_weights(padded, graph.adjacency)
    assert (padded < 0).any()
    assert (np.bincount(padded[:, 0], minlength=30) == 400 * (graph.adjacency.getnnz(1) > 0)).all()
    assert len(set(padded[:200, 0])) > 20
    spark.conf.set("spark.sql.shuffle.partitions", "1")
    assert walks("again") == found
    assert len(cplsh_tf.prepare(walks=tmp_path / "first", directed=True, dim=8).corpus.graph.ids) == 30


def test_events_give_the_graph_that_they_give_in_memory(spark, tmp_path):
    rng = np.random.default_rng(0)
    ranges = {"session": 12, "item": 15, "time": 40, "weight": 4}  # Few times, so that many are equal.
    log = pd.DataFrame({name: rng.integers(high, size=300) for name, high in ranges.items()})
    log["time"] = 1_700_000_000 + 600 * log["time"]
    log.to_csv(tmp_path / "log.csv", index=False)
    options = job.WalkOptions(events=f"{tmp_path}/log.csv", format="csv", idle_minutes=25, half_life_days=0.1)
    found = job.simple_graph(job.event_edges(job.read_table(spark, options), options), False).collect()
    graph = assemble(event_edges(read_events(tmp_path / "log.csv"), 3, 1500, 8640), None, None, False)
    ids, weights = graph.ids.to_pylist(), graph.adjacency.todok()
    expected = {(ids[tail], ids[head]): weight for (tail, head), weight in weights.items()}
    assert {(source, target): weight for source, target, weight in found} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target,weight\na,b,-1\n", "the weight is unusable"),
        ("source,to\na,b\n", "no column 'target'"),
        (None, "does not exist"),
    ],
)
def test_a_bad_table_gets_one_message(spark, tmp_path, text, message):
    if text:
        (tmp_path / "edges.csv").write_text(text)
    options = job.WalkOptions(edges=f"{tmp_path}/edges.csv", output=f"{tmp_path}/walks")
    with pytest.raises(cplsh_tf.InputError, match=message):
        job.write_walks(spark, dataclasses.replace(options, format="csv"))
