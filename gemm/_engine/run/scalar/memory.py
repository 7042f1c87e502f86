"""An array as one thread sees it. Its accesses are logged, and reach the observers in bulk."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gemm._engine.frontend.source import Site
from gemm._engine.run.events import Machine, MemoryAccess
from gemm._engine.run.lanes import Lane
from gemm._engine.run.memory import Array
from gemm._engine.run.scalar.log import Bulk, reads_in_bulk, writes_in_bulk
from gemm._engine.run.scalar.values import is_native
from gemm._engine.tracer.log import Action

SAVED_AT_ONCE = 256  # elements


class AccessSite(NamedTuple):
    """The printed code knows each by its place in a list."""

    site: Site
    action: Action
    overwrites: bool


class Leave(Exception):
    """The evaluator must go on from here."""


class Undefined(Leave):
    """An undefined value is about to be made, and this loop was not printed to follow it."""


def _quick(elements: np.ndarray) -> Any:
    plain = is_native(elements.dtype) and elements.dtype.kind != "c"
    return memoryview(elements) if plain else elements  # type: ignore[arg-type]


class ThreadArray:
    def __init__(
        self,
        machine: Machine,
        lane: Lane,
        array: Array,
        dtype: np.dtype,
        accesses: Sequence[AccessSite],
        signals: list[Any],
        hands_over: bool,
    ) -> None:
        self.array, self.dtype = array, dtype
        self._machine, self._lane, self._accesses = machine, lane, accesses
        self._signals, self._is_flag = signals, array.buffer in machine.flags
        self._hands_over = hands_over
        buffer, batch = array.buffer, machine.batch
        first, second = (batch.at(buffer.position(batch, dtype, np.int64(i)), lane) for i in (0, 1))
        self._elements = buffer.typed(dtype)[first :: second - first]
        self.data = _quick(self._elements)
        self._watching = [one for one in machine.observers if one.watches(array)]
        self._reads: list[int] = []
        self._writes: list[Any] = []
        self._saved = range(0)  # the elements that may be written with no more ado

        # For each element a flag, which equals `written` once the element has a value.
        self.flags: Any = _quick(buffer.unwritten.typed(dtype)) if buffer.unwritten else None
        self.written: Any = 0
        self._origins: dict[int, int] = {}
        self._too_soon: dict[int, set[int]] = defaultdict(set)  # the cells that each access read
        for observer in machine.observers if array.space != "global" else ():
            if (cells := observer.written_cells(array, lane)) is not None:
                self._cells, self._width = cells, 1
                self.flags, self.written = _quick(cells), True
                if array.space == "shared" and (width := dtype.itemsize // buffer.cell) > 1:
                    self._width, self.written = width, b"\1" * width
                    self.flags = cells[: len(cells) // width * width].view(f"S{width}")

    def renew(self) -> None:
        """A device function's local array begins anew."""
        if self.flags is not None:
            self._cells[:] = False

    def unwritten(self, which: int, offset: int) -> int:
        """An element that has no value is about to be read. Give its taint."""
        if self.array.space == "global":
            if (origin := self._origins.get(which)) is None:
                site, tracker = self._accesses[which].site, self._machine.tracker
                origin = self._origins[which] = tracker.origin(site, self.array, self._lane)
            return origin and origin + offset * self.dtype.itemsize
        for cell in range(offset * self._width, (offset + 1) * self._width):
            if not self._cells[cell] and not self._accesses[which].overwrites:
                self._too_soon[which].add(cell)
        return 0

    def load(self, which: int, offset: int) -> Any:
        if self._watching:
            self._reads += len(self._signals), which, offset
        return self.data[offset]

    def store(self, which: int, offset: int, value: Any) -> None:
        if offset not in self._saved:
            self._save(offset - offset % SAVED_AT_ONCE)
        if self._watching:
            self._writes += len(self._signals), which, offset, self.data[offset], value
        self.data[offset] = value
        self._machine.changes += 1
        self._machine.signals += self._is_flag
        if self.flags is not None:
            self.flags[offset] = self.written

    def atomic(self, which: int, offset: int, value: Any) -> None:
        if self.array.space == "local":
            raise Leave
        self._machine.changes -= (same := value == self.data[offset])
        self._machine.signals -= self._is_flag and same
        self.store(which, offset, value)
        if self._is_flag and self._hands_over:
            del self._writes[-5:]
            self._signals.append((self, which, offset))

    def _save(self, start: int) -> None:
        buffer, size = self.array.buffer, len(self._elements)
        stop = min(start + SAVED_AT_ONCE, size)
        buffer.save(self.dtype, np.arange(start, stop))
        self._saved = range(start, stop) if buffer.needs_saving else range(size)
        self.array.stored = True

    def in_bulk(self, cuts: list[int]) -> Iterator[Bulk]:
        if self._reads:
            yield from reads_in_bulk(self._reads, cuts)
        if self._writes:
            yield from writes_in_bulk(self._writes, cuts, self.dtype)

    def show(self, bulk: Bulk) -> None:
        """While the observers look, memory holds what a write found there."""
        access, final = self._access(bulk.which, bulk.offsets), self._elements[bulk.offsets]
        if bulk.old is not None:
            self._elements[bulk.offsets], access.values = bulk.old, [bulk.new]
        for observer in self._watching:
            observer.access(access)
        if bulk.old is not None:
            self._elements[bulk.offsets] = final

    def show_unwritten(self) -> None:
        for which, cells in self._too_soon.items():
            for observer in self._machine.observers:
                observer.read_unwritten(self._access(which, None), np.array([*cells], np.int64))

    def _access(self, which: int, offsets: Any) -> MemoryAccess:
        site, action, overwrites = self._accesses[which]
        access = MemoryAccess(site, self.array, action, self.dtype, offsets, self._machine.mask)
        access.overwrites, access.lane = overwrites, self._lane
        return access
