"""Splits, metrics and the report: whether a model is good, and whether training helped."""
