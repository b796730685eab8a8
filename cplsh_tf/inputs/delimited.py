"""Reads a text table in blocks of strings, leaving out blank rows and comments and refusing ragged rows."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cplsh_tf.errors import InputError
from cplsh_tf.inputs import files, limits
from cplsh_tf.inputs.block import Block, shown
from cplsh_tf.inputs.columns import Schema
from cplsh_tf.inputs.ids import flags
from cplsh_tf.inputs.layout import COMMENT, Layout, find_layout
from cplsh_tf.inputs.options import ReadOptions
from cplsh_tf.inputs.records import Records, split

_NOT_TABLES = (".json", ".jsonl", ".ndjson", ".xml", ".graphml", ".gml", ".gexf", ".mtx", ".pkl", ".pickle")
_QUOTE = 'a quote opens here and is not closed properly; if " is a plain character in this file, pass --noquotes'


def text_blocks(path: Path, schema: Schema, options: ReadOptions) -> Iterator[Block]:
    if files.suffix(path) in _NOT_TABLES:
        raise InputError(f"{path}: this format is not read; save the {schema.kind} as CSV, TSV or Parquet")
    chunks = files.text_chunks(path, schema.kind, options.encoding_of(schema.kind))
    head = next(chunks, "")
    layout = find_layout(head, str(path), schema, options)
    if layout is None:
        if next(chunks, None):
            raise InputError(f"{path}: no table starts in the first thousand lines; see --skip_lines")
        return
    line, carried, used = layout.start + 1, "", None
    for chunk in itertools.chain([head.split("\n", layout.start)[-1]], chunks):
        text = carried + chunk
        records = split(text, layout.dialect, layout.width)
        if records.stray is not None:
            raise InputError(f"{path}, line {line + records.stray}: {_QUOTE}")
        keep = _data_rows(text, records, layout, path, line, options)
        columns = records.columns if keep.all() else [column.filter(keep) for column in records.columns]
        used = used or _used_width(columns, layout, len(schema.required))
        block = Block(
            str(path),
            columns[:used],
            layout.names and layout.names[:used],
            records.lines[keep] + line,
            layout.dialect.delimiter,
        )
        for column in columns[used:]:
            if (late := flags(pc.not_equal(column, ""))).any():
                raise block.error(int(late.argmax()), f"more than the {used} fields that the rows above have")
        yield block
        carried = text.split("\n", records.end)[-1] if records.unclosed else ""
        line += records.end
        if len(carried) > limits.MAX_LINE_LENGTH:
            break
    if carried:
        raise InputError(f"{path}, line {line}: {_QUOTE}")


def _used_width(columns: list[pa.Array], layout: Layout, least: int) -> int:
    """Spreadsheets add empty columns on the right."""
    used = len(columns)
    while used > least and not (layout.names and layout.names[used - 1]):
        if pc.any(pc.not_equal(columns[used - 1], "")).as_py():
            break
        used -= 1
    return used


def _data_rows(text: str, records: Records, layout: Layout, path: Path, line: int, options: ReadOptions) -> np.ndarray:
    hash_ids = options.hash_lines == "data" or (layout.hash_ids and not options.hash_lines)
    for misfit in records.misfits:
        remark = re.match(COMMENT, misfit.text) or (misfit.text.startswith("#") and not hash_ids)
        if not remark and misfit.text.strip(f' \t"\x1a{layout.dialect.delimiter}'):
            raise InputError(
                f"{path}, line {line + misfit.line}: {shown(misfit.text)} has {misfit.width} "
                f"field{'s' * (misfit.width != 1)} where the table has {layout.width}; mend the row, or see "
                "--delimiter, --skip_lines and, for adjacency lists, --edge_format"
            )
    drop = _equal_rows(records, [""] * layout.width)
    if layout.names:  # Files joined end to end repeat their header.
        drop |= _equal_rows(records, layout.names)
    if any(mark in text for mark in "#%`"):
        marked = np.flatnonzero(flags(pc.match_substring_regex(records.columns[0], "^[#%`]")) & ~drop)
        lines = text.split("\n") if len(marked) else []
        for row in marked:
            raw = lines[records.lines[row]]
            if re.match(COMMENT, raw) or (raw.startswith("#") and options.hash_lines == "comments"):
                drop[row] = True
            elif raw.startswith("#") and not hash_ids:
                raise InputError(
                    f"{path}, line {line + records.lines[row]}: {shown(raw)} could be a comment or data; "
                    "pass --hash_lines=comments or --hash_lines=data"
                )
    return ~drop


def _equal_rows(records: Records, cells: list[str]) -> np.ndarray:
    equal = np.ones(len(records.lines), bool)
    for column, cell in zip(records.columns, cells, strict=True):
        equal &= flags(pc.equal(column, pa.scalar(cell, pa.large_string())))
        if not equal.any():
            break
    return equal
