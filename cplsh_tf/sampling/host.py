"""Large arrays as tensors in the host's memory. `tf.constant` would copy them twice, into a pool that never shrinks."""

import math

import numpy as np
import numpy.typing as npt
import tensorflow as tf

_ALIGNMENT = 64  # TensorFlow's kernels require it, and NumPy does not give it.


def aligned_empty(shape: tuple[int, ...], dtype: npt.DTypeLike) -> np.ndarray:
    """An array that `host_tensor` need not copy."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


def host_tensor(values: np.ndarray) -> tf.Tensor:
    """Shares the array's memory if it can, so the array must not change afterwards."""
    if values.ctypes.data % _ALIGNMENT or not (values.flags.c_contiguous and values.flags.writeable):
        copy = aligned_empty(values.shape, values.dtype)
        copy[...] = values
        values = copy
    return tf.experimental.dlpack.from_dlpack(values.__dlpack__())
