"""Tells whether two functions compute the same, by tracing them. Nothing is compiled or run."""

import hashlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def trace_digest(function: Callable, *arguments: Any) -> str:
    """Hashes the operations that `function` does on arrays of the arguments' shapes.

    Comments and names leave it unchanged. Another order of operations changes it, and so may another version
    of JAX.
    """
    shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), arguments)
    digest = hashlib.sha256()
    for part in _describe(jax.make_jaxpr(function)(*shapes)):
        digest.update(part if isinstance(part, bytes) else f"{part};".encode())
    return digest.hexdigest()


def _describe(value: Any) -> Iterator[str | bytes]:
    """Describes a jaxpr, or a parameter of one of its operations."""
    if hasattr(value, "eqns"):
        yield from _describe(list(getattr(value, "consts", ())))
        yield from _describe_jaxpr(getattr(value, "jaxpr", value))
    elif isinstance(value, tuple | list):
        yield str(len(value))
        for item in value:
            yield from _describe(item)
    elif isinstance(value, jax.core.Tracer):
        yield str(jax.typeof(value))
    elif isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        yield from _describe(jax.random.key_data(value))
    elif hasattr(value, "__array__"):
        yield np.asarray(value).tobytes()
    elif not (callable(value) or hasattr(value, "call_wrapped")):  # a function would give only its name
        yield _ADDRESS.sub("", repr(value))


def _describe_jaxpr(jaxpr: Any) -> Iterator[str | bytes]:
    numbers: dict[Any, int] = {}

    def variables(some: list) -> Iterator[str | bytes]:
        for one in some:
            yield one.aval.str_short()
            if isinstance(one, Literal):
                yield from _describe(one.val)
            else:
                yield str(numbers.setdefault(one, len(numbers)))

    yield from variables([*jaxpr.constvars, *jaxpr.invars])
    for operation in jaxpr.eqns:
        yield operation.primitive.name
        yield from variables([*operation.invars, *operation.outvars])
        yield from _describe([pair for pair in sorted(operation.params.items()) if pair[0] != "name"])
    yield from variables(jaxpr.outvars)
