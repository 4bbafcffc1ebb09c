"""What a game is, and the formats that it is stored in. Nothing here imports JAX."""
