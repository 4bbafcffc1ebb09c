"""Converts a plan to and from the JSON object of the release's `plan*json` files."""

import graphlib
from collections.abc import Iterable, Sequence
from typing import Any

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.fields import parse_integer, parse_list, parse_name, parse_object, quoted
from mindcraft_jax.game.types import Plan, PlanNode
from mindcraft_jax.game.vocabulary import MATERIALS, MINES, TOOLS

_NAME_LISTS = {"materials": MATERIALS, "mines": MINES, "tools": TOOLS}
_NODE_LISTS = ("full", "player1", "player2")
_HIDDEN = -1


def plan_from_json(value: Any, where: str, warnings: list[str]) -> Plan:
    reader = _PlanReader(parse_object(value, where, (*_NAME_LISTS, *_NODE_LISTS)), where, warnings)
    full, player1, player2 = (reader.nodes(key) for key in _NODE_LISTS)
    reader.check_unused_names()
    if not len(full) == len(player1) == len(player2):
        warnings.append(f"{where}: full, player1 and player2 do not have the same number of nodes.")
    if len({node.material for node in full}) < len(full):
        warnings.append(f"{where}: two nodes have the same material.")
    elif cycle := _cycle(full) or _cycle(player1) or _cycle(player2):
        warnings.append(f"{where}: the plan has a cycle ({' -> '.join(cycle)}).")
    return Plan(full, player1, player2, reader.disparate_skills)


def plan_to_json(plan: Plan) -> dict[str, Any]:
    lists = {key: getattr(plan, key) for key in _NODE_LISTS}
    materials = [node.material for node in max(lists.values(), key=len)]
    mines = max(([node.mine for node in nodes if node.mine] for nodes in lists.values()), key=len)
    tools = list(dict.fromkeys(node.tool for nodes in lists.values() for node in nodes))
    if plan.disparate_skills and len(tools) == 1:
        # The format marks disparate skills only by a tool index other than 0.
        tools.insert(0, _padded(tools, TOOLS)[1])

    def node_to_json(node: PlanNode) -> dict[str, Any]:
        indices = [materials.index(name) for name in node.ingredients or () if name in materials]
        return {
            "make": [] if node.mine else [indices or [_HIDDEN, _HIDDEN]],
            "tools": [tools.index(node.tool)],
        }

    value = {
        "materials": _padded(materials, MATERIALS),
        "mines": _padded(mines, MINES),
        "tools": _padded(tools, TOOLS),
        **{key: [node_to_json(node) for node in nodes] for key, nodes in lists.items()},
    }
    if plan_from_json(value, "The plan to write", []) != plan:
        raise MindCraftError(
            "The plan cannot be written: its three lists must have the same materials and mines in the same "
            "order, and more than one tool needs disparate_skills."
        )
    return value


class _PlanReader:
    def __init__(self, plan: dict[str, Any], where: str, warnings: list[str]) -> None:
        self._where = where
        self._warnings = warnings
        self._lists = {key: parse_list(plan[key], f"{where}, {key}") for key in (*_NAME_LISTS, *_NODE_LISTS)}
        self._node_count = max(len(self._lists[key]) for key in _NODE_LISTS)
        self.disparate_skills = False

    def nodes(self, key: str) -> tuple[PlanNode, ...]:
        if not self._lists[key]:
            raise MindCraftError(f"{self._where}, {key}: the list has no nodes.")
        nodes, mined = [], 0
        for index, value in enumerate(self._lists[key]):
            where = f"{self._where}, {key}[{index}]"
            node = parse_object(value, where, ("make", "tools"))
            material = self._name("materials", index, where)
            tool = self._tool(node["tools"], f"{where}.tools")
            if recipes := parse_list(node["make"], f"{where}.make"):
                nodes.append(PlanNode(material, tool, self._ingredients(recipes, f"{where}.make")))
            else:
                nodes.append(PlanNode(material, tool, mine=self._name("mines", mined, where)))
                mined += 1
        return tuple(nodes)

    def check_unused_names(self) -> None:
        """Warns of the first unknown name in each list. A name that a node uses has passed already."""
        for key in _NAME_LISTS:
            try:
                for index in range(len(self._lists[key])):
                    self._name(key, index, self._where)
            except MindCraftError as error:
                self._warnings.append(f"{error} No node uses it.")

    def _name(self, key: str, index: int, where: str) -> str:
        names = self._lists[key]
        if not 0 <= index < len(names):
            raise MindCraftError(f"{where}: bad index {index} into {key!r}, which has {len(names)} names.")
        return parse_name(names[index], _NAME_LISTS[key], key[:-1], f"{self._where}, {key}[{index}]")

    def _tool(self, value: Any, where: str) -> str:
        indices = [parse_integer(index, where) for index in parse_list(value, where)]
        if not indices:
            raise MindCraftError(f"{where}: the list has no tool.")
        self.disparate_skills |= indices[0] != 0
        return self._name("tools", indices[0], where)

    def _ingredients(self, recipes: list[Any], where: str) -> tuple[str, str] | None:
        indices = [parse_integer(index, where) for index in parse_list(recipes[0], f"{where}[0]")]
        if len(indices) != 2:
            raise MindCraftError(f"{where}: a recipe has two indices, not {quoted(indices)}.")
        for index in indices:
            if not _HIDDEN <= index < self._node_count:
                raise MindCraftError(f"{where}: bad index {index} in a plan of {self._node_count} nodes.")
        if len(recipes) > 1:
            self._warnings.append(f"{where}: took the first of {len(recipes)} recipes.")
        if indices.count(_HIDDEN) == 1:
            self._warnings.append(f"{where}: one ingredient is hidden, so the recipe counts as not known.")
        if _HIDDEN in indices:
            return None
        return self._name("materials", indices[0], where), self._name("materials", indices[1], where)


def _cycle(nodes: Iterable[PlanNode]) -> list[str]:
    try:
        graphlib.TopologicalSorter({node.material: node.ingredients or () for node in nodes}).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


def _padded(used: Sequence[str], known: Sequence[str]) -> list[str]:
    return [*used, *(name for name in known if name not in used)]
