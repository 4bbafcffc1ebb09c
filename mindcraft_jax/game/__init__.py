"""What a game is, and how it is read and written. Imports no JAX."""
