"""The correction has moved to `statistics.py`."""

from mindcraft_jax.tasks.statistics import adjusted as adjusted
