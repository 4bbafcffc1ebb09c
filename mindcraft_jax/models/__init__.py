"""The networks. Imports neither TFDS nor Grain."""
