"""Raw content to output vectors. Training, `embed` and the export all run this one layer."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from cplsh_tf.model.featurizers import Featurizer
from cplsh_tf.model.hashing import HyperplaneHash
from cplsh_tf.model.session_encoder import term_lists
from cplsh_tf.model.skipgram import SkipGram
from cplsh_tf.model.stepping import Read, plain_read, serving_read
from cplsh_tf.model.towers import Inputs, Sizes, Tower
from cplsh_tf.model.vectors import squared_lengths, strictly_unit, unit

_OWN_WEIGHT = 0.75  # Training shows an own row half of the time; a little more suits known vertices.
_LINK_CONTENT = 0.25  # Of the content's share in `embedding`: links need less of it than classes do.


def joined_features(featurizers: Mapping[str, Featurizer], raw: Mapping[str, Any]) -> tf.Tensor:
    """The features of `content` and `text`, whichever the model has, side by side."""
    parts = [featurizer.call(raw[name]) for name, featurizer in featurizers.items()]
    return parts[0] if len(parts) == 1 else unit(tf.concat(parts, -1))


def text_terms(featurizer: Featurizer, text: tf.Tensor, width: int) -> tf.Tensor:
    """`[batch, width]`: each text's known terms, padded with −1."""
    assert featurizer.terms
    words = featurizer.terms.call(text)
    row, place = words.pairs()
    return term_lists(row, tf.gather(words.terms, place), featurizer.width, tf.size(text), width)


@keras.saving.register_keras_serializable("cplsh_tf")
class Encoder(keras.layers.Layer):
    """A dict of raw `content` and/or `text` → a dict of `source`, `target` and `embedding`, each `[batch, dim]`."""

    def __init__(self, skipgram: SkipGram, featurizers: Mapping[str, Featurizer], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        spec, width = skipgram.spec, skipgram.sizes.features
        self.spec, self.skipgram, self.featurizers = spec, skipgram, dict(sorted(featurizers.items()))
        self.hash = None
        if width and spec.hash_tables:
            self.hash = HyperplaneHash(width, spec.hash_tables, spec.hash_bits, spec.seed)
        self.directions = self._constant("directions", (width, spec.dim)) if spec.content_share else None
        self.mixing = self._mixing()
        self.origin = self._constant("origin", (spec.dim,))
        self.newcomer_priors = self._constant("newcomer_priors", (3,))
        self.built = True

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return []  # Or the skip-gram's `loss` would take the place of that of a model which holds this layer.

    def _constant(self, name: str, shape: tuple[int, ...]) -> keras.Variable:
        return self.add_weight(shape=shape, initializer="zeros", trainable=False, name=name)

    def _mixing(self) -> dict[str, keras.Variable]:
        """The maps from `parts` to vectors, for "links" and "embedding". Until they are fitted, they change nothing.

        Beside structure each has a twin for vertices without links, which guesses their structure from their content.
        """
        spec = self.spec
        shapes: dict[str, tuple[int, int]] = {}
        if spec.structure_share:
            for name, dim in (("links", spec.trained_dim), ("embedding", spec.dim)):
                shapes |= {name: (dim + spec.trained_dim, dim), f"unlinked_{name}": (dim, dim)}
        elif spec.held_out_edges:
            shapes["links"] = (spec.trained_dim, spec.trained_dim)
        maps = {name: self._constant(f"{name}_mixing", shape) for name, shape in shapes.items()}
        for weight in maps.values():
            weight.assign(np.eye(*weight.shape))
        return maps

    def call(self, raw: Mapping[str, Any]) -> dict[str, tf.Tensor]:
        features = joined_features(self.featurizers, raw)
        inputs = {"features": features} | ({"buckets": self.hash.call(features)} if self.hash else {})
        if self.skipgram.sizes.terms:
            inputs["terms"] = text_terms(self.featurizers["text"], raw["text"], self.skipgram.sizes.most_terms)
        priors = tf.tile(self.newcomer_priors.value[None], [tf.shape(features)[0], 1])
        return self.finish(self.rough_vectors(inputs, serving_read), priors, features)

    def rough_vectors(self, inputs: Inputs, read: Read = plain_read) -> dict[str, tf.Tensor]:
        """The vectors before `finish`: `embedding`, `source`, and `target` unless it is the same as `source`.

        Under a cosine they have unit length. The catalogue averages them over neighbours.
        """
        return {name: self._mixed(name, rows) for name, rows in self.parts(inputs, read).items()}

    def _mixed(self, output: str, rows: tf.Tensor) -> tf.Tensor:
        name = "embedding" if output == "embedding" else "links"
        if name not in self.mixing:
            return rows
        if not self.spec.structure_share:
            return unit(tf.matmul(rows, self.mixing[name].value))
        dim = self.mixing[name].shape[1]
        mixed = tf.matmul(rows[:, :dim], self.mixing[f"unlinked_{name}"].value)
        if rows.shape[1] > dim:
            mixed = tf.where(squared_lengths(rows[:, dim:]) > 0, tf.matmul(rows, self.mixing[name].value), mixed)
        return unit(mixed)

    def parts(self, inputs: Inputs, read: Read = plain_read) -> dict[str, tf.Tensor]:
        """What the content gives each output, followed by the structure's rows if `inputs` has them, by end."""
        parts = self._trained_parts(inputs, read)
        structure = {end: unit(inputs[end]) for end in self._ends() if end in inputs}
        if not structure:
            return parts
        structure["embedding"] = unit(sum(structure.values()))
        return {name: tf.concat([rows, structure[name]], 1) for name, rows in parts.items()}

    def _plain_content(self, features: tf.Tensor) -> tf.Tensor:
        assert self.directions is not None
        return unit(tf.matmul(features, self.directions.value))

    def _trained_parts(self, inputs: Inputs, read: Read) -> dict[str, tf.Tensor]:
        spec = self.spec
        links = {end: tower.vectors(inputs, read, _OWN_WEIGHT) for end, tower in self._ends().items()}
        embedding = links["source"]
        if spec.cosine_scale:
            links = {end: unit(vectors) for end, vectors in links.items()}
            embedding = unit(links["source"] + links["target"]) if len(links) > 1 else links["source"]
        embedding = tf.pad(embedding, [[0, 0], [0, spec.popularity_columns]])
        if self.directions is not None:
            content = spec.content_share * self._plain_content(inputs["features"])
            embedding = unit((embedding if spec.cosine_scale else unit(embedding)) + content)
            if spec.cosine_scale:
                share = _LINK_CONTENT * content[:, : spec.trained_dim]
                links = {end: unit(vectors + share) for end, vectors in links.items()}
        return links | {"embedding": embedding}

    def rough_columns(self) -> dict[str, int]:
        return dict.fromkeys(self._ends(), self.spec.trained_dim) | {"embedding": self.spec.dim}

    def _ends(self) -> dict[str, Tower]:
        return {"source": self.skipgram.source} if self.spec.traits.one_vector else self.skipgram.towers()

    def finish(
        self, rough: Mapping[str, tf.Tensor], priors: tf.Tensor, features: tf.Tensor | None
    ) -> dict[str, tf.Tensor]:
        """Adds the content that is not averaged, and the priors.

        Those are `[batch, 3]`: how readily a vertex links out, is linked to, and is chosen in a shop.
        """
        spec = self.spec
        if spec.centred_vector:
            rough = {name: rows - self.origin.value for name, rows in rough.items()}
        links = {"source": rough["source"], "target": rough.get("target", rough["source"])}
        plain = rough["embedding"] - self.origin.value if spec.cosine_scale else rough["embedding"]
        if share := spec.unaveraged_share:
            content = self._plain_content(features)
            if spec.structure_share:
                content = unit(tf.matmul(content, self.mixing["embedding"].value[: spec.dim]))
            plain = (1 - share) * unit(plain) + share * content
        embedding = strictly_unit(plain)
        if spec.popularity_columns:
            outward, inward, demand = tf.split(priors, 3, 1)
            one = tf.ones_like(demand)
            links["source"] = tf.concat([links["source"], outward, one], 1)
            links["target"] = tf.concat([links["target"], one, inward], 1)
            if self.skipgram.sizes.has_demand:  # In the last column, a plain product with any footprint favours it.
                embedding = tf.concat([strictly_unit(plain[:, :-1]) * tf.sqrt(1 - demand * demand), demand], 1)
        return links | {"embedding": embedding}

    def named_weights(self) -> dict[str, keras.Variable]:
        weights = self.skipgram.named_weights() | {"origin": self.origin, "newcomer_priors": self.newcomer_priors}
        for kind, featurizer in self.featurizers.items():
            weights |= {f"{kind}.{name}": weight for name, weight in featurizer.named_weights().items()}
        weights |= {f"mixing.{name}": weight for name, weight in self.mixing.items()}
        if self.hash:
            weights["hyperplanes"] = self.hash.hyperplanes
        return weights | ({} if self.directions is None else {"directions": self.directions})

    def assign(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, weight in self.named_weights().items():
            weight.assign(arrays[name])

    def architecture(self) -> dict[str, Any]:
        """As plain JSON, all that `rebuild` needs beside the settings."""
        featurizers = {kind: featurizer.sizes() for kind, featurizer in self.featurizers.items()}
        return {"sizes": dataclasses.asdict(self.skipgram.sizes), "featurizers": featurizers}

    @classmethod
    def rebuild(cls, settings: Mapping[str, Any], architecture: Mapping[str, Any], **kwargs: Any) -> "Encoder":
        featurizers = {kind: Featurizer(**sizes) for kind, sizes in architecture["featurizers"].items()}
        return cls(SkipGram.of(settings, Sizes(**architecture["sizes"])), featurizers, **kwargs)

    def get_config(self) -> dict[str, Any]:
        saved = self.skipgram.get_config()["settings"]
        return {"name": self.name, "settings": saved, "architecture": self.architecture()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Encoder":
        return cls.rebuild(config["settings"], config["architecture"], name=config["name"])
