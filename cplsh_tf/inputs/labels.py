"""Labels of vertices, and bare lists of ids."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from cplsh_tf.errors import InputError
from cplsh_tf.inputs import files, matrices
from cplsh_tf.inputs.block import Block
from cplsh_tf.inputs.columns import Schema, describe
from cplsh_tf.inputs.content_table import linqs_options
from cplsh_tf.inputs.ids import Ids, Numbering, as_column, flags, id_strings, is_list, row_ids
from cplsh_tf.inputs.options import DEFAULTS, ReadOptions
from cplsh_tf.inputs.table import read_table


@dataclasses.dataclass(frozen=True)
class Labels:
    """Every id has at least one label, and every label at least one id."""

    ids: Ids
    names: tuple[str, ...]
    member: sp.csr_matrix  # bool [ids, names]
    notes: tuple[str, ...] = ()


def read_labels(source: Any, options: ReadOptions = DEFAULTS) -> Labels:
    """Reads a path, a data frame, rows of (id, label), a dict, or a sparse matrix of vertices by labels."""
    origin = files.name_of(source, "labels")
    if files.suffix(source) in matrices.SUFFIXES:
        source = matrices.load_matrix(source, ("group", "Label", "labels"))
        source = source[:, 0] if source.shape[1:] == (1,) and not sp.issparse(source) else source
        if source.ndim == 2 and source.dtype.kind in "biuf" and (source.min(), source.max()) == (0, 1):
            source = sp.csr_matrix(source)
    if sp.issparse(source):
        source = np.column_stack(matrices.as_csr(source, origin).nonzero())
    elif isinstance(source, np.ndarray) and source.ndim == 1 and not source.dtype.names:
        source = {"id": np.arange(len(source)), "label": source}
    linqs = files.suffix(source) == ".content"
    schema = Schema("labels", ("id",), rest="content") if linqs else Schema("labels", ("id", "label"))
    vertices, classes, note, blank = Numbering(), Numbering(), "", 0
    for block in read_table(source, schema, linqs_options(options) if linqs else options):
        if linqs:
            block = dataclasses.replace(block, roles={"id": [0], "label": [len(block.columns) - 1]})
        ids, labels = _pairs(block)
        labelled = flags(pc.not_equal(labels, ""))
        blank += int((~labelled).sum())
        vertices.add(ids.filter(labelled))
        classes.add(labels.filter(labelled))
        note = note or describe(block)
    (ids, rows), (names, columns) = vertices.finish(), classes.finish()
    if not len(ids):
        raise InputError(f"{origin}: there is no label in it")
    pairs = np.concatenate(rows), np.concatenate(columns)
    member = sp.csr_matrix((np.ones(len(pairs[0]), bool), pairs), (len(ids), len(names)))
    left_out = f"; left out {blank:,} rows with no label" if blank else ""
    return Labels(ids, tuple(names.to_pylist()), member, (f"{origin}: {note}{left_out}",))


def _pairs(block: Block) -> tuple[Ids, pa.LargeStringArray]:
    ids, labels = block.ids("id"), block.column("label")
    if is_list(labels):
        ids, labels = ids.take(pc.list_parent_indices(labels)), as_column(labels.flatten())
    with files.reading(block.origin):
        return ids, pc.coalesce(id_strings(labels), labels.cast(pa.large_string()))


def read_ids(source: Any, options: ReadOptions = DEFAULTS) -> Ids:
    """The distinct ids of a one-column list, or of a table's id column, in the order given. It may be empty."""
    blocks = [block.ids("id") for block in read_table(source, Schema("ids", ("id",)), options)]
    return pc.unique(pa.concat_arrays([row_ids(0, 0), *blocks]))
