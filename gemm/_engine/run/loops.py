"""Tell apart loops that are working, loops that wait for another thread, and endless ones."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from gemm._engine.errors import StepLimitError
from gemm._engine.frontend.control_dependence import control_slice, controlling_variables
from gemm._engine.frontend.program import BasicBlock, Program
from gemm._engine.run.capacity import MAX_UNROLLED, too_many
from gemm._engine.run.events import Machine
from gemm._engine.run.lanes import Batch, ThreadGroup
from gemm._engine.run.memory import View

# A loop that may have been waiting for this many passes lets other threads go first.
PATIENCE = 64
# From this step on, and whenever the steps have doubled, see if so many passes come full circle.
FIRST_CIRCLE, LONGEST_CIRCLE = 256, 32
# A plain launch has no `max_steps`, but a limit on the work of each `while` loop. One thread's
# instruction costs 1. One for a batch costs `BATCH_COST`, and 1 more for every so many lanes.
MAX_WORK, LOOK_AHEAD_AT, BATCH_COST, LANES_FOR_ONE = 2**27, 2**21, 60, 64

TOO_LONG = (
    "this loop is still running at the limit for a `while` loop, so it probably never ends. Check "
    "that each iteration brings its condition nearer to false. If it is only long, write it as "
    "a `for` loop over a range, which has no limit, or set GEMM_LAUNCHES=numba."
)

WillEnd = Callable[[Batch, ThreadGroup], bool]


@dataclass(slots=True)
class Pass:
    """How things stood when a `while` loop last went round."""

    group: ThreadGroup
    changes: int
    polls: int
    idle: int = 0  # passes in which it may have been waiting
    rests_until: int = 0  # the step at which to look again
    repeated: bool = False  # nothing that steers it had changed since the pass before


@dataclass(slots=True)
class LoopSnapshot:
    """A state of a `while` loop. One that comes back to it, memory and all, goes round for ever."""

    top: int
    group: ThreadGroup
    passes: int = 0
    memory: list[bytes] | None = None  # copied only once the variables have repeated


class LoopWatch:
    """Loops are known by the index of their top block."""

    def __init__(
        self, program: Program, machine: Machine, max_steps: float, will_end: WillEnd | None = None
    ) -> None:
        self._program, self._machine, self._max_steps = program, machine, max_steps
        self._ends = {block.successors[0].index: block for block in program.blocks if block.loop}
        self._written = list(program.written)
        self._last_step: dict[int, int] = {}
        self._around = {
            top: sorted((t for t, end in self._ends.items() if t < top < end.index), reverse=True)
            for top in self._ends
        }  # the loops around each, the nearest first
        self._passes: dict[int, Pass] = {}
        self._controls: dict[int, tuple[set[str], bool]] = {}
        self._steered_by_flags: dict[int, bool] = {}
        self._sizes = {top: program.loop_size(end) for top, end in self._ends.items()}
        self._will_end = will_end
        self._work: dict[int, int] = {}  # of each `while` loop that is running
        self._snapshot: LoopSnapshot | None = None
        self._next_snapshot = FIRST_CIRCLE
        self.slack = 1  # times the limits

    def spins(self, end: BasicBlock, group: ThreadGroup) -> bool:
        """The group is going round. Say whether it should give way; raise if it never ends."""
        top, machine = end.successors[0], self._machine
        if group.steps > self._max_steps * self.slack:
            raise self.endless(self._busiest(top.index, group.steps))
        if end.unrolled and top.index not in self._last_step:
            self._limit_unrolling(top.index, group)
        self._last_step[top.index] = group.steps
        self._leave_inner(top.index)
        if self._max_steps == math.inf:
            lanes = machine.batch.blocks * machine.batch.threads
            self._charge(
                top.index, self._sizes[top.index] * (BATCH_COST + lanes // LANES_FOR_ONE), group
            )
        if (self._snapshot or group.steps >= self._next_snapshot) and self._circles(end, group):
            raise self.endless(top.index)
        if not end.may_spin:
            return False

        last = self._passes.get(top.index)
        if last and group.steps < last.rests_until:
            return False
        if top.index not in self._controls:
            self._controls[top.index] = controlling_variables(self._program, end)
        controls, pure = self._controls[top.index]
        now = Pass(group.part(group.mask), self._changes(top.index), machine.polls)
        self._passes[top.index] = now
        if pure:  # it waits for nobody, so a look now and then will do
            now.rests_until = group.steps + group.steps // 8
        if not last or not _same(last.group.mask, group.mask):
            return False

        def unchanged(names: Iterable[str]) -> bool:
            return all(_same(last.group.variables.get(n), group.variables.get(n)) for n in names)

        if pure:
            if unchanged(controls):
                raise self.endless(top.index)
            return False
        now.repeated = last.changes == now.changes and unchanged(controls)
        if last.polls == now.polls:
            return now.repeated
        # A wait may change even its flag: it takes a permit, say, and puts it back.
        quiet, others = last.changes == now.changes, machine.others_ready
        now.idle = last.idle + 1 if quiet or others or machine.batch.spun else 0
        return now.repeated or now.idle >= PATIENCE or (others and unchanged(controls))

    def _changes(self, top: int) -> int:
        """Grows whenever memory that steers this loop may have changed."""
        if top not in self._steered_by_flags:
            body, flags = self._program.body(self._ends[top]), {*self._machine.flags}
            used = {i: {a.buffer for a in i.loads | i.stores} for b in body for i in b.everything}
            polls = [i for i in used if used[i] & flags]
            steering = control_slice(self._program, body, polls)[0] & used.keys() if polls else ()
            others = (buffer for i in steering for buffer in used[i] - flags)
            self._steered_by_flags[top] = bool(polls) and not any(b.writable for b in others)
        return self._machine.signals if self._steered_by_flags[top] else self._machine.changes

    def ran_apart(self, end: BasicBlock, group: ThreadGroup, instructions: int) -> None:
        """The group's threads have made more passes of this loop, one after another."""
        self._leave_inner(top := end.successors[0].index)
        self._passes.pop(top, None)
        self._snapshot = None
        self._charge(top, instructions, group)

    def _leave_inner(self, top: int) -> None:
        """The loops inside this one will start afresh."""
        for running in (self._passes, self._work):
            for inner in [t for t in running if top in self._around[t]]:
                del running[inner]

    def _charge(self, top: int, work: int, group: ThreadGroup) -> None:
        for loop in (top, *self._around[top]):
            if not (end := self._ends[loop]).may_spin:
                continue
            before = self._work.get(loop, 0)
            self._work[loop] = now = before + work
            if now < LOOK_AHEAD_AT or now.bit_length() == before.bit_length():
                continue
            ends = self._will_end and self._will_end(self._machine.batch, group)
            if not ends and now >= MAX_WORK * self.slack:
                assert end.loop
                raise end.loop.error(TOO_LONG, StepLimitError)

    def _limit_unrolling(self, top: int, group: ThreadGroup) -> None:
        """`unrolled` loops take no steps, so they have a limit of their own."""
        passes, site = 1, self._ends[top].loop
        for loop in (top, *self._around[top]):
            if bounds := group.variables.get(self._ends[loop].unrolled or ""):
                passes *= int(self._machine.batch.pick(bounds[-1], group.mask).max())
        if site and passes > MAX_UNROLLED:
            problem = too_many("written out, this loop", passes, "iterations", MAX_UNROLLED)
            raise site.error(f"{problem} Use `range`.")

    def _circles(self, end: BasicBlock, group: ThreadGroup) -> bool:
        top, snapshot, batch = end.successors[0], self._snapshot, self._machine.batch
        if (
            not snapshot
            or group.steps >= self._next_snapshot
            or top.index in self._around[snapshot.top]
        ):
            self._snapshot = (
                LoopSnapshot(top.index, group.part(group.mask)) if end.may_spin else None
            )
            if end.may_spin:
                self._next_snapshot = max(self._next_snapshot, 2 * group.steps)
            return False
        if snapshot.passes == LONGEST_CIRCLE:
            return False
        # Threads that take turns with these may yet change something.
        strangers = (group.mask & ~snapshot.group.mask).any()
        if strangers or batch.spun or batch.diverged.any() or self._machine.polls:
            snapshot.passes = LONGEST_CIRCLE
            return False
        if top.index != snapshot.top:
            return False
        snapshot.passes += 1
        if (group.mask != snapshot.group.mask).any():
            return False
        if not all(
            _same(snapshot.group.variables.get(n), group.variables.get(n)) for n in top.live
        ):
            return False
        memory = [array.buffer.bytes.tobytes() for array in self._written]
        if snapshot.memory is None:
            snapshot.memory = memory
            return False
        return memory == snapshot.memory

    def forget(self, top: int) -> None:
        """The last pass says nothing of some of the threads that wait in this loop."""
        self._passes.pop(top, None)

    def is_stuck(self, top: int) -> bool:
        """Whether another pass would only repeat the last."""
        last = self._passes.get(top)
        return bool(last and last.repeated and last.changes == self._changes(top))

    def endless(self, top: int) -> Exception:
        site = self._ends[top].loop
        assert site
        if self._max_steps == math.inf:
            return site.error("this loop never ends", StepLimitError)
        return site.error(
            f"this loop does not end within the step limit of {self._max_steps:,} iterations a "
            "thread. Check that something in it changes its condition. If the kernel is only long, "
            "raise the limit: gemm.trace(kernel, max_steps=...).",
            StepLimitError,
        )

    def _busiest(self, top: int, steps: int) -> int:
        """This loop, or the nearest around it, that has run unbroken for most of the steps."""
        for outer in self._around[top]:
            if self._last_step.get(outer, 0) <= steps // 2:
                break
            top = outer
        return top


def _same(a: Any, b: Any) -> bool:
    if a is b or a is None or b is None:
        return a is b
    if isinstance(a, View):
        place, other = ((view.offset, *view.shape, *view.strides) for view in (a, b))
        return a.array is b.array and _same(place, other)
    if isinstance(a, tuple):
        return all(map(_same, a, b))
    return bool((a == b).all())
