"""The stored model, its catalogue, retrieval from it, and its SavedModel."""
