"""MindCraft theory-of-mind models in JAX and Flax."""
