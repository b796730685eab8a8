"""The one reader of tables: delimited text, Parquet, folders of either, and tables in memory."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cplsh_tf.errors import InputError
from cplsh_tf.inputs import files
from cplsh_tf.inputs.block import Block, shown
from cplsh_tf.inputs.columns import Schema, assign, names_roles
from cplsh_tf.inputs.delimited import text_blocks
from cplsh_tf.inputs.ids import as_column
from cplsh_tf.inputs.options import ReadOptions

_BLOCK_VALUES = 1 << 20


def read_table(source: Any, schema: Schema, options: ReadOptions) -> Iterator[Block]:
    """The table in blocks whose columns have their roles. A header alone gives an empty block; an empty file, none."""
    options = dataclasses.replace(options, id_column=options.id_column_of(schema.kind))
    parts: Iterable[Iterator[Block]]
    if files.is_path(source):
        paths = files.shards(source)
        parts = (parquet_blocks(p) if files.is_parquet(p) else text_blocks(p, schema, options) for p in paths)
    else:
        parts = [memory_blocks(source, schema, options)]
    shared = None
    with files.reading(files.name_of(source, schema.kind)):
        for part in parts:
            roles = None
            for block in part:
                roles = roles or assign(block, schema, options)
                shared = shared or roles
                if roles.keys() != shared.keys():
                    raise InputError(f"{block.origin}: has {', '.join(roles)}; earlier files have {', '.join(shared)}")
                yield dataclasses.replace(block, roles=roles)


def parquet_blocks(path: Path) -> Iterator[Block]:
    import pyarrow.parquet as pq  # Slow to import, and most runs read none.

    with files.reading(path), pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        about, start = file.metadata, 1
        group = about.row_group(0) if about.num_row_groups else None
        row_values = (
            sum(group.column(at).num_values for at in range(group.num_columns)) // max(group.num_rows, 1)
            if group
            else 1
        )
        batches = file.iter_batches(max(256, _BLOCK_VALUES // max(row_values, 8)), use_threads=False)
        for batch in batches if about.num_rows else [file.schema_arrow.empty_table()]:
            columns = [as_column(column) for column in batch.columns]
            yield Block(str(path), columns, batch.schema.names, np.arange(start, start + len(batch)))
            start += len(batch)


def is_frame(source: object) -> bool:
    return isinstance(source, pa.Table | pa.RecordBatch) or hasattr(source, "columns")


def memory_blocks(source: Any, schema: Schema, options: ReadOptions) -> Iterator[Block]:
    origin = files.name_of(source, schema.kind)
    names, values = _memory_columns(source, origin, schema, options)
    columns = [as_column(column) for column in values]
    if len({len(column) for column in columns}) > 1:
        raise InputError(f"{origin}: the columns differ in length")
    if columns:
        count, step = len(columns[0]), _BLOCK_VALUES // 16
        for start in range(0, max(count, 1), step):
            stop = min(start + step, count)
            yield Block(origin, [column[start:stop] for column in columns], names, np.arange(start, stop) + 1)


def _memory_columns(
    source: Any, origin: str, schema: Schema, options: ReadOptions
) -> tuple[list[str] | None, list[Any]]:
    if is_frame(source):
        try:
            table = pa.table(source)
            names, columns = table.column_names, table.columns
        except (pa.ArrowException, OverflowError, ValueError):  # A column that mixes strings and integers.
            names, columns = [str(name) for name in source.columns], [column for _, column in source.items()]
        return None if names == [str(at) for at in range(len(names))] else names, columns
    if isinstance(source, np.ndarray) and source.dtype.names:
        return list(source.dtype.names), [source[name] for name in source.dtype.names]
    if isinstance(source, np.ndarray) and source.ndim in (1, 2):
        if source.ndim == 2 and source.shape[1] > max(len(source), 16) and not schema.rest:
            raise InputError(f"{origin}: the array's shape is {source.shape}; it must have a row for each entry")
        return None, list(source.T) if source.ndim == 2 else [source]
    if hasattr(source, "items"):
        names = [key for key in source.keys() if isinstance(key, str)] if len(source) < 1000 else []  # noqa: SIM118
        if names_roles(names, schema, options) and not any(np.isscalar(source[name]) for name in names):
            return names, [source[name] for name in names]
        source = source.items() if len(schema.required) > 1 or schema.rest else list(source)
    if isinstance(source, pa.Array | pa.ChunkedArray):
        return None, [source]
    if not isinstance(source, Iterable) or isinstance(source, bytes | np.ndarray):
        raise InputError(f"{origin}: expected a path, a table or a list of rows, and got {shown(source)}")
    rows = list(source)
    if rows and all(isinstance(row, Mapping) for row in rows):
        return [str(key) for key in rows[0]], [[row.get(key) for row in rows] for key in rows[0]]
    rows = [row if isinstance(row, tuple | list | np.ndarray) else (row,) for row in rows]
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise InputError(f"{origin}, row {number}: {shown(row)} has not the {len(rows[0])} fields of the first row")
    return None, list(zip(*rows, strict=True))
