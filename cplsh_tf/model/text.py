"""Raw text to words and parts of words, with ops that a stock TF Serving links."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

# Scripts that put no space between words, and whose characters each carry meaning.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー]"
_NOT_WORDS = r"[^\p{L}\p{M}\p{N}\p{So}]+"
_LARGEST_HASH = 2**63 - 1


class Words(NamedTuple):
    """A batch of texts, in which each distinct word is cut into terms just once."""

    terms: tf.Tensor  # Those of the distinct words, one word after another.
    owners: tf.Tensor  # The distinct word that each of `terms` belongs to.
    distinct: tf.Tensor  # How many distinct words there are.
    used: tf.Tensor  # The words of the texts, one text after another, as numbers of distinct words.
    rows: tf.Tensor  # The text that each of `used` is in.

    def pairs(self) -> tuple[tf.Tensor, tf.Tensor]:
        """For each term of each text, the text's row and an index into `terms`."""
        sizes = tf.math.unsorted_segment_sum(tf.ones_like(self.owners), self.owners, self.distinct)
        ends = tf.gather(tf.cumsum(sizes), self.used)
        splits, places = tf.raw_ops.RaggedRange(
            starts=ends - tf.gather(sizes, self.used), limits=ends, deltas=tf.ones([], tf.int64)
        )
        return tf.gather(self.rows, _segment_ids(splits)), places

    def sums(self, table: tf.Tensor, texts: tf.Tensor) -> tf.Tensor:
        """`[texts, dim]`: the sum of each text's terms' rows of `table`."""
        of_words = tf.sparse.segment_sum(table, self.terms, self.owners, num_segments=self.distinct)
        return tf.sparse.segment_sum(of_words, self.used, self.rows, num_segments=texts)

    def repeats(self, texts: tf.Tensor, size: int) -> tf.SparseTensor:
        """`[texts, size]`, in no order: the counts of the terms that a text has more than once."""
        row, place = self.pairs()
        with tf.device("CPU:0"):  # Its transposition is a counting sort, six times as quick as `unique_with_counts`.
            matrix = tf.raw_ops.SparseTensorToCSRSparseMatrix(
                indices=tf.stack([row, tf.gather(self.terms, place)], 1),
                values=tf.ones_like(row, tf.float32),
                dense_shape=[texts + 1, size],
            )
            by_term = tf.raw_ops.SparseMatrixTranspose(input=matrix, type=tf.float32)
            starts, row, _ = tf.raw_ops.CSRSparseMatrixComponents(csr_sparse_matrix=by_term, index=0, type=tf.float32)
        again = tf.where(row[1:] == row[:-1])[:, 0] + 1
        term = tf.searchsorted(tf.cast(starts, tf.int64), again, "right", tf.int64) - 1
        # A term's first text may be the last of the term before.
        within = tf.where(again != tf.cast(tf.gather(starts, term), tf.int64))[:, 0]
        cells = tf.gather(tf.cast(tf.gather(row, again), tf.int64) * size + term, within)
        cells, _, counts = tf.unique_with_counts(cells)
        return tf.SparseTensor(
            tf.stack([cells // size, cells % size], 1), tf.cast(counts + 1, tf.float32), [texts, size]
        )


def hashed_words(text: tf.Tensor, widths: Sequence[int] = (3, 4, 5)) -> Words:
    """Splits `[batch]` strings into words. The terms are hashes of those, and of their n-grams of these `widths`."""
    import tensorflow_text  # Only here, so that a model of vectors loads without it.

    text = tensorflow_text.case_fold_utf8(tf.strings.unicode_transcode(text, "UTF-8", "UTF-8"))
    text = tf.strings.regex_replace(text, _NOT_WORDS, " ")
    text = tf.strings.regex_replace(text, f"({_UNSPACED}+)", r" \1 ")
    occurrences = tf.raw_ops.StringSplitV2(input=text, sep="")
    words, word_of = tf.unique(occurrences.values, out_idx=tf.int64)

    unspaced = tf.strings.regex_full_match(words, f"{_UNSPACED}+")
    marked = "<" + words + ">"
    parts = [
        (marked + "w", tf.range(tf.size(words, tf.int64))),
        _ngrams(tf.where(unspaced, "", marked), list(widths)),
        _ngrams(tf.where(unspaced, words, ""), [1, 2]),
    ]
    terms, owners = (tf.concat(column, 0) for column in zip(*parts, strict=True))
    order = tf.argsort(owners, stable=True)
    hashes, owners = tf.gather(term_hashes(terms), order), tf.gather(owners, order)
    return Words(hashes, owners, tf.size(words, tf.int64), word_of, occurrences.indices[:, 0])


def hashed_terms(text: tf.Tensor, widths: Sequence[int] = (3, 4, 5)) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The distinct words' term hashes; and for each term of each text, the text's row and an index into those."""
    words = hashed_words(text, widths)
    return words.terms, *words.pairs()


def term_hashes(terms: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(terms, _LARGEST_HASH)


def _ngrams(words: tf.Tensor, widths: list[int]) -> tuple[tf.Tensor, tf.Tensor]:
    """The n-grams, and the word of each. Ragged tensors take far longer to trace than these raw ops."""
    splits, codes = tf.raw_ops.UnicodeDecode(input=words, input_encoding="UTF-8")
    each = tf.range(tf.size(codes, tf.int64) + 1)
    grams, splits = tf.raw_ops.StringNGrams(
        data=tf.raw_ops.UnicodeEncode(input_values=codes, input_splits=each, output_encoding="UTF-8"),
        data_splits=splits,
        ngram_widths=widths,
        separator="",
        left_pad="",
        right_pad="",
        pad_width=0,
        preserve_short_sequences=False,
    )
    return grams, _segment_ids(splits)


def _segment_ids(splits: tf.Tensor) -> tf.Tensor:
    """`[0, 2, 2, 3]` → `[0, 0, 2]`."""
    ends = splits[1:]
    return tf.cumsum(tf.math.unsorted_segment_sum(tf.ones_like(ends), ends, splits[-1] + 1))[:-1]


@keras.saving.register_keras_serializable("cplsh_tf")
class TextTerms(keras.layers.Layer):
    """Strings `[batch]` → their `Words`, with only the known terms, numbered below `size`."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size
        self.supports_jit = False  # XLA has no strings, and Keras would turn it on beside a GPU.
        # Sorted hashes, so that a search takes the place of a lookup table and its asset file.
        self.vocabulary = self.add_weight(
            shape=(size,), dtype="int64", initializer="zeros", trainable=False, name="vocabulary"
        )
        self.built = True

    def call(self, text: tf.Tensor) -> Words:
        words, vocabulary = hashed_words(text), tf.convert_to_tensor(self.vocabulary.value)
        place = tf.minimum(tf.searchsorted(vocabulary, words.terms, out_type=tf.int64), self.size - 1)
        known = tf.where(tf.gather(vocabulary, place) == words.terms)[:, 0]
        return words._replace(terms=tf.gather(place, known), owners=tf.gather(words.owners, known))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"size": self.size}
