"""What each stage needs of the settings, with every value known. `Settings` describes the fields.

Keras files hold the specs of their layers, so a field added to one of those needs a default.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

from cplsh_tf.config.methods import METHODS, Method

OWN_SHARE = 0.25  # Of itself, that a vertex keeps in the averaging.


@dataclasses.dataclass(frozen=True)
class Spec:
    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """Takes the settings that have the names of its fields."""
        names = (field.name for field in dataclasses.fields(cls))
        return cls(**{name: settings[name] for name in names if settings.get(name) is not None})


@dataclasses.dataclass(frozen=True)
class FeatureSpec(Spec):
    """How content becomes features, and what else is fitted to them before training."""

    seed: int
    preset: str
    featurizer: str
    content_dim: int
    centre: bool
    hash_directions: int
    content_start: bool
    own_rows: int


@dataclasses.dataclass(frozen=True)
class VectorSpec(Spec):
    """What a vertex's vectors are made of."""

    method: str
    preset: str
    dim: int
    seed: int
    directed: bool
    centre: bool
    hash_tables: int
    hash_bits: int
    linear_map: bool
    cosine_scale: float
    content_share: float
    hops: int
    popularity: float
    objective: str
    held_out_edges: int = 0
    structure_share: float = 0.0
    unaveraged_share: float = 0.0
    one_table: bool = False

    @property
    def traits(self) -> Method:
        return METHODS[self.method]

    @property
    def tied(self) -> bool:
        """A cosine needs a second table only to tell the two directions apart."""
        return self.traits.tied or self.one_table or (self.cosine_scale > 0 and not self.directed)

    @property
    def hierarchical(self) -> bool:
        return self.objective == "hierarchical_softmax"

    @property
    def centred_vector(self) -> bool:
        """DeepWalk's rows share a large offset, which would swamp the product of two of them."""
        plain = not (self.cosine_scale or self.hops)
        return self.centre and plain and (self.traits.pairs, self.preset) == ("window", "default")

    @property
    def popularity_columns(self) -> int:
        """Columns of `source` and `target` that hold the two ends' degrees."""
        return 2 if self.popularity and self.cosine_scale and self.dim >= 8 else 0

    @property
    def trained_dim(self) -> int:
        return self.dim - self.popularity_columns

    @property
    def buckets(self) -> int:
        return self.hash_tables << self.hash_bits


@dataclasses.dataclass(frozen=True)
class AveragingSpec(Spec):
    """How known vertices are averaged with their neighbours."""

    hops: int
    link_hops: int = -1  # Where nothing chose them, they follow `hops`.
    link_own_share: float = OWN_SHARE

    @property
    def hops_of_links(self) -> int:
        """Links are local: further hops help classes, and blur these."""
        return min(self.hops, 2) if self.link_hops < 0 else self.link_hops


@dataclasses.dataclass(frozen=True)
class WalkSpec(Spec):
    """How walks are drawn."""

    seed: int
    directed: bool
    walk_length: int
    batch_walks: int
    start_power: float
    p: float = 1.0
    q: float = 1.0


@dataclasses.dataclass(frozen=True)
class BlockSpec(Spec):
    """What is drawn and looked up beside a batch of walks."""

    seed: int
    walk_length: int
    every_position: bool
    subsample: float
    objective: str
    negatives_per_walk: int
    negative_power: float
    bucket_dropout: float
    max_vertices: int
    piece_length: int = 0


@dataclasses.dataclass(frozen=True)
class PairSpec(Spec):
    """Which pairs of a walk count, and how much."""

    method: str
    directed: bool
    every_position: bool
    window: int
    stop_chance: float
    pairs_per_walk: float
    negatives: float
    negative_pool: int


@dataclasses.dataclass(frozen=True)
class StepSpec(Spec):
    """How far each step goes, and when the steps end."""

    steps: int
    learning_rate: float
    optimizer: str = "adagrad"
    decay: bool = True
    tolerance: float = 0.0
    max_vertices: int = 0

    @property
    def streamed(self) -> bool:
        """Whether the steps end only with their input."""
        return self.max_vertices > 0
