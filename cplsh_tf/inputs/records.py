"""Splits delimited text into fields with Arrow's CSV parser, and keeps the line of every record."""

import dataclasses
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv


@dataclasses.dataclass(frozen=True)
class Dialect:
    delimiter: str
    quotes: bool
    padded: bool = False  # A space follows each delimiter.


@dataclasses.dataclass(frozen=True)
class Misfit:
    """A record with another number of fields than was asked for."""

    line: int
    width: int
    text: str


@dataclasses.dataclass(frozen=True)
class Records:
    """Lines count from 0 at the start of the text."""

    columns: list[pa.Array]
    lines: np.ndarray
    misfits: list[Misfit]
    end: int  # The first line that was not used.
    unclosed: bool  # Whether a quote opens in the record at `end` and runs past the text.
    stray: int | None  # The line of a quote that swallowed later lines and was not closed properly.


def split(text: str, dialect: Dialect, width: int) -> Records:
    """The records of whole lines of text, with their fields trimmed. An empty line is a row of empty fields."""
    text = _tidy(text, dialect)
    odd: list[Any] = []

    def keep(row: Any) -> str:
        odd.append(row)
        return "skip"

    names = [str(at) for at in range(width)]
    # An empty line is added, and comes back as a row of its own unless a quote is still open.
    data = text.encode() + b"\n"
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char='"' if dialect.quotes else False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=keep,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    )
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    count = len(table) + len(odd)
    fits = np.ones(count, bool)
    fits[[row.number - 1 for row in odd]] = False
    starts, unclosed, stray = np.arange(count), False, None
    if '"' in text and count != text.count("\n") + 1:
        breaks = np.zeros(count, np.int64)
        breaks[fits] = sum(pc.count_substring(column, "\n").to_numpy() for column in columns)
        breaks[~fits] = [row.text.count("\n") for row in odd]
        starts += np.cumsum(breaks) - breaks
        unclosed = bool(starts[-1] != text.count("\n"))
        stray = _stray_quote(text, dialect, starts, np.flatnonzero(breaks[:-1]))
    misfits = [Misfit(int(starts[row.number - 1]), row.actual_columns, row.text) for row in odd if row.number < count]
    lines = starts[:-1][fits[:-1]]
    columns = [column[: len(lines)] for column in columns]
    if any(blank in text for blank in " \t" if blank != dialect.delimiter):
        columns = [pc.ascii_trim(column, " \t") for column in columns]
    return Records(columns, lines, misfits, int(starts[-1]), unclosed, stray)


def _tidy(text: str, dialect: Dialect) -> str:
    """Arrow knows neither runs of blanks as one delimiter, nor a blank before an opening quote."""
    if dialect.delimiter == " ":
        text = text.replace("\t", " ")
        if text.startswith(" ") or any(blanks in text for blanks in ("  ", " \n", "\n ")):
            return re.sub(r'(?m)("[^"\n]*")|^ +| +$|( ) +', r"\1\2", text)
    elif dialect.padded and '"' in text:
        return re.sub(rf'("[^"]*")|({re.escape(dialect.delimiter)}) +', r"\1\2", text)
    return text


def _stray_quote(text: str, dialect: Dialect, starts: np.ndarray, long_records: np.ndarray) -> int | None:
    """Arrow lets `"Big mug` run on to the inch mark of a later title, which would silently lose the rows between."""
    mark = re.escape(dialect.delimiter)
    field = rf'(?:"(?:[^"]++|"")*+" *|[^"{mark}\n][^{mark}\n]*+|)'
    proper, lines = re.compile(rf"{field}(?:{mark}{field})*+"), text.split("\n")
    records = ((int(starts[at]), "\n".join(lines[starts[at] : starts[at + 1]])) for at in long_records)
    return next((line for line, record in records if not proper.fullmatch(record)), None)
