"""Running a layer over many rows, a block at a time."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import tensorflow as tf
from tqdm import tqdm

_BLOCK_ROWS = 4096
_WORTH_COMPILING = 200_000
_THREADS = min(os.cpu_count() or 1, 8)  # String ops, sparse products and writes each use only one.


def row_blocks(count: int, size: int = _BLOCK_ROWS) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def map_blocks(function: Callable[[slice], Any], blocks: list[slice], bar: tqdm) -> list[Any]:
    """The result for each block of rows, in order."""
    threads, results = ThreadPoolExecutor(_THREADS), []
    try:
        for rows, result in zip(blocks, threads.map(function, blocks), strict=True):
            results.append(result)
            bar.update(rows.stop - rows.start)
    finally:
        threads.shutdown(cancel_futures=True)
    return results


def for_rows(count: int, function: Callable[..., Any]) -> Callable[..., Any]:
    """XLA fuses a layer's passes over a block, which repays its half a second only on a large graph."""
    return tf.function(function, jit_compile=True, autograph=False) if count >= _WORTH_COMPILING else function
