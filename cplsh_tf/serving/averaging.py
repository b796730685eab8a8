"""Averages vectors over neighbours, a few columns at a time, so that memory need not hold them whole."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import scipy.sparse as sp

_OWN_SHARE = 0.25
_SLAB_BYTES, _LEAST_COLUMNS = 180_000_000, 16  # Narrower rows would waste most of each cache line.
_PIECE_ROWS = 1 << 14


class Slabs:
    """A float32 matrix on disk in bands of columns: appended and read by rows, and transformed by band."""

    def __init__(self, prefix: Path, rows: int, columns: int) -> None:
        width = max(_LEAST_COLUMNS, _SLAB_BYTES // (4 * rows) // _LEAST_COLUMNS * _LEAST_COLUMNS)
        self.bands = {
            prefix.with_suffix(f".{start}"): slice(start, min(start + width, columns))
            for start in range(0, columns, width)
        }

    def append(self, rows: np.ndarray) -> None:
        for path, band in self.bands.items():
            with path.open("ab") as file:
                file.write(np.ascontiguousarray(rows[:, band]).data)

    def rows(self, rows: slice) -> np.ndarray:
        return np.hstack([self.band(path, rows) for path in self.bands])

    def band(self, path: Path, rows: slice) -> np.ndarray:
        width = self.bands[path].stop - self.bands[path].start
        return np.fromfile(path, np.float32, (rows.stop - rows.start) * width, offset=rows.start * width * 4).reshape(
            -1, width
        )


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
        for paths in zip(*(slabs.bands for slabs in stacked), strict=True):
            bands = [slabs.band(path, rows) for slabs, path in zip(stacked, paths, strict=True)]
            bands = np.split(self._average(bands.pop() if len(bands) == 1 else np.vstack(bands), hops), len(stacked))
            for path in paths:
                bands.pop(0).tofile(path)

    def _average(self, own: np.ndarray, hops: int) -> np.ndarray:
        # In units of D^-½ a hop is a plain mean, and Horner's rule sums the hops in two buffers.
        own /= self._root
        total = own
        for hop in range(hops):
            total = self._hop(total, own, 1 if hop < hops - 1 else _OWN_SHARE / (1 - _OWN_SHARE) * hops)
        total *= self._root
        return total

    def _hop(self, values: np.ndarray, own: np.ndarray, own_weight: float) -> np.ndarray:
        result = np.empty_like(values)

        def fill(rows: slice, piece: sp.csr_matrix) -> None:
            mean = (piece @ values * self._per_edge + values[rows]) / self._root[rows] ** 2
            result[rows] = mean + own_weight * own[rows]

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
