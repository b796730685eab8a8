"""Fine-tunes an export inside another Keras model, without cplsh-tf installed.

python export/reuse_in_keras.py MODEL_DIR/export/1 content.npy labels.npy

For a model trained on text, `import tensorflow_text` first, and feed strings.
"""

import sys

import keras
import numpy as np
import tensorflow as tf


def classifier(export: str, width: int, classes: int, fine_tune: bool = True) -> keras.Model:
    """With `fine_tune`, the buckets and the linear map learn too. The featurizer and the hyperplanes never do."""
    encoder = keras.layers.TFSMLayer(export, call_endpoint="serving_default", trainable=fine_tune)
    content = keras.Input([width], dtype=tf.float32)
    model = keras.Model(content, keras.layers.Dense(classes)(encoder(content)["embedding"]))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    # Plain SGD: Keras's adaptive optimizers do not sum the gradients of a bucket that a batch repeats.
    model.compile(keras.optimizers.SGD(1.0), loss, metrics=["accuracy"], jit_compile=False)
    return model


def main(export: str, content_file: str, labels_file: str) -> None:
    content, labels = np.load(content_file), np.load(labels_file)
    classifier(export, content.shape[1], int(labels.max()) + 1).fit(content, labels, epochs=10, validation_split=0.2)


if __name__ == "__main__":
    main(*sys.argv[1:])
