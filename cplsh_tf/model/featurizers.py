"""Raw content to the features that are hashed."""

from typing import Any

import keras
import tensorflow as tf

from cplsh_tf.model.text import TextTerms
from cplsh_tf.model.vectors import by_largest, inverse_lengths, squared_lengths


@keras.saving.register_keras_serializable("cplsh_tf")
class Featurizer(keras.layers.Layer):
    """Weights the columns, projects them, and gives centred rows of unit length: `[batch, width] → [batch, dim]`.

    Scaling a row by a positive number changes nothing, and an empty row gives zeros.

    Args:
      width: Columns of the content, or terms of the text.
      dim: Columns of the result.
      damps: Whether values are counts, of which the square root is taken.
      reads_text: Whether the input is strings, `[batch]`, and not a dense or sparse matrix.
    """

    def __init__(self, width: int, dim: int, damps: bool = False, reads_text: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.dim, self.damps, self.reads_text = width, dim, damps, reads_text
        self.terms = TextTerms(width) if reads_text else None
        self.projection = self.add_weight(shape=(width, dim), initializer="ones", trainable=False, name="projection")
        self.centre = self.add_weight(shape=(dim,), initializer="zeros", trainable=False, name="centre")
        self.built = True

    def call(self, content: tf.Tensor | tf.SparseTensor) -> tf.Tensor:
        return self._centred(self._project_text(content)) if self.terms else self.of_rows(content)

    def of_rows(self, rows: tf.Tensor | tf.SparseTensor) -> tf.Tensor:
        """The features of a matrix, which for text holds the counts of its terms."""
        return self._centred(self._project(rows))

    def _centred(self, projected: tf.Tensor) -> tf.Tensor:
        projected = by_largest(projected)
        squares = squared_lengths(projected)
        centred = projected * inverse_lengths(squares) - self.centre.value
        return centred * (inverse_lengths(squared_lengths(centred)) * tf.sign(squares))

    def _project(self, rows: tf.Tensor | tf.SparseTensor) -> tf.Tensor:
        if not isinstance(rows, tf.SparseTensor):
            return tf.matmul(self._damp(by_largest(rows)), self.projection.value)
        row = rows.indices[:, 0]
        largest = tf.math.unsorted_segment_max(tf.abs(rows.values), row, rows.dense_shape[0])
        values = self._damp(tf.math.divide_no_nan(rows.values, tf.gather(largest, row)))
        return tf.sparse.sparse_dense_matmul(rows.with_values(values), self.projection.value)

    def _project_text(self, text: tf.Tensor) -> tf.Tensor:
        """Words share their sums, so only the terms that a text repeats cost a row each."""
        assert self.terms
        words, count = self.terms.call(text), tf.size(text, tf.int64)
        projection = tf.convert_to_tensor(self.projection.value)
        sums = words.sums(projection, count)
        if not self.damps:
            return sums
        repeats = words.repeats(count, self.width)
        return sums + tf.sparse.sparse_dense_matmul(
            repeats.with_values(tf.sqrt(repeats.values) - repeats.values), projection
        )

    def _damp(self, values: tf.Tensor) -> tf.Tensor:
        return tf.sign(values) * tf.sqrt(tf.abs(values)) if self.damps else values

    def named_weights(self) -> dict[str, keras.Variable]:
        vocabulary = {"vocabulary": self.terms.vocabulary} if self.terms else {}
        return {"projection": self.projection, "centre": self.centre, **vocabulary}

    def sizes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("width", "dim", "damps", "reads_text")}

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | self.sizes()
