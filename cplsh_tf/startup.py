"""Imports TensorFlow at the last moment, quietly, and with its faster CPU kernels."""

import os
import sys


def load_tensorflow() -> None:
    """Does nothing if the program has imported it already, and respects whatever the environment sets."""
    if "tensorflow" in sys.modules:
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # Off by default on some CPUs; it halves a walk's products.
    sys.stderr.flush()
    standard_error = os.dup(2)
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)  # Its banners come from C++, before any log level applies.
    try:
        import tensorflow
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
    if os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3":
        tensorflow.get_logger().setLevel("ERROR")
