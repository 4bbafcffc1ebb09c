"""Scores, baselines and intervals. Imports no JAX."""
