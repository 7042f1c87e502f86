"""Keep every operation of a replay, with what it was given and what it gave."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemm._engine.debugger.replay import ReplayObserver, announced
from gemm._engine.errors import TraceError
from gemm._engine.frontend.program import Instruction, Program
from gemm._engine.run.events import Machine, MemoryAccess
from gemm._engine.run.lanes import Batch, Mask

MOST_OPERATIONS = 1_000_000
MOST_VALUES = 50_000_000

Path = tuple[int, ...]  # to an item within nested tuples


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, tuple):
        for i, item in enumerate(value):
            yield from leaves(item, (*path, i))
    elif value is not None:
        yield path, value


@dataclass(slots=True, eq=False)
class Event:
    """One instruction, as a group of threads ran it."""

    instruction: Instruction
    target: str | None
    batch: Batch
    mask: Mask
    args: tuple[Any, ...]
    result: Any
    accesses: tuple[MemoryAccess, ...]


class Tape(ReplayObserver):
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.data: set[str] = set()  # the variables that may hold something read from memory
        self._accesses: list[MemoryAccess] = []
        self._values = 0

    def attach(self, program: Program) -> None:
        every = program.instructions
        while more := {
            i.target
            for i in every
            if i.target and i.target not in self.data
            if i.loads or i.stores or self.data.intersection(i.reads)
        }:
            self.data |= more
        for instruction in every:
            # A constant is set by no instruction, so its announcement stands for one.
            target = instruction.target or (None if instruction.reads else announced(instruction))
            if target or instruction.stores:
                instruction.run = self._recording(instruction, target)

    def access(self, access: MemoryAccess) -> None:
        self._accesses.append(access)

    def _recording(self, instruction: Instruction, target: str | None) -> Callable[..., Any]:
        run = instruction.run

        def recorded(machine: Machine, *args: Any) -> Any:
            self._accesses.clear()
            result = run(machine, *args)
            accesses = tuple(self._accesses)
            kept = args[0] if announced(instruction) else result
            self.events.append(
                Event(instruction, target, machine.batch, machine.mask, args, kept, accesses)
            )
            self._values += sum(getattr(leaf, "size", 1) for _, leaf in leaves(result))
            self._values += sum(np.size(access.offset) for access in accesses)
            self._keep_within_limits()
            return result

        return recorded

    def _keep_within_limits(self) -> None:
        for count, unit, limit in (
            (len(self.events), "operations", MOST_OPERATIONS),
            (self._values, "values", MOST_VALUES),
        ):
            if count > limit:
                raise TraceError(
                    f"the work behind this element is past the debugger's limit of {limit:,} "
                    f"{unit}. Debug a launch on smaller arrays."
                )
