"""The grounded model with one part removed, for `model=benchmarks.ablations:NAME`."""

from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import Array

from mindcraft_jax.models.grounded.evidence import PlanGraph, material_evidence
from mindcraft_jax.models.grounded.memory import Memory
from mindcraft_jax.models.grounded.model import GroundedModel


class _Without(GroundedModel):
    groups: ClassVar[tuple[str, ...]]

    def describe(
        self, memory: Memory, plan: PlanGraph, question: Array, second: Array
    ) -> tuple[Array, Array, Array]:
        _, game, graph = super().describe(memory, plan, question, second)
        evidence = material_evidence(memory, plan, question)
        materials = jnp.concatenate(
            [values * (name not in self.groups) for name, values in evidence.items()], -1
        )
        return materials, game, graph * ("neighbours" not in self.groups)


class NoRecipes(_Without):
    groups = ("roles", "neighbours")


class NoCues(_Without):
    groups = ("cues",)


class NoPopups(_Without):
    groups = ("popups",)
