"""Sequences of ids of any length: a user's own walks, and adjacency lists."""

import csv
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cplsh_tf.errors import InputError
from cplsh_tf.inputs import files
from cplsh_tf.inputs.block import Block, shown
from cplsh_tf.inputs.columns import Schema, plain
from cplsh_tf.inputs.ids import as_column, first, flags, id_strings, is_list
from cplsh_tf.inputs.layout import COMMENT
from cplsh_tf.inputs.options import DEFAULTS, ReadOptions
from cplsh_tf.inputs.table import is_frame, memory_blocks, parquet_blocks

_BLOCK_WALKS = 8192
_HEADER = r"(?i)^\W*(walks?|sequences?|paths?)\W*$"


def stream_walks(source: Any, options: ReadOptions = DEFAULTS) -> Iterator[pa.LargeListArray]:
    """Blocks of walks, none empty, from a file, a folder, a glob, "-" for standard input, or an iterable."""
    found = False
    for walks in stream_sequences(source, "walks", options):
        found = True
        yield walks
    if not found:
        raise InputError(f"{files.name_of(source, 'walks')}: there is no walk in it")


def stream_sequences(source: Any, kind: str, options: ReadOptions) -> Iterator[pa.LargeListArray]:
    origin = files.name_of(source, kind)
    blocks: Iterable[pa.LargeListArray]
    if files.is_path(source):
        blocks = itertools.chain.from_iterable(_from_file(path, kind, options) for path in files.shards(source))
    elif is_frame(source):
        blocks = (_from_lists(block, options) for block in memory_blocks(source, Schema(kind, ()), options))
    else:
        blocks = _from_iterable(source, origin)
    with files.reading(origin):
        yield from filter(len, blocks)


def _pack(lengths: np.ndarray, ids: pa.Array) -> pa.LargeListArray:
    return pa.LargeListArray.from_arrays(np.append(0, np.cumsum(lengths[lengths > 0], dtype=np.int64)), ids)


def _checked(block: Block, lengths: np.ndarray, values: pa.Array) -> pa.LargeListArray:
    ids = id_strings(values)
    bad = pc.equal(ids, "").fill_null(True)
    if pc.any(bad).as_py():
        row = int(np.searchsorted(np.cumsum(lengths), first(bad), "right"))
        raise block.error(row, f"an id is {shown(values[first(bad)].as_py())}; ids are strings or integers")
    return _pack(lengths, ids)


def _from_iterable(source: Any, origin: str) -> Iterator[pa.LargeListArray]:
    if not isinstance(source, Iterable):
        raise InputError(f"{origin}: expected a path or sequences of ids, and got {shown(source)}")
    walks, start = iter(source), 1
    while batch := list(itertools.islice(walks, _BLOCK_WALKS)):
        block = Block(origin, [], None, np.arange(start, start + len(batch)))
        for row, walk in enumerate(batch):
            if isinstance(walk, str | bytes) or not isinstance(walk, Iterable):
                raise block.error(row, f"{shown(walk)} is not a sequence of ids")
            batch[row] = walk.as_py() if isinstance(walk, pa.Scalar) else list(walk)
        yield _checked(block, np.array([len(walk) for walk in batch]), as_column(itertools.chain(*batch)))
        start += len(batch)


def _from_lists(block: Block, options: ReadOptions) -> pa.LargeListArray:
    names, wanted = block.names or [""] * len(block.columns), options.walk_column
    found = [at for at, column in enumerate(block.columns) if is_list(column)]
    if wanted or len(found) > 1:
        found = [at for at in found if plain(wanted or "walk") in (plain(names[at]), str(at + 1))]
    if len(found) != 1:
        raise InputError(f"{block.origin}: name one list column with --walk_column; the columns are {', '.join(names)}")
    lists = block.columns[found[0]]
    return _checked(block, pc.list_value_length(lists).fill_null(0).to_numpy(), as_column(lists.flatten()))


def _from_file(path: Path, kind: str, options: ReadOptions) -> Iterator[pa.LargeListArray]:
    if files.is_parquet(path):
        yield from (_from_lists(block, options) for block in parquet_blocks(path))
        return
    delimiter, start, top = options.delimiter_of(kind), 1, True
    for chunk in files.text_chunks(path, kind, options.encoding_of(kind)):
        lines = pc.ascii_trim(pc.split_pattern(pa.array([chunk[:-1]], pa.large_string()), "\n").values, " \t")
        numbers = np.arange(start, start + len(lines))
        start += len(lines)
        # NetworkX heads its adjacency lists with the command that wrote them, right after the `#`.
        bare_hash = options.hash_lines == "comments" or (kind == "edges" and not options.hash_lines)
        skipped = f'^(?:{COMMENT}|$|"?sep=.?"?${"|#" * bare_hash})'
        keep = ~flags(pc.match_substring_regex(lines, skipped)) & (numbers > options.skip_lines_of(kind))
        if top and keep.any():
            told, top, at = options.header_of(kind), False, keep.argmax()
            keep[at] = not (pc.match_substring_regex(lines[at], _HEADER).as_py() if told is None else told)
        lines = lines.filter(keep)
        if len(lines):
            delimiter = delimiter or _delimiter(lines[:1000].to_pylist())
            yield _split(Block(str(path), [lines], None, numbers[keep], delimiter), options.quotes and '"' in chunk)


def _delimiter(lines: list[str]) -> str:
    """The mark that most lines of several ids hold. Ids may hold spaces unless spaces part them."""
    several = [line for line in lines if any(mark in line for mark in "\t;, ")]
    return next((mark for mark in "\t;," if 2 * sum(mark in line for line in several) > len(several)), " ")


def _split(block: Block, quoted: bool) -> pa.LargeListArray:
    lines, delimiter = block.columns[0], block.delimiter or " "
    if delimiter == " ":
        lines = pc.replace_substring(lines, "\t", " ")
    if quoted:  # Arrow's CSV parser takes no rows of unequal length.
        rows: list[list[str]] = []
        for row, line in enumerate(lines.to_pylist()):
            try:
                rows += csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True)
            except csv.Error:
                raise block.error(row, 'a quote is not closed; if " is a plain character, pass --noquotes') from None
        lists = pa.array(rows, pa.large_list(pa.large_string()))
    else:
        lists = pc.split_pattern(lines, delimiter)
    ids = pc.ascii_trim(lists.flatten(), " \t")
    filled = flags(pc.not_equal(ids, ""))  # Spreadsheets pad short rows.
    lengths = np.bincount(pc.list_parent_indices(lists).to_numpy()[filled], minlength=len(lists))
    return _pack(lengths, ids if filled.all() else ids.filter(filled))
