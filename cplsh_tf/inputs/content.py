"""Content vectors, from a matrix or from a table with an id column."""

import dataclasses
import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from cplsh_tf.errors import InputError
from cplsh_tf.inputs import files, limits, matrices
from cplsh_tf.inputs.block import Block, shown
from cplsh_tf.inputs.columns import FRACTION, NAMES, Schema, describe, plain
from cplsh_tf.inputs.ids import Ids, as_column, is_list, is_text, release_memory, row_ids
from cplsh_tf.inputs.numbers import floats, read_numbers, single
from cplsh_tf.inputs.options import DEFAULTS, ReadOptions
from cplsh_tf.inputs.repeats import Repeats
from cplsh_tf.inputs.table import read_table

_SCHEMA = Schema("content", ("id",), rest="content")
_BLOCK_VALUES, _BLOCK_ROWS = 1 << 22, 1 << 16
_FINITE = "content must be finite numbers within the range of float32"


@dataclasses.dataclass(frozen=True)
class Content:
    """A vector for each id. Go through `rows`: `values` may be a mapped file, of any type of number."""

    ids: Ids
    values: Any  # [ids, width]: an array or a float32 CSR matrix.
    numbered: bool  # Whether the ids are the input's row numbers, from 0.
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def is_sparse(self) -> bool:
        return bool(sp.issparse(self.values))

    def rows(self, index: slice | np.ndarray) -> Any:
        """These rows as a float32 array, or as a CSR matrix if the content is sparse."""
        return _rows(self.values, index)


def _rows(values: Any, index: slice | np.ndarray) -> Any:
    if sp.issparse(values):
        return values[index]
    mapping = values.base if isinstance(values, np.memmap) and values.mode == "r" else None
    if not isinstance(mapping, mmap.mmap) or not hasattr(mapping, "madvise"):
        return single(np.ascontiguousarray(values[index]))
    # Mapped pages count as resident memory, so the file is visited a stretch at a time and let go after each.
    if isinstance(index, slice):
        index = np.arange(*index.indices(len(values)))
    index = np.asarray(index)
    index = np.flatnonzero(index) if index.dtype == bool else index.astype(np.int64)
    order = np.argsort(index, kind="stable")
    stretches = index[order] // max(1, _BLOCK_VALUES // values.shape[1])
    result = np.empty((len(index), values.shape[1]), np.float32)
    for part in np.split(order, np.flatnonzero(np.diff(stretches)) + 1):
        result[part] = single(values[index[part]])
        mapping.madvise(mmap.MADV_DONTNEED)
    return result


def read_content(source: Any, options: ReadOptions = DEFAULTS) -> Content:
    """Reads a path, a matrix whose row i is the vertex i, a data frame, or a dict from id to vector."""
    origin = files.name_of(source, "content")
    with files.reading(origin):
        matrix = _matrix(source, origin)
        if matrix is not None:
            for _ in _matrix_blocks(matrix, origin):  # Checks every value.
                pass
            content = Content(row_ids(0, matrix.shape[0]), matrix, True, _matrix_notes(origin))
        else:
            blocks, count = [], 0
            for block in _table_blocks(source, origin, options):
                blocks.append(block)
                count += block.values.nnz * 2 if block.is_sparse else block.values.size
                limits.require_memory(count * 8, f"{origin}, which a .npy file would not load whole,")
            parts = [block.values for block in blocks]
            values = sp.vstack(parts, "csr") if blocks[0].is_sparse else np.concatenate(parts)
            content = Content(pa.concat_arrays([block.ids for block in blocks]), values, False, blocks[-1].notes)
    release_memory()
    if not len(content) and files.is_path(source):
        raise InputError(f"{origin}: there is no row of content in it")
    return content


def stream_content(source: Any, options: ReadOptions = DEFAULTS) -> Iterator[Content]:
    """`read_content` in one or more blocks. The last block's notes cover them all."""
    origin = files.name_of(source, "content")
    matrix = _matrix(source, origin)
    if matrix is None:
        yield from _table_blocks(source, origin, options)
    else:
        for start, values in _matrix_blocks(matrix, origin):
            yield Content(row_ids(start, start + values.shape[0]), values, True, _matrix_notes(origin))


def _matrix(source: Any, origin: str) -> Any:
    """The matrix that `source` is or names; None for a table."""
    if files.suffix(source) in matrices.SUFFIXES:
        source = matrices.load_matrix(source, ("Attributes", "attributes", "features", "X"))
    top = source[0] if isinstance(source, list) and source else None
    if isinstance(top, list | np.ndarray) and all(isinstance(value, int | float | np.number) for value in top):
        try:
            source = np.array(source, np.float64)
        except (ValueError, TypeError):
            raise InputError(f"{origin}: the rows must be numbers, and all of one length") from None
    if not (sp.issparse(source) or isinstance(source, np.ndarray)):
        return None
    matrices.check_matrix(source, origin)
    _check_width(source.shape[1], origin)
    return matrices.as_csr(source, origin) if sp.issparse(source) else source


def _check_width(width: int, origin: str) -> None:
    limits.require_at_most(width, limits.MAX_CONTENT_WIDTH, "columns of content", origin)
    if not width:
        raise InputError(f"{origin}: there is no column of numbers; see --content_columns, and --text for words")


def _matrix_notes(origin: str) -> tuple[str, ...]:
    return (f"{origin}: read row i as the vertex i, from 0",)


def _matrix_blocks(matrix: Any, origin: str) -> Iterator[tuple[int, Any]]:
    sparse = sp.issparse(matrix)
    step = _BLOCK_ROWS if sparse else min(_BLOCK_ROWS, max(1, _BLOCK_VALUES // matrix.shape[1]))
    for start in range(0, max(matrix.shape[0], 1), step):
        values = _rows(matrix, slice(start, start + step))
        if not np.isfinite(values.data if sparse else values).all():
            entries = sp.coo_matrix(values)
            at = np.isfinite(entries.data).argmin()
            raise InputError(
                f"{origin}: the content of the id '{start + entries.row[at]}' holds {entries.data[at]}; {_FINITE}"
            )
        yield start, values


def _table_blocks(source: Any, origin: str, options: ReadOptions) -> Iterator[Content]:
    linqs = files.suffix(source) == ".content"
    options = linqs_options(options) if linqs else options
    repeats, note, width = Repeats("content"), "", None
    chosen: dict[str, list[int]] = {}
    for block in read_table(source, _SCHEMA, options):
        if block.origin not in chosen:
            _check_id_column(block, options)
            chosen[block.origin] = block.roles.get("content", [])[:-1] if linqs else _content_columns(block, options)
        block = dataclasses.replace(block, roles={**block.roles, "content": chosen[block.origin]})
        ids = block.ids("id")
        values = _values(block, ids, options)
        if width and not len(block):
            continue
        if values.shape[1] != (width := width or values.shape[1]):
            raise block.error(0, f"the content has {values.shape[1]} columns, and that of earlier rows {width}")
        rows = repeats.new_rows(block, ids, (row.tobytes() for row in values + np.float32(0)))  # -0.0 + 0 is 0.0.
        _check_not_total(block, ids, values)
        note = note or f"{origin}: {describe(block)}"
        values = sp.csr_matrix(values[rows]) if linqs else values[rows]
        yield Content(ids.take(rows), values, False, (note, *repeats.notes(origin)))
    if not note:
        raise InputError(f"{origin}: there is no row of content in it")


def linqs_options(options: ReadOptions) -> ReadOptions:
    """A LINQS `.content` file is an id, the words and a label, whatever flags the run's other files need."""
    return dataclasses.replace(options, header="no", id_column="1", content_columns=(), label_column=None)


def _check_id_column(block: Block, options: ReadOptions) -> None:
    """A bare matrix saved as a table would lose its first column to the ids."""
    at = block.roles["id"][0]
    if options.id_column_of("content") or (
        block.names and plain(block.names[at]).removesuffix("id") in ("", *NAMES["id"])
    ):
        return
    sample = block.columns[at][:100]
    written = sample.to_pylist() if block.delimiter else []
    fractions = any(FRACTION.fullmatch(value) for value in written)
    if fractions or pa.types.is_floating(sample.type):
        raise block.error(
            0,
            f"{block.title(at)} holds fractions, not ids; name the ids with --id_column, or give a matrix or .npy file",
        )


def _check_not_total(block: Block, ids: Ids, values: np.ndarray) -> None:
    named = len(ids) > 2 and plain(ids[-1].as_py()) in ("total", "totals", "grandtotal", "sum")
    if named and np.allclose(values[-1], values[:-1].sum(0, np.float64), rtol=1e-3):
        raise block.error(len(ids) - 1, "this row holds totals, not a vertex; remove it")


def _content_columns(block: Block, options: ReadOptions) -> list[int]:
    """Of named columns, labels and those without a single number are not content."""
    found = block.roles.get("content", [])
    if options.content_columns or not block.names:
        return found
    labels = ("label", "labels", "class", plain(options.label_column or "label"))
    found = [at for at in found if plain(block.names[at]) not in labels]
    if lists := [at for at in found if is_list(block.columns[at]) and not is_text(as_column(block.columns[at].values))]:
        return lists
    return [at for at in found if _holds_numbers(block.columns[at][:100])]


def _holds_numbers(sample: pa.Array) -> bool:
    if not is_text(sample):
        return not (pa.types.is_temporal(sample.type) or pa.types.is_nested(sample.type))
    return not any(sample.to_pylist()) or any(not np.isnan(floats(sample, mark)).all() for mark in ("point", "comma"))


def _values(block: Block, ids: Ids, options: ReadOptions) -> np.ndarray:
    columns = [block.columns[at] for at in block.roles["content"]]
    _check_width(len(columns), block.origin)
    if all(map(is_text, columns)):  # One pass, so that the decimal mark is judged from every column.
        values = read_numbers(block, pa.concat_arrays(columns), options).reshape(len(columns), len(block)).T
    else:
        values = np.column_stack([_column_values(block, ids, column, options) for column in columns])
    values = single(values)
    for row, at in np.argwhere(~np.isfinite(values))[:1]:
        cell = values[row, at].item() if any(map(is_list, columns)) else columns[at][row].as_py()
        problem = f"the content of the id {shown(ids[row].as_py())} has a value that is {shown(cell)}"
        raise block.error(row, f"{problem}; {_FINITE} (see --content_columns and --decimal)")
    return np.ascontiguousarray(values)


def _column_values(block: Block, ids: Ids, column: pa.Array, options: ReadOptions) -> np.ndarray:
    if not is_list(column):
        return read_numbers(block, column, options)
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    width = int(lengths[0]) if len(lengths) else getattr(column.type, "list_size", 0)
    for row in np.flatnonzero(lengths != width)[:1]:
        raise block.error(
            row, f"the content of the id {shown(ids[row].as_py())} has {lengths[row]} columns, not {width}"
        )
    _check_width(width, block.origin)
    return floats(column.flatten()).reshape(len(block), width)
