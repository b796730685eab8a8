"""Files and folders that appear whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

# Neither a reader of ours nor TF Serving looks at a name that starts so.
PARTIAL_PREFIX = ".partial-"


@contextlib.contextmanager
def published(destination: Path) -> Iterator[Path]:
    """Yields a path to write a file or a folder at, and renames it to `destination` if the block succeeds."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=PARTIAL_PREFIX, dir=destination.parent))
    try:
        draft = staging / destination.name
        yield draft
        for path in [*draft.rglob("*"), draft]:
            _flush(path)
        draft.replace(destination)
        _flush(destination.parent)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _flush(path: Path) -> None:
    """Without this, a power cut could keep the rename and lose the bytes."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
