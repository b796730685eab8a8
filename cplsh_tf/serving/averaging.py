"""Averages vectors over neighbours, a few columns at a time, so that memory need not hold them whole."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.sparse as sp

from cplsh_tf.serving.row_files import Slabs

_OWN_SHARE = 0.25
_PIECE_ROWS = 1 << 12


class Averager:
    """Mixes each row with the mean of its first hops under D^-½ (A + I) D^-½, where a loop weighs a mean edge."""

    def __init__(self, adjacency: sp.csr_matrix) -> None:
        self._size = adjacency.shape[0]
        self._per_edge = np.float32(1 / adjacency.data.mean(dtype=np.float64))
        degree = 1 + adjacency @ np.full(self._size, self._per_edge)
        self._root = np.sqrt(degree)[:, None]
        cuts = [*range(0, self._size, _PIECE_ROWS), self._size]
        self._pieces = [(slice(*ends), row_view(adjacency, *ends)) for ends in itertools.pairwise(cuts)]

    def apply(self, hops: int, *stacked: Slabs) -> None:
        """In place, on the matrix that `stacked` make from top to bottom. The rows' lengths lose their meaning."""
        rows = slice(0, self._size // len(stacked))
        for files in zip(*(slabs.bands for slabs in stacked), strict=True):
            bands = [file.read(rows) for file in files]
            bands = np.split(self._average(bands.pop() if len(bands) == 1 else np.vstack(bands), hops), len(stacked))
            for file in files:
                file.write(rows, bands.pop(0))

    def _average(self, own: np.ndarray, hops: int) -> np.ndarray:
        # In units of D^-½ a hop is a plain mean, and Horner's rule sums the hops in two buffers.
        own /= self._root
        total = own
        for _ in range(hops - 1):
            total = self._hop(total, own, 1, np.empty_like(own))
        # The last hop reads each own row just once, so it can write over them.
        total = self._hop(total, own, _OWN_SHARE / (1 - _OWN_SHARE) * hops, own if hops > 1 else np.empty_like(own))
        total *= self._root
        return total

    def _hop(self, values: np.ndarray, own: np.ndarray, own_weight: float, result: np.ndarray) -> np.ndarray:
        def fill(rows: slice, piece: sp.csr_matrix) -> None:
            mean = piece @ values
            mean *= self._per_edge
            mean += values[rows]
            mean *= self._root[rows] ** -2
            np.add(mean, own_weight * own[rows], out=result[rows])

        with ThreadPoolExecutor(os.cpu_count()) as threads:  # SciPy's product lets go of the interpreter's lock.
            list(threads.map(fill, *zip(*self._pieces, strict=True)))
        return result


def row_view(matrix: sp.csr_matrix, start: int, stop: int) -> sp.csr_matrix:
    """`matrix[start:stop]` without a copy."""
    offsets = matrix.indptr[start : stop + 1]
    entries, view = (
        slice(offsets[0], offsets[-1]),
        sp.csr_matrix((len(offsets) - 1, matrix.shape[1]), dtype=matrix.dtype),
    )
    view.data, view.indices, view.indptr = matrix.data[entries], matrix.indices[entries], offsets - offsets[0]
    return view
