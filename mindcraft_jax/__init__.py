"""MindCraft theory-of-mind models in JAX and Flax.

`__init__.pyi` lists the public API, and `docs/reference/api.md` describes it. Submodules are internal.
Each name is imported on first use, so that reading games never loads JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
