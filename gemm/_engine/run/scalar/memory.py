"""An array as one thread sees it. Its accesses are logged, and reach the observers in bulk."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gemm._engine.frontend.source import Site
from gemm._engine.run.atomics import UPDATES
from gemm._engine.run.events import Machine, MemoryAccess
from gemm._engine.run.lanes import Lane
from gemm._engine.run.memory import Array
from gemm._engine.run.scalar.values import is_native, native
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
    return memoryview(elements) if is_native(elements.dtype) else elements  # type: ignore[arg-type]


class ThreadArray:
    def __init__(
        self,
        machine: Machine,
        lane: Lane,
        array: Array,
        dtype: np.dtype,
        accesses: Sequence[AccessSite],
    ) -> None:
        self.array, self.dtype = array, dtype
        self._machine, self._lane, self._accesses = machine, lane, accesses
        buffer, batch = array.buffer, machine.batch
        first, second = (batch.at(buffer.position(batch, dtype, np.int64(i)), lane) for i in (0, 1))
        self._elements = buffer.typed(dtype)[first :: second - first]
        self._data = _quick(self._elements)
        self._watching = [one for one in machine.observers if one.watches(array)]
        self._reads: dict[int, list[int]] = defaultdict(list)
        self._writes: list[Any] = []  # access, offset and old value, one after another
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
                origin = self._machine.tracker.origin(
                    self._accesses[which].site, self.array, self._lane
                )
                self._origins[which] = origin
            return origin and origin + offset * self.dtype.itemsize
        for cell in range(offset * self._width, (offset + 1) * self._width):
            if not self._cells[cell] and not self._accesses[which].overwrites:
                self._too_soon[which].add(cell)
        return 0

    def load(self, which: int, offset: int) -> Any:
        if self._watching:
            self._reads[which].append(offset)
        return self._data[offset]

    def store(self, which: int, offset: int, value: Any) -> None:
        if offset not in self._saved:
            self._save(offset - offset % SAVED_AT_ONCE)
        if self._watching:
            self._writes += which, offset, self._data[offset]
        self._data[offset] = value
        if self.flags is not None:
            self.flags[offset] = self.written

    def _save(self, start: int) -> None:
        buffer, size = self.array.buffer, len(self._elements)
        stop = min(start + SAVED_AT_ONCE, size)
        buffer.save(self.dtype, np.arange(start, stop))
        self._saved = range(start, stop) if buffer.needs_saving else range(size)
        self.array.stored = True
        self._machine.changes += 1

    def atomic(self, which: int, offset: int, name: str, *values: Any) -> Any:
        if self.array.space == "local":
            raise Leave
        found, number = self._data[offset], self.dtype.type
        new = UPDATES[name](self._elements[offset], *map(number, values))
        self.store(which, offset, native(new))
        return found

    def hand_over(self) -> None:
        """Show the observers each access once for each element that it touched."""
        for which, read in self._reads.items():
            self._show(which, np.unique(np.array(read, np.int64)))
        for which, cells in self._too_soon.items():
            for observer in self._machine.observers:
                observer.read_unwritten(self._access(which, None), np.array([*cells], np.int64))
        if not self._writes:
            return
        accesses, offsets = (np.array(self._writes[i::3], np.int64) for i in (0, 1))
        order = np.argsort(offsets, kind="stable")
        accesses, offsets = accesses[order], offsets[order]
        old, final = np.array(self._writes[2::3], self.dtype)[order], self._elements[offsets]
        again = np.diff(offsets, prepend=-1) == 0
        new = np.where(np.roll(again, -1), np.roll(old, -1), final)
        # The race check compares a write with what it replaces. So play the first write to each
        # element again, and then a later one, which changed it if any did.
        changed = (old != new) & ((old == old) | (new == new))
        later = np.flatnonzero(again & changed), np.flatnonzero(again & ~changed)
        for writes in (np.flatnonzero(~again), np.concatenate(later)):
            for which in np.unique(accesses[writes]):
                own = writes[accesses[writes] == which]
                own = own[np.unique(offsets[own], return_index=True)[1]]
                self._elements[offsets[own]] = old[own]
                self._show(which, offsets[own], new[own])
        self._elements[offsets] = final

    def _show(self, which: int, offsets: np.ndarray, *values: np.ndarray) -> None:
        access = self._access(which, offsets, *values)
        for observer in self._watching:
            observer.access(access)

    def _access(self, which: int, offsets: Any, *values: np.ndarray) -> MemoryAccess:
        site, action, overwrites = self._accesses[which]
        access = MemoryAccess(site, self.array, action, self.dtype, offsets, self._machine.mask)
        access.values, access.overwrites, access.lane = values, overwrites, self._lane
        return access
