"""Run a traced launch again from its first contents, or only the one block that matters."""

import copy
from collections import namedtuple
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gemm._engine.frontend import ir
from gemm._engine.frontend.datatypes import Composite, Type
from gemm._engine.frontend.inference import Specialization, TypedOp
from gemm._engine.frontend.ir import Opcode
from gemm._engine.frontend.program import Instruction, Program
from gemm._engine.frontend.source import Site
from gemm._engine.rules.base import Operand, Typed
from gemm._engine.run.engine import Engine
from gemm._engine.run.events import Machine, MemoryAccess, Observer
from gemm._engine.run.lanes import Batch, Launch, Mask, Value
from gemm._engine.run.memory import Array, Buffer
from gemm._util.progress import Progress

ASSIGNED = "assigned"  # the key of an instruction that only says so


class ReplayObserver(Observer):
    """An observer that is told about the user's variables too."""

    def assigned(self, site: Site, name: str, value: Any, mask: Mask) -> None: ...

    def attach(self, program: Program) -> None:
        """The program is about to run, and is this observer's to change."""


class AnnouncingProgram(Program):
    """Announces every assignment, even of a constant or of a value that nothing reads."""

    def _inline(self, function: Specialization, prefix: str, caller: Site | None) -> None:
        site = self.site(function.function, function.function.tree.lineno, caller)
        for name, kind in function.parameters.items():
            self._announce(Operand(name, kind), function, prefix, site)
        super()._inline(function, prefix, caller)

    def _link(self, typed: TypedOp, function: Specialization, prefix: str, site: Site) -> None:
        super()._link(typed, function, prefix, site)
        if typed.op.kind == "copy" and isinstance(typed.meaning, Typed):
            self._announce(Operand(typed.op.target, typed.meaning.type), function, prefix, site)

    def _announce(
        self, variable: Operand, function: Specialization, prefix: str, site: Site
    ) -> None:
        name = variable.name or "$"

        def run(machine: Any, value: Any) -> None:
            machine.observers[0].assigned(site, name, value, machine.mask)

        if not name.startswith("$") and not function.function.built_in:
            value = self._argument(variable, prefix, site)
            notice = ir.make(Opcode.NOTIFY, *ir.operands(1), detail=run)
            self._emit(notice, None, [value], site, (ASSIGNED, prefix + name))


def announced(instruction: Instruction) -> str | None:
    """The variable, if all that this instruction does is to announce it."""
    key = instruction.operation.key
    return key[1] if isinstance(key, tuple) and key[0] == ASSIGNED else None


def cells(batch: Batch, access: MemoryAccess, item: int = 0) -> np.ndarray:
    """For each lane, along a last axis, the cells of the buffer that its `item` covers."""
    buffer = access.array.buffer
    each = access.dtype.itemsize // buffer.cell
    position = batch.spread(buffer.position(batch, access.dtype, access.offset + item))
    return position[..., None] * each + np.arange(each)


def laid_over(array: Array, memory: np.ndarray) -> np.ndarray:
    """A buffer's bytes, seen as this array."""
    strides = [stride * array.dtype.itemsize for stride in array.strides]
    return np.ndarray(array.shape, array.dtype, memory, array.start, strides)


class Replay:
    """Make it before the engine runs."""

    def __init__(self, engine: Engine, launch: Launch, max_steps: int) -> None:
        self.engine, self.launch, self._max_steps = engine, launch, max_steps
        self.arrays = {array.name: array for array in engine.arguments.arrays}
        self.first = {
            buffer: buffer.bytes.copy() if buffer.writable else buffer.bytes
            for buffer in {array.buffer for array in self.arrays.values()}
        }

    def before(self, name: str) -> np.ndarray:
        return laid_over(self.arrays[name], self.first[self.arrays[name].buffer])

    def arguments(self) -> dict[str, Any]:
        """By name, as they were before the launch."""
        given = self.engine.arguments
        return {name: self._given(v, given.types[name]) for name, v in given.values.items()}

    def _given(self, value: Any, kind: Type) -> Any:
        if isinstance(kind, Composite):
            items = list(map(self._given, value, kind.items))
            if kind.kind == "records":  # a view of the whole, then one of each field
                fields = zip(kind.fields[1:], items[1:], strict=True)
                dtype = [(name, a.dtype, a.shape[len(value[0].shape) :]) for name, a in fields]
                return np.rec.fromarrays(items[1:], dtype)
            return namedtuple("Given", kind.fields)(*items) if kind.fields else tuple(items)
        array = getattr(value, "array", None)
        return self.before(array.name) if isinstance(array, Array) else value

    def after(self, name: str) -> np.ndarray:
        return laid_over(self.arrays[name], self.arrays[name].buffer.bytes)

    def run(self, observer: ReplayObserver, block: int) -> None:
        """Run this block, and all the others if it may depend on them."""
        self._run(observer, range(self.launch.blocks) if self._blocks_interact else [block])

    def result(
        self, name: str, observer: ReplayObserver, change: Callable[[np.ndarray], np.ndarray] | None
    ) -> np.ndarray:
        """What the launch leaves in an array, perhaps after a `change` to each that it reads."""
        memory = {buffer: first.copy() for buffer, first in self.first.items()}
        for each, array in self.arrays.items():
            if change and array.buffer in self.read:
                laid_over(array, memory[array.buffer])[...] = change(self.before(each))
        self._run(observer, range(self.launch.blocks), memory)
        return laid_over(self.arrays[name], memory[self.arrays[name].buffer])

    @cached_property
    def read(self) -> set[Buffer]:
        """The buffers that the kernel may read."""
        every = [i for block in self.engine.program.blocks for i in block.everything]
        atomics = (i for i in every if i.expr.has(Opcode.ATOMIC))
        loaded = {array.buffer for i in every for array in i.loads}
        return loaded | {array.buffer for i in atomics for array in i.stores}

    @cached_property
    def _blocks_interact(self) -> bool:
        """Whether a block writes an element that another touches."""
        sharing = _BlockOverlap(
            [each for each in self.first if each.writable and each in self.read]
        )
        if sharing.owners and self.launch.blocks > 1:
            self._run(sharing, range(self.launch.blocks))
        return sharing.found()

    def _run(
        self,
        observer: ReplayObserver,
        blocks: Sequence[int],
        memory: dict[Buffer, np.ndarray] | None = None,
    ) -> None:
        engine = copy.copy(self.engine)
        engine.program = AnnouncingProgram(engine.program.kernel, True)
        observer.attach(engine.program)
        memory = memory or {b: first.copy() for b, first in self.first.items() if b.writable}
        last = {buffer: buffer.bytes for buffer in memory}
        size = engine.blocks_at_once(self.launch)  # as the trace did, so that races end alike
        try:
            for buffer in last:
                buffer.bytes = memory[buffer]
            with np.errstate(all="ignore"), Progress(len(blocks), engine.function.name) as progress:
                for first in range(0, len(blocks), size):
                    batch = Batch(self.launch, np.array(blocks[first : first + size]))
                    engine.run_batch(Machine(batch, [observer]), self._max_steps, None, progress)
                    progress.update(batch.blocks)
        finally:
            for buffer, contents in last.items():
                buffer.bytes = contents


class _BlockOverlap(ReplayObserver):
    def __init__(self, buffers: Sequence[Buffer]) -> None:
        self.owners = {b: np.full(len(b.bytes) // b.cell, -1, np.int32) for b in buffers}
        self._shared = {b: np.zeros(len(owner), bool) for b, owner in self.owners.items()}
        self._written = {b: np.zeros(len(owner), bool) for b, owner in self.owners.items()}

    def access(self, access: MemoryAccess) -> None:
        batch, buffer = self.batch, access.array.buffer
        if (owner := self.owners.get(buffer)) is None:
            return
        blocks: Value = batch.pick(batch.numbers[batch.row], access.mask)[:, None]
        for item in range(access.count):
            at = np.minimum(cells(batch, access, item)[batch.spread(access.mask)], len(owner) - 1)
            earlier, owner[at] = owner[at], blocks
            others = ((earlier >= 0) & (earlier != blocks)) | (owner[at] != blocks)
            self._shared[buffer][at[others]] = True
            self._written[buffer][at] |= access.action != "read"

    def found(self) -> bool:
        return any((self._shared[b] & self._written[b]).any() for b in self.owners)
