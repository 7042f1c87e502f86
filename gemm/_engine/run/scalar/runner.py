"""Decide when a loop is better run thread by thread, and take its variables there and back."""

import operator
import traceback
from collections import defaultdict
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from gemm._engine.frontend.control_dependence import has_handovers
from gemm._engine.frontend.datatypes import ArrayType, Composite, Method, Number, Type
from gemm._engine.frontend.program import BasicBlock, Program
from gemm._engine.rules.frames import MAX_DEPTH
from gemm._engine.run.events import Machine
from gemm._engine.run.lanes import Lane, Mask, ThreadGroup, simplest
from gemm._engine.run.loops import PATIENCE
from gemm._engine.run.memory import View, merge
from gemm._engine.run.printing import add_line
from gemm._engine.run.scalar.memory import Leave, Undefined
from gemm._engine.run.scalar.printer import Place, PrintedLoop, Printer
from gemm._engine.run.scalar.tainted import TaintedPrinter
from gemm._engine.run.scalar.thread import Thread

FEW_THREADS = 64  # with about a hundred, lanes are as quick
FIRST_WAIT, LEAST_WAIT = 12, 2  # passes on lanes: before the first try, and between two runs
FUEL = 2**19  # instructions, after which the next thread has its turn
WORTHWHILE = 40  # instructions in a run, for each thread that took part


class ScalarRun(NamedTuple):
    stops: dict[Place, ThreadGroup]
    waiting: set[Place]  # the stops at which threads may be waiting for others
    instructions: int  # that the threads ran between them


class ScalarLoops:
    """Whether a loop is tried depends on counts alone, so it is the same on every machine."""

    def __init__(self, program: Program, machine: Machine) -> None:
        self._program, self._machine = program, machine
        self._passes = 0  # of all loops, so a long inner loop soon has the outer one tried
        self._waiting_since: dict[BasicBlock, int] = {}
        self._tainted: set[BasicBlock] = set()  # the loops that have made an undefined value
        self._patience, self._signals = PATIENCE, 0
        self._wait: dict[BasicBlock, float] = defaultdict(lambda: FIRST_WAIT)

    def run(self, end: BasicBlock, group: ThreadGroup) -> ScalarRun | None:
        """The group has finished a pass of this loop. Take it further, if that promises to pay."""
        batch = self._machine.batch
        if batch.count(group.mask) > FEW_THREADS:
            return None
        self._passes += 1
        if self._passes - self._waiting_since.setdefault(end, self._passes - 1) <= self._wait[end]:
            return None
        self._waiting_since[end] = self._passes
        if any(block.collective for block in self._program.body(end)):
            self._wait[end] = np.inf
            return None
        stops: dict[Place, list[tuple[Mask, dict[str, Any]]]] = defaultdict(list)
        counts, lines, waiting = [], list[Any](), set()
        if self._signals != self._machine.signals:
            self._patience = PATIENCE
        lanes = np.argwhere(batch.spread(group.mask)).tolist()
        for row, number in reversed(lanes) if batch.backward else lanes:
            place, assigned, count, thread = self._run_thread(end, group, (row, number))
            stops[place].append((self._machine.mask, assigned))
            counts.append(count)
            lines += [(*line, row) for line in thread.printed]
            if thread.idle >= PATIENCE or (count > FUEL and self._machine.flags):
                waiting.add(place)
        if waiting:  # if no flag has changed when they are back, they are probably working
            self._patience, self._signals = 16 * self._patience, self._machine.signals
        lines.sort(key=operator.itemgetter(0))  # as if in lock step
        for _, types, values, row in lines:
            add_line(self._machine, row, types, values)
        paid = max(counts) >= WORTHWHILE * len(counts)
        self._wait[end] = LEAST_WAIT if paid else 2 * self._wait[end]
        group.steps += max(counts) // self._program.loop_size(end)
        groups = {at: self._regroup(group, at, stops[at]) for at in stops}
        return ScalarRun(groups, waiting, sum(counts))

    @cached_property
    def _hands_over(self) -> bool:
        launch = self._machine.batch.launch
        return launch.blocks * launch.threads > 1 and has_handovers(self._program)

    def _printed(self, end: BasicBlock, tainted: bool) -> PrintedLoop:
        if tainted not in end.printed:
            end.printed[tainted] = (TaintedPrinter if tainted else Printer).loop(self._program, end)
        return end.printed[tainted]

    def _run_thread(
        self, end: BasicBlock, group: ThreadGroup, lane: Lane
    ) -> tuple[Place, dict[str, Any], int, Thread]:
        """Where it stopped, the variables that it set, and how many instructions it ran."""
        machine, names = self._machine, end.successors[0].live & group.variables.keys()
        machine.mask = np.zeros(machine.batch.shape, bool)
        machine.mask[lane] = True
        taints = machine.tracker.taints(lane, names)
        loop = self._printed(end, end in self._tainted or any(taints.values()))
        thread = Thread(machine, lane, loop, self._hands_over, self._patience)
        # A variable that is left out ends the run if it is read.
        given = thread.variables({name: group.variables[name] for name in names})
        try:
            loop.function(thread, given, taints, FUEL)
        except (Leave, UnboundLocalError) as error:
            frame, line = [*traceback.walk_tb(error.__traceback__)][1]
            if isinstance(error, Undefined):
                self._tainted.add(end)
        held = frame.f_locals
        thread.hand_over(held)
        assigned = {name: held[local] for name, local in loop.targets.items() if local in held}
        for name in assigned.keys() | loop.taints.keys():
            if (taint := held.get(loop.taints.get(name, ""), 0)) or name in assigned:
                machine.tracker.set_taint(name, machine.mask, taint)
        return loop.places[line], assigned, FUEL - held["fuel"], thread

    def _regroup(
        self, group: ThreadGroup, place: Place, threads: list[tuple[Mask, dict[str, Any]]]
    ) -> ThreadGroup:
        variables = {}
        for name, kind in self._program.types_at(*place).items():
            new = [(mask, own[name]) for mask, own in threads if name in own]
            if new or name in group.variables:
                variables[name] = group.variables.get(name) if len(new) < len(threads) else None
            for mask, value in new:
                variables[name] = merge(mask, _in_lanes(value, kind), variables[name])
        mask = simplest(reduce(np.logical_or, (mask for mask, _ in threads)))
        return ThreadGroup(mask, variables, group.steps)


def _in_lanes(value: Any, kind: Type, frames: int = MAX_DEPTH) -> Any:
    if value is None or not frames:  # below its own frames, a stack has those of other lanes
        return None
    if isinstance(kind, Composite) and kind.kind == "stack":
        return *map(_in_lanes, value[:-1], kind.items), _in_lanes(value[-1], kind, frames - 1)
    if isinstance(kind, Method):
        return _in_lanes(value, kind.owner)
    if isinstance(kind, Composite):
        return tuple(map(_in_lanes, value, kind.items))
    if isinstance(kind, ArrayType):
        array, offset, *layout = value
        shape, strides = (tuple(map(np.int64, each)) for each in layout)
        return View(array.array, array.dtype, np.int64(offset), shape, strides)
    assert isinstance(kind, Number)
    return kind.dtype.type(value)
