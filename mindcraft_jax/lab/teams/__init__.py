"""Compares teams of players on the same deals."""
