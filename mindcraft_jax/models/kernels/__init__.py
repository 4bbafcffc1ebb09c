"""Faster ways to run a recurrence and the paper's CNN. They own no weights."""

from mindcraft_jax.models.kernels.conv_blocks import BlocksInTurn
from mindcraft_jax.models.kernels.recurrence import Cell, scan

__all__ = ["BlocksInTurn", "Cell", "scan"]
