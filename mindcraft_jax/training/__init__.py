"""The training step, the loop around it, and run folders."""
