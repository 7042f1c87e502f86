"""Which loops move on by fixed steps, so that a sample can leap over their passes."""

from collections.abc import Set
from typing import NamedTuple

from gemm._engine.frontend.program import Instruction
from gemm._engine.profiler.compiler.graph import Loop, Node
from gemm._engine.profiler.compiler.unrolling import UnrolledProgram


class Induction(NamedTuple):
    counters: frozenset[str]  # variables that each pass works out from their own last value
    tests: frozenset[Instruction]  # the comparisons that end the loop, and read only those


def _linear(node: Node, loop: Loop, leaves: Set[Node]) -> bool:
    if node in leaves or not node.varies & loop.bit:
        return True
    return node.kind in ("sum", "product") and all(_linear(n, loop, leaves) for n in node.inputs)


def _counters(loop: Loop) -> dict[Node, str]:
    return {
        node: name
        for (name, *parts), node in loop.carried.items()
        if isinstance(name, str) and not parts
        if all(_linear(source, loop, {node}) for source, _ in node.sources[-1:])
    }


def induction_loops(walk: UnrolledProgram) -> dict[int, Induction]:
    """By the index of their top block. Every copy of a loop must agree."""
    copies: dict[int, set[Induction | None]] = {}
    for loop in walk.loops:
        counters = _counters(loop)
        tests = [
            test.compared[0]
            for test in loop.exits
            if test and test.compared
            if all(_linear(side, loop, counters.keys()) for side in test.inputs)
        ]
        induction = Induction(frozenset(counters.values()), frozenset(tests))
        regular = 0 < len(tests) == len(loop.exits)
        copies.setdefault(loop.top.index, set()).add(induction if regular else None)
    agreed = {top: found.pop() for top, found in copies.items() if len(found) == 1}
    return {top: induction for top, induction in agreed.items() if induction}


def stale_after_skip(walk: UnrolledProgram, leapt: Set[int]) -> set[Node]:
    """What is out of date after a leap over passes of these loops: sums, say, and memory."""
    loops = [loop for loop in walk.loops if loop.top.index in leapt]
    return {node for loop in loops for node in loop.carried.values() - _counters(loop).keys()}
