"""Frozen encoders of text and frames, and the cache of their vectors."""
