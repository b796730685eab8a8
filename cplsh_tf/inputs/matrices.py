"""Loads NumPy, SciPy, MATLAB and Matrix Market matrices, never through pickle."""

import zipfile
from typing import Any

import numpy as np
import scipy.sparse as sp

from cplsh_tf.errors import InputError
from cplsh_tf.inputs import files, limits
from cplsh_tf.memory import require_memory
from cplsh_tf.remote import local_path

SUFFIXES = (".npy", ".npz", ".mat", ".mtx")
_ID_BYTES = 32  # An id's string and offset, and its row pointer.


def load_matrix(source: Any, variables: tuple[str, ...]) -> Any:
    """A mapped array or a sparse matrix. `variables` are the names that it may have in a `.mat` file."""
    path, kind = local_path(source), files.suffix(source)
    with files.reading(path, Exception):
        if kind == ".npy":
            return np.lib.format.open_memmap(path, "r")
        if kind == ".npz":
            with zipfile.ZipFile(path) as archive:
                require_memory(sum(member.file_size for member in archive.infolist()), f"{path}: unpacking it")
                if "format.npy" not in archive.namelist():
                    raise InputError(f"{path}: holds no SciPy sparse matrix; save a dense one as .npy")
            return sp.load_npz(path)
        from scipy.io import loadmat, mmread, whosmat  # Slow to import, and most runs read none.

        if kind == ".mtx":
            return mmread(path, spmatrix=True)
        with path.open("rb") as file:
            held = [name for name, _, _ in whosmat(file)]
            name = next((name for name in variables if name in held), None)
            if name is None:
                raise InputError(f"{path}: has no variable {variables[0]!r}, only {', '.join(held) or 'nothing'}")
            return loadmat(file, variable_names=[name], spmatrix=True)[name]


def as_array(source: Any) -> Any:
    """A tensor of PyTorch, TensorFlow or JAX as an array; anything else as it is."""
    if hasattr(source, "detach"):
        return source.detach().cpu().to_dense().numpy()
    return np.asanyarray(source) if hasattr(source, "__dlpack__") and hasattr(source, "ndim") else source


def check_matrix(matrix: Any, origin: str) -> None:
    """Refuses what is not a matrix of real numbers, or has too many rows, before anything of that size is made."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"{origin}: holds {matrix.dtype} of shape {matrix.shape}; it must be a matrix of numbers")
    limits.require_at_most(matrix.shape[0], limits.MAX_VERTICES, "vertices", origin)
    require_memory(matrix.shape[0] * _ID_BYTES, f"{origin}: {matrix.shape[0]:,} vertices")


def as_csr(matrix: Any, origin: str) -> sp.csr_matrix:
    """A float32 copy with sorted, distinct entries, none of them zero."""
    check_matrix(matrix, origin)
    if hasattr(matrix, "check_format"):
        try:  # SciPy's loops trust the indexes.
            matrix.check_format()
        except ValueError as error:
            raise InputError(f"{origin}: the sparse matrix is damaged: {error}") from error
    with np.errstate(over="ignore"):
        result = sp.csr_matrix(matrix.astype(np.float32))
    result.sum_duplicates()
    result.eliminate_zeros()
    return result
