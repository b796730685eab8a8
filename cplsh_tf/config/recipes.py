"""Turns a method, a preset and the size of the data into full settings. docs/model.md states these rules."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from cplsh_tf.config.sessions import learned_defaults
from cplsh_tf.config.settings import Settings
from cplsh_tf.config.specs import VectorSpec
from cplsh_tf.errors import InputError
from cplsh_tf.memory import require_memory

_MAX_TABLE_ROWS = 2**31 - 1
_LEAST_STEPS = 100
_SMALL_GRAPH = 100_000  # Vertices. Up to here, quality is worth a few times the cost.
_MANY_WALKS = 500_000  # Enough for hundreds of large steps, which cost less for each walk.
_PIECE_LENGTHS = (11, 40)
_ONE_TABLE_PACE = 0.45  # Its row moves as a source and as a target.
_HELD_OUT = (150, 2000)  # Fewer edges would say too little, and more would say nothing new.


@dataclasses.dataclass(frozen=True)
class Census:
    """All that the rules may know about the data."""

    vertices: int
    edges: int  # Distinct, and each undirected one once.
    has_content: bool = False
    has_text: bool = False
    from_events: bool = False
    sequences: int = 0  # Walks that the user supplied.
    whole_graph: bool = True  # Whether every edge is in memory.


# Skip-gram as the papers share it, with none of the default's additions.
_PLAIN: dict[str, Any] = {
    "content_dim": 200,
    "hash_tables": 0,
    "hash_bits": 7,
    "hash_directions": 0,
    "content_start": False,
    "linear_map": False,
    "bucket_dropout": 0.0,
    "own_rows": 0,
    "cosine_scale": 0.0,
    "content_share": 0.0,
    "hops": 0,
    "popularity": 0.0,
    "tolerance": 0.0,
    "stop_chance": 0.15,
    "every_position": True,
    "pairs_per_walk": 1.0,
    "start_power": 0.0,
    "subsample": 0.0,
    "objective": "negative_sampling",
    "negatives": 5.0,
    "negative_power": 0.75,
    "negatives_per_walk": 4,
    "negative_pool": 4,
    "optimizer": "adagrad",
    "learning_rate": 0.15,
    "decay": True,
    "batch_walks": 256,
}
_BY_PAIRS: dict[str, dict[str, Any]] = {
    "rooted": {"walk_length": 16, "walks_per_vertex": 40, "negative_power": 0.0},
    "edge": {
        "walk_length": 2,
        "walks_per_vertex": 400,
        "every_position": False,
        "start_power": 1.0,
        "batch_walks": 4096,
        "negatives_per_walk": 1,
        "negative_pool": 16,
    },
    "window": {
        "walk_length": 40,
        "walks_per_vertex": 40,
        "negatives_per_walk": 0,
        "subsample": 1.5,
        "negatives": 12.0,
        "optimizer": "sgd",  # Adagrad lets rare vertices learn their few pairs by heart.
        "learning_rate": 0.25,  # Adagrad's; that of SGD follows the budget.
    },
}
_PAPER: dict[str, dict[str, Any]] = {
    "rooted": {
        "walk_length": 24,
        "every_position": False,
        "pairs_per_walk": 100.0,
        "walks_per_vertex": 300,
        "tolerance": 0.02,
        "negatives_per_walk": 1,
        "negative_pool": 128,
        "batch_walks": 128,
        "optimizer": "sgd",
        "learning_rate": 0.001,
        "decay": False,
    },
    "edge": {},
    "window": {
        "objective": "hierarchical_softmax",
        "walks_per_vertex": 80,
        "subsample": 0.0,
        "batch_walks": 16,
        "learning_rate": 0.025,
    },
}
_NODE2VEC_PAPER: dict[str, Any] = {"walk_length": 80, "walks_per_vertex": 10, "negatives": 5.0, "subsample": 0.0}


def resolve(given: Mapping[str, Any], census: Census) -> Settings:
    """The user's settings, and the rules' for the rest."""
    asked = Settings(**given)
    chosen: dict[str, Any] = _PLAIN | _BY_PAIRS[asked.traits.pairs] | {"ranker": "mean"}
    if learned := learned_defaults(given, census.from_events, census.vertices):
        return Settings(**{**chosen, "held_out_edges": 0, **learned, **given})
    hashes = asked.traits.terms == "random" or (asked.traits.terms == "content" and census.has_content)
    if hashes:
        chosen["hash_tables"] = 20
    if asked.featurizer == "word2vec":
        chosen["content_dim"] = 80
    if asked.preset == "paper":
        chosen |= _NODE2VEC_PAPER if asked.method == "node2vec" else _PAPER[asked.traits.pairs]
    elif asked.method == "cplsh":
        chosen |= _default_cplsh(census)
    elif hashes:  # The paper's control. Random buckets share nothing useful, so they need more room.
        chosen |= _PAPER["rooted"] | {"hash_bits": _hash_bits(census) + 3}
    plain_window = (asked.traits.pairs, asked.preset) == ("window", "default") and not asked.hierarchical
    if given.get("one_table", plain_window):
        walks = given.get("walks_per_vertex", chosen["walks_per_vertex"]) * census.vertices
        chosen |= {"one_table": True, "batch_walks": 1024 if walks >= _MANY_WALKS else 256}
    if (asked.method, asked.preset) != ("cplsh", "default") or census.from_events or census.vertices > _SMALL_GRAPH:
        chosen["term_rows"] = False  # Elsewhere the length of the texts decides.
    if census.sequences or asked.max_vertices:
        chosen |= {"every_position": True, "pairs_per_walk": 1.0, "tolerance": 0.0}
        if "steps" in chosen:  # None of the user's walks goes unread.
            chosen["steps"] = max(
                chosen["steps"], math.ceil(census.sequences / (asked.batch_walks or chosen["batch_walks"]))
            )
    if asked.max_vertices:
        chosen |= {"decay": False, "hops": 0, "popularity": 0.0, "steps": 2**31 - 1}
    elif "walks_per_vertex" in given:
        chosen.pop("steps", None)
    settings = _with_budget(Settings(**chosen | dict(given)), census, "walks_per_vertex" in given, given)
    published_rate = (asked.method, asked.preset) == ("deepwalk", "paper")
    if (asked.traits.pairs, settings.optimizer) == ("window", "sgd") and not published_rate:
        rate = given.get("learning_rate", _window_rate(settings, census))
        settings = dataclasses.replace(settings, learning_rate=rate)
    _check(settings, census, hashes)
    return dataclasses.replace(
        settings, held_out_edges=_held_out_edges(settings, census), piece_length=_piece_length(settings, census)
    )


def structure_settings(settings: Settings, census: Census, budget: float) -> Settings:
    """For the rows that are trained on the links alone: as without content, for a share of that budget."""
    kept = ("dim", "seed", "directed", "cosine_scale", "popularity", "walk_length")
    bare = dataclasses.replace(census, has_content=False, has_text=False)
    resolved = resolve({name: getattr(settings, name) for name in kept}, bare)
    return dataclasses.replace(resolved, steps=max(min(_LEAST_STEPS, resolved.steps), round(budget * resolved.steps)))


def _held_out_edges(settings: Settings, census: Census) -> int:
    judged = (settings.method, settings.preset) == ("cplsh", "default") and settings.cosine_scale
    if not judged or census.from_events or settings.max_vertices or not census.whole_graph:
        if settings.held_out_edges:
            raise InputError("--held_out_edges needs a graph, and --method=cplsh with its default preset and a cosine")
        return 0
    if settings.held_out_edges is not None:
        return min(settings.held_out_edges, census.edges // 2)
    tenth = census.edges // 10
    return min(tenth, _HELD_OUT[1]) if tenth >= _HELD_OUT[0] else 0


def _crossings(settings: Settings, census: Census) -> float:
    """How often an edge is walked."""
    return settings.steps * settings.batch_walks * settings.walk_length / max(census.edges, 1)


def _window_rate(settings: Settings, census: Census) -> float:
    """The more often an edge is walked, the less each time should move its ends. A stream's length is not known."""
    rate = 0.025 if settings.max_vertices else min(0.05, 0.13 / math.sqrt(_crossings(settings, census)))
    return rate * _ONE_TABLE_PACE if settings.one_table else rate


def _piece_length(settings: Settings, census: Census) -> int:
    """A piece is also another's negatives. Short ones are quick but noisy, which only many crossings average out."""
    paired = settings.every_position and not (settings.negatives_per_walk or settings.hierarchical)
    fits = settings.traits.pairs == "window" and paired
    if settings.piece_length is not None:
        if settings.piece_length and not (fits and settings.piece_length > settings.window):
            raise InputError(
                "--piece_length needs deepwalk or node2vec with no drawn negatives, and a shorter --window"
            )
        return settings.piece_length
    wanted = math.inf if settings.max_vertices else 1000 / _crossings(settings, census)
    length = max(round(min(wanted, _PIECE_LENGTHS[1])), _PIECE_LENGTHS[0], settings.window + 1)
    return length if fits and length < settings.walk_length else 0


def _hash_bits(census: Census) -> int:
    """A table grows with the cube root of the vertices, so the tables become a vanishing share of the graph."""
    return max(2, round(math.log2(2.5 * census.vertices ** (1 / 3))))


def _hops(census: Census) -> int:
    """As far as a walk must go to reach some 2,000 vertices."""
    hops = min(max(int(math.log(2000, max(2 * census.edges / census.vertices, 2))), 2), 8)
    # On a sparse graph walks mostly turn back, so it takes more; on a small one, they cost little.
    return 2 * hops if hops >= 5 and census.vertices <= _SMALL_GRAPH else hops


def _default_cplsh(census: Census) -> dict[str, Any]:
    chosen = {
        "cosine_scale": 8.0,
        "popularity": 0.08,
        "hops": _hops(census) if census.whole_graph else 0,
        "stop_chance": 0.3,
        "walk_length": 12,
        "batch_walks": 160,
        "negative_power": 0.75,
        "negatives_per_walk": 1,
        "negative_pool": 160,
    }
    if census.has_content:
        chosen |= {
            "content_dim": 512 if census.has_text and census.vertices <= _SMALL_GRAPH else 256,
            "hash_tables": 32,
            "hash_bits": _hash_bits(census),
            "hash_directions": 32,
            "content_start": True,
            "linear_map": True,
            "bucket_dropout": 0.75,
            "own_rows": max(20_000, census.vertices // 50),
            "content_share": 0.8,
            "learning_rate": 0.07,
            "steps": max(_LEAST_STEPS, round(16 * census.edges**0.25)),
        }
    if census.from_events:
        # A log's graph is dense and noisy: near pairs say the most, and neighbours' means blur them.
        chosen |= {"hops": 0, "stop_chance": 0.7, "walk_length": 4, "start_power": 0.5, "negative_power": 1.0}
        chosen |= {"batch_walks": 512, "negative_pool": 256, "negatives": 40.0, "walks_per_vertex": 150}
        chosen |= {"cosine_scale": 6.0}
        if census.has_content:
            chosen |= {"content_share": 0.5, "learning_rate": 0.1, "steps": 3 * chosen["steps"]}
    return chosen


def _with_budget(settings: Settings, census: Census, exact: bool, given: Mapping[str, Any]) -> Settings:
    """Fixes the batch and the steps. A small budget takes smaller batches, since it needs the steps more."""
    batch, steps = settings.batch_walks, settings.steps
    if steps is None:
        walks = settings.walks_per_vertex * census.vertices
        if census.sequences and not exact:
            walks = max(census.sequences, min(walks, 5 * census.sequences))
        if "batch_walks" not in given:
            while batch > 8 and walks < _LEAST_STEPS * batch:
                batch //= 2
        steps = math.ceil(walks / batch)
    if not (settings.negatives_per_walk or settings.hierarchical):
        batch += batch % 2  # Walks go in twos, each as the other's negatives.
    pool = math.gcd(settings.negative_pool, batch) if settings.negative_pool < batch else batch
    return dataclasses.replace(settings, batch_walks=batch, steps=steps, negative_pool=pool)


def _check(settings: Settings, census: Census, hashes: bool) -> None:
    shape = settings.spec(VectorSpec)
    content = settings.traits.terms == "content" and census.has_content
    of_content = ("linear_map", "content_start", "content_share", "structure_share", "unaveraged_share")
    needs_content = [name for name in of_content if getattr(settings, name)]
    if not hashes and settings.hash_tables:
        needs_content.append("hash_tables")
    if needs_content and not content:
        raise InputError(f"--{needs_content[0]} needs --method=cplsh with --content or --text")
    if settings.term_rows and not content:
        raise InputError("--term_rows needs --method=cplsh with --text")
    if settings.unaveraged_share and not settings.content_share:
        raise InputError("--unaveraged_share needs a --content_share above 0")
    if (settings.p, settings.q) != (1, 1) and (
        settings.method != "node2vec" or settings.max_vertices or census.sequences
    ):
        raise InputError("--p and --q shape the walks of --method=node2vec on --edges or --events")
    if hashes and not (settings.hash_tables or settings.linear_map):
        raise InputError("--hash_tables=0 needs --linear_map, or nothing would be left to make a vector from")
    if settings.one_table and (settings.traits.pairs != "window" or settings.hierarchical):
        raise InputError("--one_table needs --method=deepwalk or node2vec, with --objective=negative_sampling")
    if settings.hierarchical and (settings.cosine_scale or shape.tied):
        raise InputError("--objective=hierarchical_softmax needs --cosine_scale=0, and a method other than line1")
    rows = shape.buckets if hashes else max(census.vertices, settings.max_vertices)
    what = f"--hash_tables={settings.hash_tables} with --hash_bits={settings.hash_bits}" if hashes else "a row a vertex"
    # Twice the tables' size: a checkpoint holds a copy.
    require_memory(rows * settings.dim * 4 * (2 if shape.tied else 4), f"{what} and --dim={settings.dim}")
    if rows > _MAX_TABLE_ROWS:
        raise InputError(f"{what} makes a table of {rows:,} rows; the limit is {_MAX_TABLE_ROWS:,}")
    positions = settings.batch_walks * (settings.walk_length + settings.negatives_per_walk)
    scores = settings.walk_length + settings.negative_pool * settings.negatives_per_walk
    require_memory(
        positions * (scores + settings.dim) * 16,
        f"--batch_walks={settings.batch_walks} with --walk_length={settings.walk_length}",
    )
