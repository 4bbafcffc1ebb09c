"""Reads the work of each kernel from a compiled program's text.

The compilers' own totals count a loop's body once, and the GPU's are empty without a device.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from mindcraft_jax.models.kernels.loops import LOOP_NAME

_COMPUTATION = re.compile(r"^(ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r"^ +(?:ROOT )?%(\S+) = (.*?) ([a-z][\w-]*)\((.*?)\)(, .*|)$", re.MULTILINE)
_ARRAY = re.compile(r"\b(?:pred|[a-z]+(\d+)\w*)\[([\d,]*)\]")
_NO_KERNEL = {
    *("parameter", "constant", "tuple", "get-tuple-element", "bitcast", "after-all", "add-dependency"),
    "fusion-done",
}
_FUSIONS = ("fusion", "fusion-start")


class Loop(NamedTuple):
    """A loop that stops early: see `partial_loop`."""

    over: str
    most: int


class Kernel(NamedTuple):
    moved_bytes: int
    flops: float
    cycles: int
    """The TPU compiler's own estimate. A GPU's gives none."""
    repeats: int
    """How often it is repeated by the loops around it that have a fixed length."""
    loop: Loop | None


@dataclass(frozen=True)
class _Instruction:
    name: str
    result: str
    opcode: str
    arguments: str
    attributes: str

    @property
    def operands(self) -> list[str]:
        return re.findall(r"%([\w.-]+)", self.arguments)

    @property
    def shape(self) -> list[int]:
        """The shape of its first result."""
        return [int(size) for size in _ARRAY.findall(self.result)[0][1].split(",") if size]

    @property
    def bytes(self) -> int:
        """The size of its results, without a library call's scratch memory."""
        arrays = _ARRAY.findall(self.result)[: 1 if self.opcode == "custom-call" else None]
        return sum(
            int(bits or 8) // 8 * math.prod(int(n) for n in sizes.split(",") if n) for bits, sizes in arrays
        )

    def find(self, pattern: str) -> str:
        found = re.search(pattern, self.attributes)
        return found[1] if found else ""


_Computation = Mapping[str, _Instruction]


def kernels(text: str) -> list[Kernel]:
    computations, entry = {}, ""
    for is_entry, name, body in _COMPUTATION.findall(text):
        computations[name] = {parts[0]: _Instruction(*parts) for parts in _INSTRUCTION.findall(body)}
        entry = name if is_entry else entry

    def walk(computation: _Computation, repeats: int, loop: Loop | None) -> Iterator[Kernel]:
        for one in computation.values():
            if one.opcode == "while":
                body = computations[one.find(r"body=%([\w.-]+)")]
                named = re.search(rf'{LOOP_NAME.pattern}\)*/while"', one.attributes)
                if named:
                    yield from walk(body, repeats, Loop(named[1], int(named[2])))
                else:  # one of unknown length is at least entered
                    yield from walk(body, repeats * _trips(one, computations), loop)
            elif one.opcode == "call":
                yield from walk(computations[one.find(r"to_apply=%([\w.-]+)")], repeats, loop)
            elif one.opcode not in _NO_KERNEL:
                fused = computations.get(one.find(r"calls=%([\w.-]+)")) if one.opcode in _FUSIONS else None
                moved = _fused_traffic(fused) if fused else _traffic(one, computation)
                cycles = int(one.find(r'"estimated_cycles":"(\d+)"') or 0)
                yield Kernel(moved, _flops(one, computation), cycles, repeats, loop)

    return list(walk(computations[entry], 1, None))


def _trips(loop: _Instruction, computations: Mapping[str, _Computation]) -> int:
    """Counts a loop's iterations. On a TPU, only the constant in a scan's condition tells."""
    condition = computations[loop.find(r"condition=%([\w.-]+)")].values()
    limits = [one.arguments for one in condition if one.opcode == "constant" and one.arguments.isdecimal()]
    return int(loop.find(r'"known_trip_count":\{"n":"(\d+)"') or (limits[0] if len(limits) == 1 else 1))


def _traffic(one: _Instruction, computation: _Computation) -> int:
    if one.opcode in ("slice", "dynamic-slice"):
        return 2 * one.bytes
    if one.opcode == "dynamic-update-slice":
        return 2 * computation[one.operands[1]].bytes
    return one.bytes + sum(computation[operand].bytes for operand in one.operands)


def _fused_traffic(fused: _Computation) -> int:
    """Counts the bytes that a fusion reads and writes. A slice or an update in place counts only its part."""
    users = defaultdict(list)
    for one in fused.values():
        for operand in one.operands:
            users[operand].append(one)

    def read(array: _Instruction) -> int:
        return min(array.bytes, sum(read_by(user, array) for user in users[array.name]))

    def read_by(user: _Instruction, array: _Instruction) -> int:
        if user.operands[0] != array.name:
            return array.bytes
        if user.opcode in ("slice", "dynamic-slice", "gather"):
            return user.bytes
        if user.opcode == "bitcast" and users[user.name]:
            return read(user)
        return 0 if user.opcode in ("dynamic-update-slice", "scatter") else array.bytes

    def written(array: _Instruction) -> int:
        if array.opcode in ("tuple", "bitcast"):
            return sum(written(fused[operand]) for operand in array.operands)
        if array.opcode in ("dynamic-update-slice", "scatter"):
            return fused[array.operands[1 if array.opcode == "dynamic-update-slice" else -1]].bytes
        return array.bytes

    *_, root = fused.values()
    return written(root) + sum(read(one) for one in fused.values() if one.opcode == "parameter")


def _flops(one: _Instruction, computation: _Computation) -> float:
    """Counts the operations of cuBLAS's products and cuDNN's convolutions. Others are bound by memory."""
    target = one.find(r'custom_call_target="(__cublas|__cudnn\$conv\w*)')
    if not target:
        return 0
    first, second = (computation[operand].shape for operand in one.operands[:2])
    if target == "__cublas":
        summed = re.findall(r"\d+", one.find(r'"lhs_contracting_dimensions":\[(.*?)\]'))
        return 2 * math.prod(one.shape) * math.prod(first[int(axis)] for axis in summed)
    gradients = {
        "__cudnn$convBackwardInput": (second, first),
        "__cudnn$convBackwardFilter": (one.shape, second),
    }
    kernel, output = gradients.get(target, (second, one.shape))
    return 2 * math.prod(output) * math.prod(kernel) / kernel[one.find(r"dim_labels=\w+?_(\w+)->").index("o")]
