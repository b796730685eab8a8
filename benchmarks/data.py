"""Generated inputs of any size. They show how cost grows, not how good the vectors are."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_GROUP, _WORDS = 200, 30_000


def _write(path: Path, **columns: object) -> Path:
    pyarrow.csv.write_csv(pa.table(columns), path)
    return path


def _near(vertices: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Mostly a vertex of the same group, and more often one of its first; else any. Groups are remainders."""
    groups = max(size // _GROUP, 1)
    inside = vertices % groups + groups * (rng.random(len(vertices)) ** 3 * (size // groups)).astype(np.int64)
    return np.where(rng.random(len(vertices)) < 0.85, inside, rng.integers(size, size=len(vertices)))


def graph(folder: Path, size: int, width: int = 96) -> dict[str, Path]:
    """Eight edge rows a vertex, and dense content."""
    rng, groups = np.random.default_rng(size), max(size // _GROUP, 1)
    tails = rng.integers(size, size=8 * size)
    content = rng.standard_normal((groups, width), np.float32)[np.arange(size) % groups]
    np.save(folder / "content.npy", content + 2 * rng.standard_normal((size, width), np.float32))
    edges = _write(folder / "edges.csv", source=tails, target=_near(tails, size, rng))
    return {"edges": edges, "content": folder / "content.npy"}


def shop(folder: Path, size: int, events: int) -> dict[str, Path]:
    """Visits of five events, and titles of six made-up words, of which three belong to the item's group."""
    rng = np.random.default_rng(size)
    letters = rng.integers(ord("a"), ord("z") + 1, (_WORDS, 6), np.uint8)
    words = pa.array(letters.view("S6").ravel()).cast(pa.string())
    own = rng.integers(_WORDS, size=(3, max(size // _GROUP, 1)))[:, np.arange(size) % max(size // _GROUP, 1)]
    common = (rng.random((3, size)) ** 4 * _WORDS).astype(np.int64)
    titles = pc.binary_join_element_wise(*(words.take(column) for column in [*own, *common]), " ")
    order = np.arange(events)
    items = _near(rng.integers(size, size=events // 5 + 1)[order // 5], size, rng)
    return {
        "events": _write(folder / "events.csv", session=order // 5, item=items, time=1_700_000_000 + order),
        "text": _write(folder / "titles.csv", id=np.arange(size), title=titles),
    }
