"""Graphs and sequences to blocks of walks, in tf.data with no Python inside it."""
