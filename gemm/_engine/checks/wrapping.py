"""`wrapped-index`: a computed index that falls below zero, and so counts from the far end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gemm._engine.checks.base import VERBS, Check, finding, several
from gemm._engine.frontend.ir import Opcode
from gemm._engine.frontend.program import Instruction, Program
from gemm._engine.frontend.source import Site
from gemm._engine.run.events import ValueObserver
from gemm._engine.run.lanes import Lane, Launch, Mask, Value, point
from gemm._engine.run.memory import Array, View
from gemm._engine.tracer.log import Action
from gemm._engine.tracer.report import Finding, Side

CURES = {
    "shared": "The first threads' neighbours lie outside the tile: load a halo, or guard them.",
    "other": "Guard the edge, as in `if i > 0:`.",
}


@dataclass
class _Wraps:
    site: Site
    side: Side
    block: int
    index: int
    size: int
    count: int = 0
    by: set[tuple[Instruction, int]] = field(default_factory=set)  # and on which axis
    reaches_start: bool = False


class WrapCheck(Check, ValueObserver):
    def __init__(self, launch: Launch, program: Program) -> None:
        super().__init__(launch)
        self._axes = {i: axes for i in program.instructions if (axes := list(i.computed_axes()))}
        self._found: dict[tuple[Any, Array, int], _Wraps] = {}
        self._forward: set[tuple[Instruction, int]] = set()  # these have not always wrapped

    def ran(self, instruction: Instruction, args: Sequence[Any], result: Any, mask: Mask) -> None:
        for axis, place in self._axes.get(instruction, ()):
            index = args[1] if place is None else args[1][place]
            index = index[0] if isinstance(index, tuple) else index
            if (index.min() if index.ndim else index) >= 0:
                self.indexed_forward(instruction, axis)
                continue
            if (mask & (index >= 0)).any():
                self.indexed_forward(instruction, axis)
            view, batch = args[0] if isinstance(args[0], View) else args[0][0], self.batch
            size = view.shape[axis]
            for array, lanes in view.parts(mask):
                if (wrapped := lanes & (index < 0) & (index >= -size)).any():  # and is in bounds
                    lane = batch.first_lane(wrapped)
                    first = batch.at(index, lane), batch.at(size, lane)
                    known = self._note(instruction, axis, array, lane, *first)
                    known.count += batch.count(wrapped)
                    known.reaches_start |= bool((wrapped & (index == -size)).any())

    def indexed_forward(self, instruction: Instruction, axis: int) -> None:
        self._forward.add((instruction, axis))

    def indexed(
        self, access: Instruction, axis: int, array: Array, lane: Lane, index: Value, size: Value
    ) -> None:
        known = self._note(access, axis, array, lane, int(index[0]), int(size[0]))
        known.count += len(index)
        known.reaches_start |= bool((index == -size).any())

    def _note(
        self, access: Instruction, axis: int, array: Array, lane: Lane, index: int, size: int
    ) -> _Wraps:
        batch, site, key = self.batch, access.site, (access.site.place, array, axis)
        block = int(batch.numbers[lane[0]])
        action: Action = "write" if access.stores else "read"
        if access.expr.has(Opcode.ATOMIC):
            action = "atomic"
        side = self.side(site, action, block, lane[1], batch.at(batch.phase, lane))
        example = site, side, block, index, size
        known = self._found.setdefault(key, _Wraps(*example))
        if block < known.block:
            known.site, known.side, known.block, known.index, known.size = example
        known.by.add((access, axis))
        return known

    def findings(self) -> list[Finding]:
        found = [
            _describe(array, axis, wraps)
            for (_, array, axis), wraps in self._found.items()
            if wraps.by & self._forward or not wraps.reaches_start  # `x[i - x.size]` is `x[i]`
        ]
        return sorted(found, key=lambda one: (one.lines, one.array))


def _describe(array: Array, axis: int, wraps: _Wraps) -> Finding:
    side, index, end = wraps.side, wraps.index, wraps.index + wraps.size
    along = f" on axis {axis}" if len(array.shape) > 1 else ""
    headline = f" ({side.action}) of {array.name}, block {point(side.block)}"
    note = f"thread {point(side.thread)} {VERBS[side.action]} it with index {index}{along}"
    why = (
        f"A negative index counts from the end, so {index} silently means {end}, on the far side "
        f"of {array.name}."
    )
    cure = CURES.get(array.space, CURES["other"]) + " If it is meant to wrap, write `(i - 1) % n`."
    if wraps.count > 1:
        cure += f" This line does so {several(wraps.count - 1, 'more time')}."
    whole = array.shape == (wraps.size,)
    rows, element = [(wraps.site, note)], [end] if whole else None
    return finding("wrapped-index", headline, rows, [why, cure], array, element, [side])
