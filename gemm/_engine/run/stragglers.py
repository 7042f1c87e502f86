"""Run a batch in an order as unlike lock step as a GPU allows, to test its locks and flags.

Lanes take their turns at an atomic from last to first. At each line that signals, one thread is
held back until no other can move, so a wait that lets go too early does so without that thread.
Holding more would split the batch into many groups, each of which costs as much as the whole.
"""

from collections import Counter
from typing import Any

import numpy as np

from gemm._engine.frontend.control_dependence import signalling_blocks
from gemm._engine.frontend.ir import Opcode
from gemm._engine.frontend.program import BasicBlock, Program, uses
from gemm._engine.run.evaluator import Evaluator
from gemm._engine.run.lanes import EVERY, Mask, ThreadGroup
from gemm._engine.run.loops import PATIENCE
from gemm._engine.run.scalar.runner import FEW_THREADS, FIRST_WAIT, ScalarRun


class StragglingEvaluator(Evaluator):
    """`straggler` is the number in the launch of the thread that is best held back."""

    def __init__(self, straggler: int, program: Program, *others: Any) -> None:
        super().__init__(program, *others)
        self.batch.spun, self.in_order = True, ~EVERY
        self.loops.slack = 8  # the others wait longer than they did in lock step
        self._straggler, self._signalling = straggler, signalling_blocks(program)
        self._held: list[tuple[BasicBlock, ThreadGroup]] = []  # the last goes first
        self._rounds: Counter[BasicBlock] = Counter()
        self._free: set[BasicBlock] = set()  # nobody is held at these any more
        self._branches = 0
        self._released: ThreadGroup | None = None
        self._arrivals: dict[BasicBlock, tuple[int, int]] = {}  # how many lanes, how often running
        self._seen: dict[BasicBlock | int, int] = {}  # `signals` at a line's hold or a loop's pass

    def _run_block(self, block: BasicBlock, group: ThreadGroup, done: int = 0) -> None:
        if group is self._released:
            self._released = None
        elif block in self._signalling and not done:
            if not (rest := self._hold(block, group)):
                return
            group = rest
        if block.loop and block.successors[0].index not in self.spinning:
            self._seen[block.successors[0].index] = self.machine.signals
        super()._run_block(block, group, done)

    def _run_apart(self, end: BasicBlock, group: ThreadGroup) -> ScalarRun | None:
        if not self._scalar or self.batch.count(group.mask) > FEW_THREADS:
            return None
        body = self.blocks[end.successors[0].index : end.index + 1]
        if self._branches != len(self.machine.taken):  # a new way through the loop
            self._branches, self._rounds, self._free = len(self.machine.taken), Counter(), set()
        self._rounds[end] += 1
        # A thread that is held with a lock would keep the others from ever running far.
        if self._rounds[end] == FIRST_WAIT and uses(body, Opcode.FENCE):
            self._free.update(body)
            self.midway += [(at, held, 0) for at, held in self._held if at in body]
            self._held = [pair for pair in self._held if pair[0] not in body]
        if end.may_spin and self._signalling.intersection(body):
            if any(at not in body for at, _ in self._held):  # only `_hold` can tell that they wait
                return None
        return super()._run_apart(end, group)

    def _hold(self, block: BasicBlock, group: ThreadGroup) -> ThreadGroup | None:
        """Give the part of the group that may go on."""
        lanes, (before, times) = self.batch.count(group.mask), self._arrivals.get(block, (0, 0))
        self._arrivals[block] = lanes, (times := times + 1 if lanes == before else 0)
        if times > 2 * PATIENCE:  # they may be waiting, though they keep changing a flag
            self._arrivals[block] = lanes, 0
            self._join(self.spinning, block, group)
            if self._held:
                self._let_go(0)
            return None
        if block in self._free:
            return group
        if self._seen.get(block) == self.machine.signals or any(
            block is at for at, _ in self._held
        ):
            return group
        self._seen[block] = self.machine.signals
        if lanes > 1:
            one = self._choose(group.mask)
            self._held.append((block, group.part(one)))
            group = group.part(group.mask & ~one)
            if before:  # but the first time, the lines further down go first
                return group
        self._held.append((block, group))
        return None

    def _choose(self, mask: Mask) -> Mask:
        """The straggler or a thread of its block. Or else the middle one, which has neighbours."""
        batch = self.batch
        block, thread = divmod(self._straggler, batch.threads)
        near = batch.spread(mask) & (batch.numbers[:, None] == block)
        choices = (near & (batch.thread == thread), near, batch.spread(mask))
        lanes = np.flatnonzero(next(choice for choice in choices if choice.any()))
        one = np.zeros(batch.shape, bool)
        one.flat[lanes[(len(lanes) - 1) // 2]] = True
        return one

    def _let_go(self, place: int) -> None:
        block, self._released = self._held.pop(place)
        self.midway.append((block, self._released, 0))

    def _wake(self) -> bool:
        if not self._held:
            return super()._wake()
        for top in self.spinning:
            if self._seen.get(top) != self.machine.signals:
                self.ready[top] = self.spinning.pop(top)
                return True
        self._let_go(-1)
        return True
