"""The weights that training starts from."""

import numpy as np
import scipy.sparse as sp

from cplsh_tf.config.specs import VectorSpec
from cplsh_tf.data.neighbours import neighbour_means
from cplsh_tf.model.encoder import Encoder
from cplsh_tf.model.skipgram import SkipGram

_SAMPLE = 50_000
_EMPHASIS = 0.25  # A direction's weight is its shared variance to this power.
_START_LENGTH = 2.0
_START_BIAS = -3.0
_ONE_TABLE_START = 0.5  # Larger rows leave more noise in the result; much smaller ones lose its finer directions.


def random_start(model: SkipGram) -> None:
    """Uniform rows. Beside content, own rows and the linear map start at zero."""
    rng = np.random.default_rng([model.spec.seed, 1])
    for tower in model.towers().values():
        for name, table in tower.tables().items():
            if name == ("buckets" if tower.buckets else "linear" if tower.linear else "own"):
                table.table.assign(uniform_rows(rng, table.rows, model.spec))
    if model.bias:
        model.bias.table.assign([[_START_BIAS]])


def uniform_rows(rng: np.random.Generator, rows: int, spec: VectorSpec) -> np.ndarray:
    values = rng.random((rows, spec.trained_dim), np.float32)
    values -= 0.5
    values *= spec.trained_dim**-0.5 * (_ONE_TABLE_START if spec.one_table else 1)
    return values


def shared_directions(features: np.ndarray, undirected: sp.csr_matrix, seed: int) -> np.ndarray:
    """`[width, width]`: the axes of the features, ordered and weighted by how much neighbours agree along them.

    Plain PCA would put loud noise first. Averaging over neighbours cancels noise and keeps what the graph cares for.
    """
    vertices = _sample(len(features), _SAMPLE, seed)
    degree = np.diff(undirected.indptr)[vertices]
    return directions_of(features[vertices], neighbour_means(undirected, features, vertices), degree)


def directions_of(own: np.ndarray, neighbours: np.ndarray, degree: np.ndarray) -> np.ndarray:
    """`shared_directions` from a sample's features, the means of its neighbours', and its degrees."""
    count = degree[:, None].astype(np.float32)
    around = (own + count * neighbours) / (1 + count)
    variances, axes = np.linalg.eigh((around.T @ around).astype(np.float64))
    weights = (np.maximum(variances, 0) / max(variances[-1], 1e-30)) ** _EMPHASIS
    return (axes * weights)[:, ::-1].astype(np.float32)


def leading(directions: np.ndarray, count: int) -> np.ndarray:
    """The first `count` directions, padded with zeros if there are fewer."""
    return np.pad(directions[:, :count], [(0, 0), (0, max(0, count - directions.shape[1]))])


def rarities(lists: np.ndarray, terms: int) -> np.ndarray:
    """Each term's inverse document frequency, with a mean of 1, from lists that are padded with −1."""
    rarity = 1 + np.log((1 + len(lists)) / (1 + np.bincount(lists[lists >= 0], minlength=terms)))
    return (rarity / rarity.mean()).astype(np.float32)


def content_start(encoder: Encoder, directions: np.ndarray, features: np.ndarray, buckets: np.ndarray | None) -> None:
    """Starts the linear map at the shared directions, and each bucket at its members' mean along them.

    A bucket without members stays near zero, and so leaves a new vertex that lands in it to the other terms.
    """
    spec = encoder.spec
    vertices = _sample(len(features), max(_SAMPLE, 32 << spec.hash_bits), spec.seed)
    linear = leading(directions, spec.trained_dim)
    projected = features[vertices].astype(np.float32) @ linear
    starts, vectors = {"linear": linear}, projected * spec.linear_map
    if buckets is not None:
        tables = spec.hash_tables
        members = sp.csr_matrix(
            (
                np.ones(len(vertices) * tables, np.float32),
                buckets[vertices].ravel(),
                np.arange(len(vertices) + 1) * tables,
            ),
            (len(vertices), spec.buckets),
        )
        starts["buckets"] = members.T @ projected / (members.getnnz(0)[:, None] + np.float32(0.5))
        vectors = vectors + members @ starts["buckets"] / tables
    scale = _START_LENGTH / max(np.linalg.norm(vectors, axis=1).mean(), 1e-3)
    for tower in encoder.skipgram.towers().values():
        for name, table in tower.tables().items():
            if name in starts:
                table.table.assign(table.table.numpy() + (scale * starts[name]).astype(np.float32))


def _sample(size: int, count: int, seed: int) -> np.ndarray:
    return np.sort(np.random.default_rng(seed).choice(size, min(size, count), replace=False))
