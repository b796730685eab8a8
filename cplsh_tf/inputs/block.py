"""A run of a table's rows that knows where each came from, so that every complaint can name its line."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cplsh_tf.errors import InputError
from cplsh_tf.inputs.ids import Ids, first, id_strings


@dataclasses.dataclass(frozen=True)
class Block:
    origin: str
    columns: list[pa.Array]
    names: list[str] | None  # None without a header.
    lines: np.ndarray  # [rows], from 1
    delimiter: str | None = None  # None for Parquet and data in memory, which have rows and no lines.
    roles: dict[str, list[int]] = dataclasses.field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, role: str) -> pa.Array:
        return self.columns[self.roles[role][0]]

    def title(self, at: int) -> str:
        return repr(self.names[at]) if self.names and self.names[at] else f"column {at + 1}"

    def place(self, row: int) -> str:
        return f"{self.origin}, {'line' if self.delimiter else 'row'} {self.lines[row]}"

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.place(row)}: {problem}")

    def ids(self, role: str) -> Ids:
        ids = id_strings(self.column(role))
        if len(ids) and (ids.null_count or pc.min(pc.binary_length(ids)).as_py() == 0):
            row = first(pc.equal(ids, "").fill_null(True))
            value = shown(self.column(role)[row].as_py())
            raise self.error(row, f"the {role} is {value}; it must be a string or an integer (see --{role}_column)")
        return ids


def shown(value: object) -> str:
    """A value as a message quotes it."""
    text = repr(value)
    return "missing" if text in ("None", "''") else text if len(text) <= 60 else f"{text[:60]}…"
