"""The model that a graph's training starts from: a fresh one, or a trained one grown to fit."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from cplsh_tf.config.recipes import structure_settings
from cplsh_tf.config.settings import Settings
from cplsh_tf.config.specs import FeatureSpec, VectorSpec
from cplsh_tf.console import Console
from cplsh_tf.data.corpus import Corpus
from cplsh_tf.data.vertex_inputs import VertexInputs
from cplsh_tf.errors import InputError
from cplsh_tf.features import starts, vertices
from cplsh_tf.features.fitting import fit_featurizers, packed, unpacked
from cplsh_tf.inputs import Graph, Ids, positions
from cplsh_tf.model.encoder import Encoder
from cplsh_tf.model.featurizers import Featurizer
from cplsh_tf.model.skipgram import SkipGram
from cplsh_tf.model.towers import Sizes
from cplsh_tf.store.stored import Stored
from cplsh_tf.training.trainer import Trainer
from cplsh_tf.training.word2vec import word_vectors

_UNHASHED = -1
_STRUCTURE = "structure."


@dataclasses.dataclass(frozen=True)
class Features:
    """The content of every vertex, as the model takes it."""

    featurizers: Mapping[str, Featurizer]
    rows: np.ndarray
    borrowed: np.ndarray  # Whether a row is its neighbours', or made up, for want of content.
    directions: np.ndarray
    terms: np.ndarray | None = None  # Each vertex's, if they get rows.

    @classmethod
    def fit(cls, corpus: Corpus, settings: Settings, trainer: Trainer) -> "Features":
        graph, console, spec = corpus.graph, trainer.console, settings.spec(FeatureSpec)
        words = functools.partial(word_vectors, console=console)
        with console.stage("Fitting features"):
            featurizers = unpacked(trainer.fit_once("featurizers", lambda: packed(fit_featurizers(graph, spec, words))))
        rows = vertices.featurize(featurizers, graph.content, graph.texts, len(graph.ids), console)
        borrowed = vertices.borrow_features(rows, corpus.undirected, spec.seed)
        directions = np.eye(rows.shape[1], dtype=np.float32)
        if spec.content_start or settings.content_share or spec.hash_directions:
            with console.stage("Finding directions"):
                directions = trainer.fit_once(
                    "directions", lambda: {"shared": starts.shared_directions(rows, corpus.undirected, spec.seed)}
                )["shared"]
        terms = None
        if settings.term_rows and graph.texts is None:
            raise InputError("--term_rows needs --text")
        if settings.term_rows is not False and graph.texts is not None:
            terms = vertices.short_text_terms(featurizers["text"], graph.texts, bool(settings.term_rows))
        return cls(featurizers, rows, borrowed, directions, terms)


@dataclasses.dataclass(frozen=True)
class Structure:
    """A row for each vertex, trained on the links alone. It belongs to the catalogue, and not to the encoder."""

    model: SkipGram
    settings: Settings

    @classmethod
    def fresh(cls, settings: Settings, corpus: Corpus, budget: float) -> "Structure":
        bare = structure_settings(settings, corpus.census, budget)
        model = SkipGram.of(vars(bare), Sizes(features=0, own_rows=len(corpus.graph.ids)))
        starts.random_start(model)
        return cls(model, bare)

    @property
    def per_vertex(self) -> VertexInputs:
        return VertexInputs(own=np.arange(self.model.sizes.own_rows, dtype=np.int32))

    def rows(self, linked: np.ndarray) -> dict[str, np.ndarray]:
        """By end. They say nothing of a vertex without links."""
        return {
            end: tower.own.table.numpy() * linked[:, None] for end, tower in self.model.towers().items() if tower.own
        }


@dataclasses.dataclass(frozen=True)
class GraphModel:
    encoder: Encoder
    per_vertex: VertexInputs
    borrowed: np.ndarray | None = None
    structure: Structure | None = None

    def weights(self) -> dict[str, np.ndarray]:
        return {name: weight.numpy() for name, weight in self.encoder.named_weights().items()}

    def structure_weights(self) -> dict[str, np.ndarray]:
        weights = self.structure.model.named_weights() if self.structure else {}
        return {_STRUCTURE + name: weight.numpy() for name, weight in weights.items()}

    def catalogue_inputs(self, corpus: Corpus) -> dict[str, np.ndarray]:
        """What `Encoder.rough_vectors` takes, for every vertex."""
        linked = corpus.undirected.getnnz(1) > 0
        return self.per_vertex.arrays() | (self.structure.rows(linked) if self.structure else {})


def fresh_model(
    corpus: Corpus, settings: Settings, features: Features | None, structure_budget: float, console: Console
) -> GraphModel:
    count = settings.max_vertices or len(corpus.graph.ids)
    known = VertexInputs(features.rows, terms=features.terms) if features else VertexInputs()
    inputs, featurizers = _completed(known, corpus, settings, count), features.featurizers if features else {}
    skipgram = SkipGram.of(vars(settings), _sizes(inputs, featurizers, corpus, settings))
    encoder = Encoder(skipgram, featurizers)
    starts.random_start(skipgram)
    if features is None:
        return GraphModel(encoder, inputs)
    buckets = fit_to_content(encoder, features, settings.spec(FeatureSpec), console)
    structure = Structure.fresh(settings, corpus, structure_budget) if settings.structure_share else None
    return GraphModel(encoder, dataclasses.replace(inputs, buckets=buckets), features.borrowed, structure)


def known_inputs(
    earlier: Stored, featurizers: Mapping[str, Featurizer], ids: Ids, described: Graph | None, console: Console
) -> VertexInputs:
    """What a stored model holds for each of `ids`, with the content of the `described` in its place."""
    own, added = earlier.array("own") if earlier.has("own") else None, [(0, len(ids) - len(earlier.ids)), (0, 0)]
    if not featurizers:
        return VertexInputs(own=own)
    features = np.pad(earlier.array("features"), added)
    terms = np.pad(earlier.array("terms"), added, constant_values=-1) if earlier.has("terms") else None
    buckets = np.pad(earlier.array("buckets"), added) if earlier.has("buckets") else None
    if earlier.has("borrowed"):  # They borrow afresh, from the neighbours that they have now.
        features[np.flatnonzero(earlier.array("borrowed"))] = 0
    if described:
        rows = positions(described.ids, ids)
        features[rows] = vertices.featurize(featurizers, described.content, described.texts, len(rows), console)
        if terms is not None:
            terms[rows] = vertices.term_lists(featurizers["text"], described.texts, terms.shape[1])
        if buckets is not None:
            buckets[rows] = _UNHASHED
    return VertexInputs(features, buckets=buckets, own=own, terms=terms)


def grown_model(
    weights: Mapping[str, np.ndarray],
    featurizers: Mapping[str, Featurizer],
    known: VertexInputs,
    corpus: Corpus,
    settings: Settings,
    steps: int,
    structure_budget: float,
    console: Console,
) -> GraphModel:
    """Ready for more steps on a graph that has grown. The featurizers and hyperplanes stay as they are.

    Args:
      weights: The `weights` and `structure_weights` so far.
      featurizers: The encoder's.
      known: The own rows so far, and every vertex's terms, features and buckets. Features of zeros are filled in.
      corpus: The graph now.
      settings: The model's.
      steps: For the encoder.
      structure_budget: For the structure, if there is one.
      console: Shows the hashing.
    """
    features, rng = known.features, np.random.default_rng([settings.seed, len(corpus.graph.ids)])
    borrowed = None if features is None else vertices.borrow_features(features, corpus.undirected, settings.seed)
    inputs = _completed(known, corpus, settings, len(corpus.graph.ids))
    budget: dict[str, Any] = vars(settings) | {"steps": steps}
    encoder = Encoder(SkipGram.of(budget, _sizes(inputs, featurizers, corpus, settings)), featurizers)
    _carry(weights, "", encoder.named_weights(), encoder.skipgram, rng)
    if encoder.hash and features is not None and borrowed is not None and known.buckets is not None:
        buckets, changed = known.buckets.copy(), borrowed | (known.buckets[:, 0] == _UNHASHED)
        buckets[changed] = vertices.hash_features(encoder.hash, features[changed], encoder.spec, console)
        inputs = dataclasses.replace(inputs, buckets=buckets)
    structure = Structure.fresh(settings, corpus, structure_budget) if settings.structure_share else None
    if structure:
        _carry(weights, _STRUCTURE, structure.model.named_weights(), structure.model, rng)
    return GraphModel(encoder, inputs, borrowed, structure)


def _carry(
    saved: Mapping[str, np.ndarray],
    prefix: str,
    grown: Mapping[str, keras.Variable],
    model: SkipGram,
    rng: np.random.Generator,
) -> None:
    # The tree is built anew for the new visits, so its old rows mean nothing. The steps start again, for the rate.
    afresh = {id(weight) for weight in [model.steps_done, *(model.tree.weights if model.tree else ())]}
    towers = () if model.sizes.features else model.towers().values()
    sole_rows = {id(tower.own.table) for tower in towers if tower.own}
    for name, weight in grown.items():
        if prefix + name in saved and id(weight) not in afresh:
            kept = saved[prefix + name]
            added = np.zeros((weight.shape[0] - len(kept), *kept.shape[1:]), kept.dtype)
            if id(weight) in sole_rows:
                added = starts.uniform_rows(rng, len(added), model.spec)
            weight.assign(np.concatenate([kept, added]))


def _completed(known: VertexInputs, corpus: Corpus, settings: Settings, count: int) -> VertexInputs:
    """With the rows that do not follow from content."""
    if known.features is not None:
        own = vertices.own_rows(corpus.undirected, settings.own_rows, known.own)
        return VertexInputs(known.features, own=own if own.any() else None, terms=known.terms)
    if settings.hash_tables:
        return VertexInputs(buckets=vertices.random_buckets(count, settings.spec(VectorSpec)))
    return VertexInputs(own=np.arange(count, dtype=np.int32))


def _sizes(inputs: VertexInputs, featurizers: Mapping[str, Featurizer], corpus: Corpus, settings: Settings) -> Sizes:
    return Sizes(
        features=0 if inputs.features is None else inputs.features.shape[1],
        own_rows=0 if inputs.own is None else int(inputs.own.max()) + 1,
        tree_nodes=len(inputs) - 1 if settings.hierarchical else 0,
        has_demand=corpus.demand is not None,
        terms=0 if inputs.terms is None else featurizers["text"].width,
        most_terms=0 if inputs.terms is None else inputs.terms.shape[1],
    )


def fit_to_content(encoder: Encoder, features: Features, fitting: FeatureSpec, console: Console) -> np.ndarray | None:
    """Sets the hyperplanes and the starting rows. Returns each vertex's buckets."""
    spec, directions, buckets = encoder.spec, features.directions, None
    if encoder.directions is not None:
        encoder.directions.assign(starts.leading(directions, spec.dim))
    if encoder.hash:
        if fitting.hash_directions:
            hashed = directions[:, : fitting.hash_directions]
            encoder.hash.hyperplanes.assign(hashed @ encoder.hash.hyperplanes.numpy()[: hashed.shape[1]])
        buckets = vertices.hash_features(encoder.hash, features.rows, spec, console)
    for tower in encoder.skipgram.towers().values():
        if tower.terms and features.terms is not None:
            tower.terms.rarities.assign(starts.rarities(features.terms, tower.terms.rows))
    if fitting.content_start:
        starts.content_start(encoder, directions, features.rows, buckets)
    return buckets
