"""Running a layer over many rows, a block at a time."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

_BLOCK_ROWS = 4096
_WORTH_COMPILING = 200_000


def row_blocks(count: int, size: int = _BLOCK_ROWS) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def for_rows(count: int, function: Callable[..., Any]) -> Callable[..., Any]:
    """XLA fuses a layer's passes over a block, which repays its half a second only on a large graph."""
    return tf.function(function, jit_compile=True, autograph=False) if count >= _WORTH_COMPILING else function
