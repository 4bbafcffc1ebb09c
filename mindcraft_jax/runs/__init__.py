"""Run folders, recorded pins, ancestry and stored scores. Nothing here imports JAX."""
