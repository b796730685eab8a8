"""What users call: train, update, and the trained model."""
