"""Keras layers, objectives and the one training step."""
