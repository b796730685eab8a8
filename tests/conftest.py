import gc
import os
import shutil

import pyarrow as pa
import pytest
from filelock import FileLock
from hypothesis import settings

import cplsh_tf
from cplsh_tf.cli.demo_shop import generate_attributes, generate_shop
from cplsh_tf.startup import load_tensorflow
from tests.checks import communities

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Parallel workers get a thread each. With more, each would spin while it waits for the other's core."""
    if config.getoption("numprocesses", None):
        for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
            os.environ.setdefault(name, "1")


def pytest_collectstart():
    gc.set_threshold(100_000)  # As the command does, since tracing makes many objects and little garbage.
    load_tensorflow()  # As the command loads it, so that results in and out of process can be compared bit for bit.


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would search all of TensorFlow.


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory, request):
    """`cplsh_tf.train`, in the first of the parallel workers to ask for `name`. Each gets a copy of its own."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if hasattr(request.config, "workerinput") else base

    def train(name, **arguments):
        with FileLock(shared / f"{name}.lock"):
            if not (folder := shared / f"trained-{name}").exists():
                cplsh_tf.train(draft := tmp_path_factory.mktemp("draft"), **arguments)
                draft.rename(folder)
        return cplsh_tf.Model(shutil.copytree(folder, tmp_path_factory.mktemp(name), dirs_exist_ok=True))

    return train


@pytest.fixture(scope="session")
def graph():
    return communities()


@pytest.fixture(scope="session")
def graph_model(trained_once, graph):
    """Trained on vectors, and exported with its catalogue. Tests must leave it as it is."""
    edges, content, _ = graph
    return trained_once("graph", edges=edges, content=content, dim=16, export_catalogue=True)


@pytest.fixture(scope="session")
def shop():
    return generate_shop(1500)


@pytest.fixture(scope="session")
def attributes(shop):
    return pa.table(generate_attributes(shop[1]))


@pytest.fixture(scope="session")
def shop_model(trained_once, shop, attributes):
    """Trained on a log and titles, and exported with its catalogue. Tests must leave it as it is."""
    events, titles = shop
    small = {"dim": 32, "content_dim": 64, "steps": 100}
    return trained_once("shop", events=events, text=titles, attributes=attributes, export_catalogue=True, **small)


@pytest.fixture(scope="session")
def shop_graph_model(trained_once, shop):
    """The graph model of the same log and titles. Tests must leave it as it is."""
    events, titles = shop
    return trained_once("shop_graph", events=events, text=titles, ranker="mean", dim=32, content_dim=64, export=False)
