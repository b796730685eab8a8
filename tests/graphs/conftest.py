import numpy as np
import pytest

from tests.checks import communities


@pytest.fixture(scope="session")
def clubs():
    """Enough edges for a slice, in groups of twenty: the edges to train on, those kept back, content and groups."""
    edges, content, group = communities(600, 30, 24, noise=0.7)
    edges = np.random.default_rng(0).permutation(np.unique(np.sort(edges[edges[:, 0] != edges[:, 1]]), axis=0))
    return edges[200:], edges[:200], content, group


@pytest.fixture(scope="session")
def clubs_model(trained_once, clubs):
    """Tests must leave it as it is."""
    return trained_once("clubs", edges=clubs[0], content=clubs[2], dim=32, steps=40, export=False, tensorboard=False)
