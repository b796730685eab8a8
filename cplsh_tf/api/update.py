"""Continues a stored model with new edges, events and items."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from cplsh_tf.api.arguments import split
from cplsh_tf.api.corpus import Corpus, Sources, no_edges, read_links
from cplsh_tf.api.demand import Clock, Demand, fading
from cplsh_tf.api.model import Model
from cplsh_tf.api.raw import aligned
from cplsh_tf.api.session import session
from cplsh_tf.console import Console
from cplsh_tf.errors import InputError
from cplsh_tf.inputs import Graph, Ids, ReadOptions, as_ids, assemble, positions, read_ids
from cplsh_tf.serving.stored import Stored
from cplsh_tf.settings import RunOptions, UpdateOptions

_UNTIMED_FADE = 0.9
_FORGOTTEN = 1e-4  # Of a mean new edge: lighter edges are dropped, so that the graph does not grow for ever.


def update(model_dir: str | Path, *, retire: Any = None, console: Console | None = None, **arguments: Any) -> Model:
    """Adds a version to `model_dir`, in the same vector space, and exports it. Repeating an update changes nothing.

    Args:
      model_dir: The folder of the model.
      retire: Ids, or a file of them, that are never to be recommended again.
      console: `Console(shown=True)` shows the progress.
      **arguments: Only what is new since the last run: `edges` or `events`, and `content` and `text` of new or changed
        items. Also any field of `UpdateOptions`, `RunOptions` and `ReadOptions`.
    """
    inputs, moving, running, reading = split(arguments, Sources, UpdateOptions, RunOptions, ReadOptions)
    sources, how, options = Sources(**inputs), UpdateOptions(**moving), ReadOptions(**reading)
    if sources.walks is not None or len(sources.links) > 1 or not (inputs or retire is not None):
        raise InputError(
            "an update takes --edges or --events, --content, --text and --retire, and at least one of them"
        )
    Model(model_dir)  # A mistyped folder must not be created.
    with session(model_dir, RunOptions(**running), console or Console()) as run:
        earlier = run.model().stored
        if earlier.settings.max_vertices or not earlier.manifest.census["whole_graph"]:
            raise InputError("this model was trained on walks and keeps no graph, so it cannot be updated")
        with run.console.stage("Reading"):
            news = _read_news(sources, options, earlier)
            items = aligned(*sources.described(options), earlier) if {"content", "text"} & inputs.keys() else None
            leaving = as_ids([]) if retire is None else read_ids(retire, options)
        fingerprint = news.fingerprint(how, leaving.to_pylist(), items and Corpus(items).fingerprint())
        # Old events must never count twice, but an item's text may go back to what it once was.
        if fingerprint in earlier.manifest.runs[0 if sources.links else -1 :]:
            run.already_done("This update has already been made.")
            return run.model()
        trainer = run.trainer(fingerprint)

        from cplsh_tf.api.continuing import continued_job

        corpus = _merged(earlier, news, items, how.fade)
        retired, notes = _retired(earlier, corpus.graph.ids, leaving)
        job = continued_job(earlier, corpus, items, run.console)
        steps = how.steps if how.steps is not None else -(-earlier.settings.steps // 4) * bool(sources.links)
        seed = (job.settings.seed + len(earlier.manifest.runs)) % 2**32
        history = trainer.fit(job, dataclasses.replace(job.settings, steps=steps, seed=seed)) if steps else []
        trainer.publish(dataclasses.replace(job, notes=(*job.notes, *notes)), history, earlier, retired)
    return run.model()


def _read_news(sources: Sources, options: ReadOptions, earlier: Stored) -> Corpus:
    edges, demand = no_edges(as_ids([])), None
    if sources.links:
        edges, demand = read_links(sources, options, earlier.settings, _clock(earlier))
    return Corpus(assemble(edges, None, None, earlier.settings.directed), demand)


def _clock(stored: Stored) -> Clock | None:
    return Clock(**stored.manifest.clock) if stored.manifest.clock else None


def _merged(earlier: Stored, news: Corpus, items: Graph | None, fade: float | None) -> Corpus:
    """Known vertices keep their numbers, and new ones follow."""
    ids, notes = earlier.ids, [*news.graph.notes, *(items.notes if items else ())]
    for more in (items.ids if items else as_ids([]), news.graph.ids):
        ids = pa.concat_arrays([ids, more.filter(positions(more, ids) < 0)])
    size, rows = len(ids), positions(news.graph.ids, ids)
    notes.append(f"{size - len(earlier.ids):,} vertices are new")

    adjacency, clock, new_clock = earlier.adjacency(), _clock(earlier), news.demand and news.demand.clock
    adjacency.resize(size, size)
    if news.graph.adjacency.nnz:
        added, late = news.graph.adjacency.tocoo(), 1.0
        if clock and new_clock:  # Both are weighed from the later of the two logs' ends.
            late = float(fading(clock.end - new_clock.end, clock.edge_half_life))
            fade = float(fading(new_clock.end - clock.end, clock.edge_half_life)) if fade is None else fade
        adjacency *= np.float32(_UNTIMED_FADE if fade is None else fade)
        adjacency.data[adjacency.data < _FORGOTTEN * np.median(added.data) * late] = 0
        adjacency = adjacency + sp.csr_matrix(
            (added.data * np.float32(late), (rows[added.row], rows[added.col])), (size, size)
        )

    demand = None
    if earlier.has("demand_total"):
        demand = Demand(earlier.array("demand_total"), earlier.array("demand_recent"), clock)
        demand = demand.placed(np.arange(len(earlier.ids)), size)
        demand = demand.followed_by(news.demand.placed(rows, size)) if news.demand else demand
    return Corpus(
        Graph(ids, adjacency, earlier.settings.directed, None, _texts(earlier, ids, items), tuple(notes)), demand
    )


def _texts(earlier: Stored, ids: Ids, items: Graph | None) -> pa.Array | None:
    if earlier.texts is None:
        return None
    texts, row = earlier.texts, np.r_[np.arange(len(earlier.ids)), np.full(len(ids) - len(earlier.ids), -1)]
    if items and items.texts is not None:
        row[positions(items.ids, ids)] = len(texts) + np.arange(len(items.ids))
        texts = pa.concat_arrays([texts, items.texts])
    return texts.take(pa.array(row, mask=row < 0)).fill_null("")


def _retired(earlier: Stored, ids: Ids, leaving: Ids) -> tuple[np.ndarray, list[str]]:
    retired, rows = np.pad(earlier.retired, (0, len(ids) - len(earlier.ids))), positions(leaving, ids)
    retired[rows[rows >= 0]] = True
    notes = [f"{retired.sum():,} vertices are retired"] if retired.any() else []
    if unknown := leaving.filter(rows < 0).to_pylist():
        notes.append(f"{len(unknown):,} ids to retire are unknown, such as {unknown[0]!r}")
    return retired, notes
