"""Everything that shapes a model or its training. Flags, help and the saved configuration derive from here."""

import dataclasses

from cplsh_tf.config.logs import LogSettings
from cplsh_tf.config.methods import METHODS, Method
from cplsh_tf.config.options import option
from cplsh_tf.config.sessions import SessionSettings
from cplsh_tf.config.specs import Spec


@dataclasses.dataclass(frozen=True)
class Settings(SessionSettings, LogSettings):
    """The settings of one model, as they were asked for. `recipes.resolve` fills in those whose default is None.

    The paper's m is `hash_tables`, its k is `hash_bits`, and its α is `stop_chance`.
    """

    method: str = option("cplsh", "The embedding method.", choices=tuple(METHODS))
    preset: str = option("default", "Our best settings, or the method's paper's.", choices=("default", "paper"))
    dim: int = option(128, "Columns of each output vector.", low=1, high=8192)
    seed: int = option(0, "Seed of every random choice.", low=0, high=2**32 - 1)
    directed: bool = option(False, "Keep the direction of edges and events.")

    featurizer: str = option("svd", "How content becomes features.", choices=("svd", "word2vec"))
    content_dim: int = option(None, "Features from each kind of content.", low=1, high=8192)
    centre: bool = option(True, "Centre the features before hashing, and default DeepWalk's vectors.")
    hash_tables: int = option(None, "Buckets that a vertex lies in (m); 0 for none.", low=0, high=4096)
    hash_bits: int = option(None, "Hyperplanes of each hash table (k).", low=1, high=62)
    hash_directions: int = option(None, "Hash this many of the directions that neighbours share; 0 for all.", low=0)

    content_start: bool = option(None, "Start from the content that neighbours share, not at random.")
    linear_map: bool = option(None, "Add a learned linear map of the features to the buckets' mean.")
    term_rows: bool | None = option(None, "Add a trained row for each term of the text. Default: for short texts.")
    bucket_dropout: float = option(None, "Share of a vertex's buckets left out at each step.", low=0, high=1)
    own_rows: int = option(None, "Most vertices, the best linked, that add a row of their own.", low=0)
    cosine_scale: float = option(None, "A pair scores this times its cosine; 0 for a plain product.", low=0, high=100)
    content_share: float = option(None, "Weight of the untrained content in `embedding`.", low=0, high=100)
    hops: int = option(None, "Hops over which known vertices are averaged with neighbours.", low=0, high=100)
    popularity: float = option(None, "Weight of degree in link scores, and of demand in a shop's.", low=0, high=1)

    held_out_edges: int | None = option(
        None, "Edges held out to weigh content, structure and hops, and to fit `links`; 0 for none.", low=0, high=10**5
    )
    structure_share: float | None = option(
        None, "Share, beside content, of rows that are trained on the links alone.", low=0, high=0.99
    )
    unaveraged_share: float | None = option(
        None, "Share of `embedding` that is a vertex's own content, added after the averaging.", low=0, high=1
    )
    link_hops: int | None = option(None, "The same as --hops, for `source` and `target`.", low=0, high=100)
    link_own_share: float | None = option(
        None, "Share of itself that a vertex keeps when `source` and `target` are averaged.", low=0, high=0.99
    )

    walk_length: int = option(None, "Vertices in a walk.", low=2, high=1000)
    walks_per_vertex: float = option(None, "Training budget, in walks from each vertex.", low=1e-9, high=1e9)
    steps: int = option(None, "Training budget, in steps; overrides --walks_per_vertex.", low=1, high=2**31 - 1)
    tolerance: float = option(None, "Stop early once the loss gains less than this share of its whole gain.", low=0)
    batch_walks: int = option(None, "Walks in a step, on each device.", low=1, high=2**20)
    window: int = option(10, "DeepWalk's reach, in positions on either side.", low=1)
    piece_length: int | None = option(None, "DeepWalk cuts its walks into pieces this long; 0 for whole.", low=0)
    p: float = option(1.0, "node2vec: a step back is 1/p times as likely.", low=0.01, high=100)
    q: float = option(1.0, "node2vec: a step away from the last vertex is 1/q times as likely.", low=0.01, high=100)
    stop_chance: float = option(None, "Chance that a rooted walk stops at each step (α).", low=1e-6, high=1)
    every_position: bool = option(None, "Every position of a walk is a source, not only the first.")
    pairs_per_walk: float = option(None, "Sampled pairs that one walk stands for.", low=1e-6, high=1e6)
    start_power: float = option(None, "Walks start in step with degree to this power; 0 for passes.", low=0, high=2)
    subsample: float = option(
        None, "Cap a vertex's weight as a source at this many mean vertices'; 0 for no cap.", low=0
    )

    one_table: bool | None = option(None, "DeepWalk and node2vec: a vertex has the same row at both ends of a pair.")
    objective: str = option(None, "The loss.", choices=("negative_sampling", "hierarchical_softmax"))
    negatives: float = option(None, "Negative pairs for each positive one.", low=0, high=1e4)
    negative_power: float = option(None, "Negatives are drawn in step with visits to this power.", low=0, high=2)
    negatives_per_walk: int = option(None, "Negatives drawn with each walk; 0 borrows another walk.", low=0, high=1000)
    negative_pool: int = option(None, "Walks that share their negatives.", low=1)
    optimizer: str = option(None, "The row-wise update rule.", choices=("adagrad", "sgd"))
    learning_rate: float = option(None, "The first step's rate.", low=0, high=1e30)
    decay: bool = option(None, "Let the rate fall linearly to zero.")
    max_vertices: int = option(0, "Train on --walks as a stream, read once, of at most this many vertices.", low=0)

    @property
    def traits(self) -> Method:
        return METHODS[self.method]

    @property
    def hierarchical(self) -> bool:
        return self.objective == "hierarchical_softmax"

    def spec[AnySpec: Spec](self, kind: type[AnySpec]) -> AnySpec:
        """The part of these settings that one stage needs. They must have been resolved."""
        return kind.of(vars(self))
