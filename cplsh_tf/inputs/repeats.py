"""Finds ids that a stream has given before."""

from collections.abc import Hashable, Iterable

import numpy as np

from cplsh_tf.inputs.block import Block, shown
from cplsh_tf.inputs.ids import Ids


class Repeats:
    """Remembers a hash of each id and of its value: 16 bytes a row, whatever the row holds."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._runs: list[tuple[np.ndarray, np.ndarray]] = []  # Sorted keys and their digests, longest run first.
        self._dropped = 0

    def new_rows(self, block: Block, ids: Ids, values: Iterable[Hashable]) -> np.ndarray:
        """The rows whose id is new. An id that comes again with another value is an error."""
        digests = _hashes(values)
        keys, firsts, inverse = np.unique(_hashes(ids.to_pylist()), return_index=True, return_inverse=True)
        expected, new = digests[firsts], np.ones(len(keys), bool)
        for old_keys, old_digests in self._runs:
            at = np.searchsorted(old_keys, keys).clip(max=len(old_keys) - 1)
            met = old_keys[at] == keys
            expected[met], new[met] = old_digests[at[met]], False
        for row in np.flatnonzero(digests != expected[inverse])[:1]:
            problem = f"the id {shown(ids[row].as_py())} comes again with different {self._what}"
            raise block.error(row, f"{problem}; keep one row for each id (or see --id_column)")
        self._remember(keys[new], expected[new])
        self._dropped += len(ids) - int(new.sum())
        return np.sort(firsts[new])

    def _remember(self, keys: np.ndarray, digests: np.ndarray) -> None:
        # Merging only runs of like length keeps the whole stream at n log n.
        while self._runs and len(self._runs[-1][0]) <= 2 * len(keys):
            old_keys, old_digests = self._runs.pop()
            at = np.searchsorted(old_keys, keys)
            keys, digests = np.insert(old_keys, at, keys), np.insert(old_digests, at, digests)
        if len(keys):
            self._runs.append((keys, digests))

    def notes(self, origin: str) -> tuple[str, ...]:
        return (f"{origin}: left out {self._dropped:,} rows that repeat an earlier one",) if self._dropped else ()


def _hashes(values: Iterable[Hashable]) -> np.ndarray:
    return np.fromiter(map(hash, values), np.int64)
