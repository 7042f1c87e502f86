"""What a printed loop asks of the thread that runs it."""

from contextlib import suppress
from itertools import zip_longest
from typing import Any

import numpy as np

from gemm._engine.frontend.source import Site
from gemm._engine.run.events import Machine
from gemm._engine.run.lanes import Lane
from gemm._engine.run.memory import Array, ArrayChoice, View
from gemm._engine.run.scalar.log import Bulk, telling
from gemm._engine.run.scalar.memory import Leave, ThreadArray
from gemm._engine.run.scalar.printer import PrintedLoop
from gemm._engine.run.scalar.values import native


class Thread:
    """`hands_over` says that its fences and atomics may order other threads' accesses."""

    def __init__(
        self, machine: Machine, lane: Lane, loop: PrintedLoop, hands_over: bool, patience: int
    ) -> None:
        self.machine, self._lane, self._loop = machine, lane, loop
        self._arrays: dict[tuple[Array, np.dtype], ThreadArray] = {}
        self._declared: dict[Array, Any] = {}
        self._hands_over, self._signals = hands_over, list[Any]()
        self._patience, self._passes = patience, dict[int, tuple[int, Any, int]]()
        self.idle = 0  # passes of a `while` loop in which it may have been waiting
        self.printed: list[Any] = []  # when, the types and the values

    def unassigned(self, site: Site, name: str) -> int:
        return self.machine.tracker.origin(site, name, self._lane)

    def waits(self, top: int, controls: Any) -> bool:
        """A `while` loop with a tested atomic goes round. Say whether others should go first."""
        signals, before, idle = self._passes.get(top, (-1, None, 0))
        self.idle = idle + 1 if self.machine.others_ready or signals == self.machine.signals else 0
        state = self.machine.changes, controls
        self._passes[top] = self.machine.signals, state, self.idle
        return state == before or self.idle >= self._patience

    def fence(self, whole_grid: bool) -> None:
        if self._hands_over:
            self._signals.append(whole_grid)

    def register(self, name: str, axis: int) -> int:
        return self._own(self.machine.batch.registers[name][axis])

    def array(self, array: Array, dtype: np.dtype) -> ThreadArray:
        if (array, dtype) not in self._arrays:
            logs = self._loop.accesses, self._signals, self._hands_over
            self._arrays[array, dtype] = ThreadArray(self.machine, self._lane, array, dtype, *logs)
        return self._arrays[array, dtype]

    def declared(self, array: Array, anew: bool) -> Any:
        if array not in self._declared:
            self._declared[array] = self._own(array.view())
        if anew:
            self._declared[array][0].renew()
        return self._declared[array]

    def variables(self, lanes: dict[str, Any]) -> dict[str, Any]:
        """This thread's values, except those that only the evaluator can work with."""
        own = {}
        for name, value in lanes.items():
            with suppress(Leave):
                own[name] = self._own(value)
        return own

    def _own(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self._own, value))
        if isinstance(value, View):
            array, (_, position, size) = value.array, self._own(value.parent)
            if not -size <= position < size:
                raise Leave
            if isinstance(array, ArrayChoice):
                array = array.arrays[self._own(array.which)]
            layout = self._own((value.offset, value.shape, value.strides))
            return self.array(array, value.dtype), *layout
        if value is not None and value.ndim:
            value = self.machine.batch.spread(value)[self._lane]
        return native(value)

    def hand_over(self, held: dict[str, Any]) -> None:
        """Tell the observers what it did. `held` has the printed function's variables."""
        cuts = telling(self._signals)
        stretches: list[list[tuple[ThreadArray, Bulk]]] = [[] for _ in range(len(cuts) + 1)]
        for array in self._arrays.values():
            array.show_unwritten()
            for bulk in array.in_bulk(cuts):
                stretches[bulk.stretch].append((array, bulk))
        for stretch, signal in zip_longest(stretches, [self._signals[cut] for cut in cuts]):
            for array, bulk in stretch:
                array.show(bulk)
            if isinstance(signal, tuple):
                array, which, offset = signal
                array.show(Bulk(0, which, np.array([offset], np.int64)))
            for observer in self.machine.observers if isinstance(signal, bool) else ():
                observer.fence(self.machine.mask, signal)
        for observer in self.machine.value_observers:
            for number, axis in enumerate(self._loop.axes):
                if f"forward{number}" in held:
                    observer.indexed_forward(*axis)
                log = held[f"wrapped{number}"]  # array, index and size, one after another
                for array in dict.fromkeys(log[::3]):
                    own = [one is array for one in log[::3]]
                    index, size = (np.array(log[i::3], np.int64)[own] for i in (1, 2))
                    observer.indexed(*axis, array.array, self._lane, index, size)
