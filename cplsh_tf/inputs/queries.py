"""Requests for recommendations, as JSON Lines."""

import dataclasses
import difflib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from cplsh_tf.errors import InputError
from cplsh_tf.inputs import files
from cplsh_tf.inputs.block import shown
from cplsh_tf.inputs.options import DEFAULTS, ReadOptions

_FORM = 'each query is one line such as {"footprint": ["a", "b"], "candidates": ["c", "d"]}'


@dataclasses.dataclass(frozen=True)
class Query:
    footprint: tuple[str, ...]
    candidates: tuple[str, ...] | None = None  # None ranks the whole catalogue.


def read_queries(source: Any, options: ReadOptions = DEFAULTS) -> list[Query]:
    """Reads a path, "-" for standard input, or a list of dicts."""
    if files.is_path(source):
        return [_query(record, where) for record, where in _records(source, options)]
    records = source if isinstance(source, Iterable) and not isinstance(source, Mapping) else [source]
    return [_query(record, f"query {number}") for number, record in enumerate(records, 1)]


def _records(source: Any, options: ReadOptions) -> Iterator[tuple[object, str]]:
    for path in files.shards(source):
        chunks = files.text_chunks(path, "queries", options.encoding_of("queries"))
        for number, line in enumerate((line for chunk in chunks for line in chunk[:-1].split("\n")), 1):
            if line.strip() and not line.lstrip().startswith(("#", "//", "```")):
                where = f"{path}, line {number}"
                try:
                    record = json.loads(line)
                except (ValueError, RecursionError):
                    raise InputError(f"{where}: {shown(line)} is not JSON; {_FORM}") from None
                yield record, where


def _query(record: object, where: str) -> Query:
    if isinstance(record, Query):
        return record
    fields = {str(key).strip().lower(): value for key, value in record.items()} if isinstance(record, Mapping) else {}
    if "footprint" not in fields:
        raise InputError(f"{where}: {shown(record)} has no footprint; {_FORM}")
    # A misspelt key would silently rank the whole catalogue.
    if "candidates" not in fields and (near := difflib.get_close_matches("candidates", fields, 1, 0.8)):
        raise InputError(f"{where}: the key {near[0]!r} is not known; {_FORM}")
    candidates = None if fields.get("candidates") is None else _ids(fields, "candidates", where)
    return Query(_ids(fields, "footprint", where), candidates)


def _ids(fields: dict[str, Any], key: str, where: str) -> tuple[str, ...]:
    values = fields[key]
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{where}: {key} is {shown(values)}; it must be a list of ids")
    values = list(values)
    for value in values:
        broken = isinstance(value, str) and not value.isascii() and any("\ud800" <= c <= "\udfff" for c in value)
        if broken or isinstance(value, bool) or not isinstance(value, str | int | np.integer):
            raise InputError(f"{where}: {key} holds {value!r:.60}; ids are strings or integers")
    return tuple(map(str, values))
