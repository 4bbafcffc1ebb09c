"""Keeps compiled programs on disk between commands."""

import os
from pathlib import Path

import jax


def use_compilation_cache() -> None:
    """JAX's own variables, such as JAX_COMPILATION_CACHE_DIR, take precedence."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mindcraft-jax" / "xla"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:  # a compute node's home may be read-only
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
