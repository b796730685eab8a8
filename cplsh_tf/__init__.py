"""Graph embeddings for long-tailed graphs."""
