"""The experiments of the CP-LSH and DeepWalk papers, and of the default preset."""
