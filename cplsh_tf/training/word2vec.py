"""The paper's word vectors: skip-gram with each bag of words as one window, on the trainer that graphs use."""

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from cplsh_tf.config.recipes import Census, resolve
from cplsh_tf.config.specs import BlockSpec, FeatureSpec, WalkSpec
from cplsh_tf.console import Console
from cplsh_tf.data.vertex_inputs import VertexInputs
from cplsh_tf.features.starts import random_start
from cplsh_tf.model.skipgram import SkipGram
from cplsh_tf.model.towers import Sizes
from cplsh_tf.sampling.blocks import WalkBlocks
from cplsh_tf.sampling.walks import BagWalks
from cplsh_tf.training.loop import run_steps
from cplsh_tf.training.strategies import Devices

_DRAWN, _BATCH = 16, 256
_PASSES, _STEPS = 30, (100, 1500)


def word_vectors(bags: sp.csr_matrix, spec: FeatureSpec, console: Console) -> np.ndarray:
    """`[words, content_dim]` from counts `[bags, words]`."""
    words = bags.shape[1]
    given = {
        "method": "deepwalk",
        "dim": spec.content_dim,
        "seed": spec.seed,
        "walk_length": _DRAWN,
        "window": 1_000_000,  # So wide that every pair counts in full.
        "subsample": 0.0,
        "one_table": False,
        "negatives": 5.0,
        "optimizer": "adagrad",
        "learning_rate": 0.15,
        "batch_walks": _BATCH,
        "steps": int(np.clip(_PASSES * bags.nnz / (_DRAWN * _BATCH), *_STEPS)),
    }
    skipgram = resolve(given, Census(words, bags.nnz))
    model = SkipGram.of(vars(skipgram), Sizes(features=0, own_rows=words))
    random_start(model)
    walks = BagWalks(bags, skipgram.spec(WalkSpec))
    blocks = WalkBlocks(walks, skipgram.spec(BlockSpec), VertexInputs(own=np.arange(words, dtype=np.int32)))
    run_steps(model, blocks, Devices(tf.distribute.get_strategy()), console, stage="Training word vectors")
    return model.named_weights()["source.own"].numpy() * (bags.getnnz(0) > 0)[:, None]
