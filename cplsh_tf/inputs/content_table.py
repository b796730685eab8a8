"""Content from a table with an id column."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from cplsh_tf.errors import InputError
from cplsh_tf.inputs import files, limits
from cplsh_tf.inputs.block import Block, shown
from cplsh_tf.inputs.columns import FRACTION, NAMES, Schema, describe, plain
from cplsh_tf.inputs.ids import Ids, as_column, is_list, is_text
from cplsh_tf.inputs.numbers import floats, read_numbers, single
from cplsh_tf.inputs.options import ReadOptions
from cplsh_tf.inputs.repeats import Repeats
from cplsh_tf.inputs.table import read_table

_SCHEMA = Schema("content", ("id",), rest="content")
FINITE = "content must be finite numbers within the range of float32"


def check_width(width: int, origin: str) -> None:
    limits.require_at_most(width, limits.MAX_CONTENT_WIDTH, "columns of content", origin)
    if not width:
        raise InputError(f"{origin}: there is no column of numbers; see --content_columns, and --text for words")


def table_rows(source: Any, origin: str, options: ReadOptions) -> Iterator[tuple[Ids, Any, tuple[str, ...]]]:
    """Blocks of new ids, their float32 content, and the notes so far."""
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
        yield ids.take(rows), values, (note, *repeats.notes(origin))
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
    missing = all(plain(value or "") in ("", "nan", "na", "null", "none") for value in sample.to_pylist())
    return missing or any(not np.isnan(floats(sample, mark)).all() for mark in ("point", "comma"))


def _values(block: Block, ids: Ids, options: ReadOptions) -> np.ndarray:
    columns = [block.columns[at] for at in block.roles["content"]]
    check_width(len(columns), block.origin)
    if all(map(is_text, columns)):  # One pass, so that the decimal mark is judged from every column.
        values = read_numbers(block, pa.concat_arrays(columns), options).reshape(len(columns), len(block)).T
    else:
        values = np.column_stack([_column_values(block, ids, column, options) for column in columns])
    values = single(values)
    for row, at in np.argwhere(~np.isfinite(values))[:1]:
        cell = values[row, at].item() if any(map(is_list, columns)) else columns[at][row].as_py()
        problem = f"the content of the id {shown(ids[row].as_py())} has a value that is {shown(cell)}"
        raise block.error(row, f"{problem}; {FINITE} (see --content_columns and --decimal)")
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
    check_width(width, block.origin)
    return floats(column.flatten()).reshape(len(block), width)
