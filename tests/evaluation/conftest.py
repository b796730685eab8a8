import dataclasses
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import cplsh_tf

SIZE = 240


@dataclasses.dataclass(frozen=True)
class Noise:
    """Content that gives the labels away, and edges that follow nothing. Each edge comes three times."""

    folder: Path
    edges: np.ndarray
    content: np.ndarray
    labels: np.ndarray


@pytest.fixture(scope="session")
def noise(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("data") / "cora"
    labels, edges = np.arange(SIZE) % 3, rng.integers(SIZE, size=(900, 2))
    content = np.hstack([np.eye(3)[labels].repeat(8, 1), rng.random((SIZE, 24)) < 0.1]).astype(np.float32)
    edges = np.vstack([edges, edges[:, ::-1], edges])
    folder.mkdir()
    np.savetxt(folder / "edges.tsv", edges, "%d", "\t")
    np.savetxt(folder / "labels.tsv", np.column_stack([np.arange(SIZE), labels]), "%d", "\t")
    sp.save_npz(folder / "content.npz", sp.csr_matrix(content))
    return Noise(folder, edges, content, labels)


@pytest.fixture(scope="session")
def titled_model(noise, tmp_path_factory):
    """Its ids and titles look like markup."""
    ids = np.array([f'<b id="{at}">' for at in range(SIZE)])
    words = ("red mug", "blue lamp", "green chair")
    text = {
        name: f"<script>{words[label]}</script> & co" for name, label in zip(ids.tolist(), noise.labels, strict=True)
    }
    folder = tmp_path_factory.mktemp("model")
    return cplsh_tf.train(folder, edges=ids[noise.edges].tolist(), text=text, dim=16, steps=10, export=False)
