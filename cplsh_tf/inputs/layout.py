"""Finds a text table's delimiter, header and first row of data, from its first lines."""

import collections
import dataclasses
import re

from cplsh_tf.errors import InputError
from cplsh_tf.inputs import limits
from cplsh_tf.inputs.block import shown
from cplsh_tf.inputs.columns import Schema, names_roles
from cplsh_tf.inputs.header import is_header
from cplsh_tf.inputs.options import DELIMITERS, ReadOptions
from cplsh_tf.inputs.records import Dialect, split

# `#tag` may be an id, so a sure comment has a blank after its mark. Chats put code fences around a table.
COMMENT = r"(?:#+|%+)(?:[ \t]|$)|```\w*$"
_SAMPLE_LINES, _SAMPLE_LENGTH, _TITLE_ROWS = 200, 1 << 17, 20
# A delimiter, its name, and another that is as likely if every line has this form.
_RIVALS = {
    ";": ("semicolon", "comma", r"[^;]*,.*"),
    "|": ("pipe", "comma", r"[^|]*,.*"),
    ",": ("comma", "space", r"([^ ,]+ +){2,}-?\d+,\d+"),
}

Row = tuple[int, list[str]]  # A line, from 0, and its cells.


@dataclasses.dataclass(frozen=True)
class Layout:
    dialect: Dialect
    width: int
    names: list[str] | None
    start: int  # The line, from 0, at which the data begins.
    hash_ids: bool  # Whether ids plainly start with `#` here.


def find_layout(text: str, origin: str, schema: Schema, options: ReadOptions) -> Layout | None:
    """The layout of the table that starts with `text`; None if there are only comments and blanks."""
    kind, skipped = schema.kind, options.skip_lines_of(schema.kind)
    lines = text.split("\n", skipped + _SAMPLE_LINES * 5)[:-1]
    delimiter = options.delimiter_of(kind)
    if skipped < len(lines) and (told := re.fullmatch(r'"?sep=([,;|\t])"?', lines[skipped])):  # Excel's own hint.
        delimiter, skipped = delimiter or told[1], skipped + 1
    top = next((at for at in range(skipped, len(lines)) if _is_filled(lines[at])), None)
    if top is None:
        return None
    count = min(_SAMPLE_LINES, max(_TITLE_ROWS, text.count("\n", 0, _SAMPLE_LENGTH)))
    sample = [line if at >= top and _is_filled(line) else "" for at, line in enumerate(lines[: top + count])]
    dialect, rows = _choose_dialect(sample, delimiter, origin, schema, options)
    if not rows:
        return Layout(dialect, len(schema.required), None, top, False)
    width = _usual_width(rows)
    hashed = sum(cells[0].startswith("#") for _, cells in rows)
    hash_ids = hashed * 2 > len(rows) or any(
        cell.startswith("#") for _, cells in rows if kind == "edges" and len(cells) == width for cell in cells[1:]
    )
    rows = [row for row in rows if len(row[1]) == width or not row[1][0].startswith("#")]
    at = _header_row(rows, width, origin, schema, options)
    if at is not None:
        line, names = rows[at]
        last = rows[at + 1][0] if at + 1 < len(rows) and any("\n" in name for name in names) else line + 1
        # Only the header, or only the rows, may end in a delimiter.
        if not any(names[width:]) and not any(any(cells[len(names) :]) for _, cells in rows[at:]):
            names = (names + [""] * width)[:width]
        return Layout(dialect, len(names), names, last, hash_ids)
    # NumPy and SNAP write the header as the last comment.
    remarks = [line.lstrip("#% \t") for line in lines[skipped:top] if line.strip()]
    for _, names in _rows(remarks[-1:], dialect, origin):
        if len(names) == width and options.header_of(kind) is None and names_roles(names, schema, options):
            return Layout(dialect, width, names, top, hash_ids)
    line, (title, *rest) = rows[0]
    if width > 1 and " " in title and not any(rest) and rows[1:] and rows[1][0] > line + 1:
        top = line + 1  # A lone phrase, with an empty row below it.
    return Layout(dialect, width, None, top, hash_ids)


def _is_filled(line: str) -> bool:
    return bool(line.strip(" \t")) and not re.match(COMMENT, line)


def _rows(lines: list[str], dialect: Dialect, origin: str) -> list[Row]:
    """The records that hold anything, whatever their widths."""
    text = "".join(f"{line}\n" for line in lines)
    rows: list[Row] = []
    for width in {1} | {misfit.width for misfit in split(text, dialect, 1).misfits}:
        limits.require_at_most(width, limits.MAX_TABLE_COLUMNS, "columns, which need a .npy or .npz file", origin)
        records = split(text, dialect, width)
        cells = zip(*(column.to_pylist() for column in records.columns), strict=True)
        rows += [(int(line), list(row)) for line, row in zip(records.lines, cells, strict=True) if any(row)]
    return sorted(rows)


def _usual_width(rows: list[Row]) -> int:
    counts = collections.Counter(len(cells) for _, cells in rows if not cells[0].startswith("#"))
    counts = counts or collections.Counter(len(cells) for _, cells in rows)
    return max(counts, key=lambda width: (counts[width], width > 1))


def _choose_dialect(
    sample: list[str], delimiter: str | None, origin: str, schema: Schema, options: ReadOptions
) -> tuple[Dialect, list[Row]]:
    """The delimiter that reveals a known header, or else the first in `DELIMITERS` that splits most rows."""
    filled = [line for line in sample if line]

    def attempt(mark: str) -> tuple[Dialect, list[Row]]:
        dialect = Dialect(mark, options.quotes, all(f"{mark} " in line for line in filled[-3:]))
        return dialect, _rows(sample, dialect, origin)

    if delimiter:
        return attempt(delimiter)
    tried = [attempt(mark) for mark in DELIMITERS.values() if mark != " " and any(mark in line for line in filled)]
    for dialect, rows in tried:
        if any(len(cells) > 1 and names_roles(cells, schema, options) for _, cells in rows[:_TITLE_ROWS]):
            return dialect, rows
    for dialect, rows in tried:
        if rows and _usual_width(rows) > 1:
            name, rival, sign = _RIVALS.get(dialect.delimiter, ("", "", ""))
            if rival and all(re.fullmatch(sign, line) for line in filled):
                advice = " or ".join(f"--delimiter={schema.kind}:{choice}" for choice in (name, rival))
                raise InputError(f"{origin}: {shown(filled[0])} could be split two ways; pass {advice}")
            return dialect, rows
    if schema.kind == "ids":  # One to a line, spaces and all.
        return attempt("\t")
    spaced = attempt(" ")
    return spaced if not tried or (spaced[1] and _usual_width(spaced[1]) > 1) else tried[0]


def _header_row(rows: list[Row], width: int, origin: str, schema: Schema, options: ReadOptions) -> int | None:
    """Which row is the header. Rows above it are titles."""
    kind, told = schema.kind, options.header_of(schema.kind)
    if told is False:
        return None
    top = rows[:_TITLE_ROWS]
    filled = max((sum(map(bool, cells)) for _, cells in rows if len(cells) == width), default=0)
    full = [at for at, (_, cells) in enumerate(top) if len(cells) == width and sum(map(bool, cells)) >= min(filled, 2)]

    def verdict(at: int, passed: int = 0) -> bool | None:
        cells = rows[at][1]
        below = [other for _, other in rows[max(at, passed) + 1 :] if len(other) == len(cells)]
        return told or is_header(cells, below, schema, options)

    named = (
        at for at, (_, cells) in enumerate(top) if names_roles(cells, schema, options) and verdict(at) is not False
    )
    at = next((at for at in named if len(top[at][1]) >= width or at == 0), full[0] if full else 0)
    line, cells = rows[at]
    above = [other for other in full if other < at]
    # Rows like data, right above known names, may be titles, but only the user can vouch for that.
    adjacent = above and line - rows[above[-1]][0] == at - above[-1]
    if adjacent and any(all(rows[other][1]) and verdict(other, at) is False for other in above):
        raise InputError(
            f"{origin}, line {line + 1}: {shown(cells)} looks like a header, but has rows above it; "
            f"pass --skip_lines={kind}:{line} if they are titles, or --header={kind}:no if it is data"
        )
    if (found := verdict(at)) is None:
        raise InputError(
            f"{origin}, line {line + 1}: {shown(cells)} could be a header or data; "
            f"pass --header={kind}:yes if it names the columns, or --header={kind}:no if it is data"
        )
    return at if found else None
