"""Puts the questions about recorded games to a language model, and scores its answers."""
