"""Loads and stores of global memory that a register makes needless.

A load of what the thread has just stored is not made. Nor is a store that is overwritten before
anything could read it. So a random generator's state stays in registers for a whole loop, unless
the loop also uses another array, which might be the same memory.
"""

from collections import defaultdict
from collections.abc import Iterable

from gemm._engine.profiler.compiler.graph import Loop, Node, nest
from gemm._engine.profiler.compiler.schedule import InstructionSchedule

LOOKED_AT = 64  # accesses before or after one


def _is_same(one: Node, other: Node) -> bool:
    assert one.access
    assert other.access
    return (one.access.array, one.access.offset) == (other.access.array, other.access.offset)


def _may_meet(one: Node, other: Node, overlapping: bool) -> bool:
    assert one.access
    if not other.access:  # a barrier
        return True
    mine, theirs = one.access, other.access
    if mine.array is theirs.array:
        return mine.offset.terms != theirs.offset.terms or mine.offset == theirs.offset
    fields_of_one_record = mine.offset == theirs.offset and mine.array.buffer is theirs.array.buffer
    return overlapping and not fields_of_one_record


def needless_accesses(schedule: InstructionSchedule, overlapping: bool = True) -> dict[Node, float]:
    """For each, the share of its runs that remain: none, or one for each time round its loop.

    `overlapping`: any two arguments may be the same memory, as the compiler has to assume.
    """
    stretches: dict[Loop | None, list[Node]] = defaultdict(list)
    for node in sorted(schedule.places, key=lambda node: node.number):
        if node.kind == "barrier" or (node.access and node.access.array.space == "global"):
            for loop in (*nest(schedule.places[node].loop), None):
                stretches[loop].append(node)
    remaining: dict[Node, float] = {}

    def replaced(node: Node, others: Iterable[Node]) -> bool | None:
        """Whether the first that may meet it is a store to its element. None if none may."""
        for other in others:
            passed = other.kind == "read" and (node.kind == "read" or other in remaining)
            if not passed and _may_meet(node, other, overlapping):
                as_often = schedule.runs(other) >= 0.99 * schedule.runs(node)
                beside = schedule.places[other].loop is schedule.places[node].loop
                return other.kind == "write" and as_often and beside and _is_same(node, other)
        return None

    for kind in ("read", "write"):
        for loop, nodes in stretches.items():
            for i, node in enumerate(nodes):
                if node.kind != kind or schedule.places[node].loop is not loop:
                    continue
                before, after = nodes[max(i - LOOKED_AT, 0) : i][::-1], nodes[i + 1 : i + LOOKED_AT]
                if found := replaced(node, before if kind == "read" else after):
                    remaining[node] = 0
                elif found is None and loop and not node.inputs[0].varies & loop.bit:
                    last_pass, next_pass = reversed(nodes[i:]), nodes[: i + 1]
                    if replaced(node, last_pass if kind == "read" else next_pass) is not False:
                        remaining[node] = 1 / schedule.passes(loop)
    return remaining
