"""The MindCraft game as a simulator. `mindcraft_jax.sim` has its public names."""
