"""Run a program for one batch of blocks, as lanes under an active mask.

Threads at the same place form a *group*, which shares one set of variables. A branch splits a
group, and groups that reach the same place merge. The earliest group always runs next, so the
threads that took a short cut wait for the rest. This is how a GPU's warp reconverges, too.
"""

import math
from typing import Any

import numpy as np

from gemm._engine.errors import SURPRISES, InternalError, KernelRaised, surprise
from gemm._engine.frontend.control_dependence import flag_buffers
from gemm._engine.frontend.program import BasicBlock, Instruction, Program
from gemm._engine.frontend.source import Site
from gemm._engine.run.events import Divergence, Machine
from gemm._engine.run.lanes import EVERY, Mask, Passing, ThreadGroup, simplest
from gemm._engine.run.loops import LoopWatch, WillEnd
from gemm._engine.run.memory import merge
from gemm._engine.run.scalar.runner import ScalarLoops, ScalarRun


class Evaluator:
    def __init__(
        self,
        program: Program,
        machine: Machine,
        max_steps: float,
        passing: Passing,
        will_end: WillEnd | None = None,
    ) -> None:
        self.blocks, self.machine, self.batch = program.blocks, machine, machine.batch
        machine.flags = flag_buffers(program)
        self.loops = LoopWatch(program, machine, max_steps, will_end)
        self._scalar = ScalarLoops(program, machine) if max_steps == math.inf else None
        self._passing = passing
        # Groups, by the index of a block: about to run it, at its closing barrier or warp
        # operation, or about to run it once memory has changed.
        self.ready: dict[int, ThreadGroup] = {}
        self.waiting: dict[int, ThreadGroup] = {}
        self.spinning: dict[int, ThreadGroup] = {}
        self.midway: list[tuple[BasicBlock, ThreadGroup, int]] = []  # after so many instructions
        self.returned: dict[Site | None, Mask] = {}
        self.alive: Mask = EVERY
        self.in_order: Mask = EVERY  # blocks in which no group has had to let a later one pass

    def run(self, variables: dict[str, Any]) -> None:
        self.ready[0] = ThreadGroup(self.machine.mask, variables)
        try:
            while self.midway or self.ready or self._wake():
                try:
                    if self.midway:
                        self._run_block(*self.midway.pop())
                    else:
                        index = min(self.ready)
                        self._run_block(self.blocks[index], self.ready.pop(index))
                except KernelRaised as error:
                    self._end_threads(error)
        except SURPRISES as error:
            raise self.machine.site.error(surprise(error), InternalError) from error

    def _end_threads(self, error: KernelRaised) -> None:
        machine = self.machine
        if not any(observer.absorbs(error) for observer in machine.observers):
            raise error
        self.returned[machine.site] = self.returned.get(machine.site, ~EVERY) | machine.mask
        self.alive = self.alive & ~machine.mask

    def _run_block(self, block: BasicBlock, group: ThreadGroup, done: int = 0) -> None:
        machine, variables = self.machine, group.variables
        machine.mask, following = group.mask, machine.value_observers
        for follower in following:
            follower.entering(block, group.mask)
        for instruction in block.instructions[done:]:
            machine.site = instruction.site
            args = self._arguments(instruction, variables)
            result = instruction.run(machine, *args)
            for follower in following:
                follower.ran(instruction, args, result, group.mask)
            for name in instruction.frees:
                del variables[name]
            if instruction.target:
                variables[instruction.target] = result
        for follower in following:
            follower.leaving(block, group.mask)
        if block.flops and machine.observers:
            lanes = self.batch.count(group.mask)
            for site, flops in block.flops:
                for observer in machine.observers:
                    observer.flops(site, flops * lanes)

        if block.collective:
            self._arrive(block, group)
        elif block.test is not None:
            self._branch(block, group)
        elif block.loop:
            self._go_round(block, group)
        elif block.successors and not block.returns:
            self._join(self.ready, block.successors[0], group)
        else:
            earlier = self.returned.get(block.returns, ~EVERY)
            self.returned[block.returns] = earlier | group.mask
            self.alive = self.alive & ~group.mask

    def _arguments(self, instruction: Instruction, variables: dict[str, Any]) -> list[Any]:
        try:
            return [variables[arg] if type(arg) is str else arg for arg in instruction.args]
        except KeyError as missing:
            name = missing.args[0].rpartition(":")[2]
            raise instruction.site.error(f"`{name}` is used before it is assigned") from None

    def _branch(self, block: BasicBlock, group: ThreadGroup) -> None:
        test = group.variables[block.test] if type(block.test) is str else block.test
        yes, no = block.successors
        if (holds := np.count_nonzero(test) if test.ndim else int(test)) in (0, test.size):
            ways = [(yes if holds else no, group)]
        elif not (passed := group.mask & ~test).any():
            ways = [(yes, group)]
        elif not (taken := group.mask & test).any():
            ways = [(no, group)]
        else:
            ways = [(yes, group.part(taken)), (no, group.part(passed))]
        for after, part in ways:
            self.machine.taken.add((block.index, after.index))
            self._join(self.ready, after, part)

    def _join(self, groups: dict[int, ThreadGroup], block: BasicBlock, group: ThreadGroup) -> None:
        there = groups.setdefault(block.index, group)
        if there is group:
            return
        names = there.variables.keys() | group.variables.keys()
        there.variables = {
            name: merge(group.mask, group.variables.get(name), there.variables.get(name))
            for name in (names if groups is self.waiting else names & block.live)
        }
        there.mask = simplest(there.mask | group.mask)
        there.steps = max(there.steps, group.steps)

    def _go_round(self, block: BasicBlock, group: ThreadGroup) -> None:
        group.steps += not block.unrolled
        top = block.successors[0]
        self._passing(self.batch, group)
        self.machine.others_ready = bool(self.ready)
        if self.loops.spins(block, group):
            self._give_way(top, group)
        elif apart := self._run_apart(block, group):
            self.loops.ran_apart(block, group, apart.instructions)
            for (stop, done), part in apart.stops.items():
                if done:
                    self.midway.append((stop, part, done))
                elif (stop, done) in apart.waiting:
                    self._give_way(stop, part)
                else:
                    self._join(self.ready, stop, part)
        else:
            self._join(self.ready, top, group)

    def _run_apart(self, end: BasicBlock, group: ThreadGroup) -> ScalarRun | None:
        return self._scalar.run(end, group) if self._scalar else None

    def _give_way(self, block: BasicBlock, group: ThreadGroup) -> None:
        self.batch.spun = True
        self._fall_behind(group)
        if block.index in self.spinning:
            self.loops.forget(block.index)
        self._join(self.spinning, block, group)

    def _fall_behind(self, group: ThreadGroup) -> None:
        self.in_order = self.in_order & ~group.mask.any(axis=1, keepdims=True)

    # Barriers and warp operations

    def _arrive(self, block: BasicBlock, group: ThreadGroup) -> None:
        """Let through the blocks or warps that are complete. The rest wait."""
        assert block.collective
        collective, instruction = block.collective
        if collective.scope == "block" and (early := self.waiting.get(block.index)):
            went_by = self.in_order | self.batch.diverged[:, None]  # even if they have spun since
            late = group.mask & went_by & early.mask.any(axis=1, keepdims=True)
            where = [(instruction.site, "late", late)]
            self._report(Divergence(instruction.site, collective.name, early.mask, late, where))
        self._join(self.waiting, block, group)
        group = self.waiting.pop(block.index)
        held = ~EVERY
        if collective.scope == "grid":
            held = held if group.mask.all() else group.mask
        elif group.mask is not EVERY and collective.scope == "block":
            held = group.mask & ~group.mask.all(axis=1, keepdims=True)
            # The others have gone by, and what they do next is a mere consequence.
            self.batch.diverged |= (held & self.in_order).any(axis=1)
        elif group.mask is not EVERY:
            lacking = group.mask & (self._lacking(instruction, group, group.mask) != 0)
            held = group.mask & (self.batch.ballot(lacking) != 0)
        if not held.any():
            self._run_together([(block, group)])
            return
        self.waiting[block.index] = group.part(held)
        if collective.scope == "warp":
            self._fall_behind(self.waiting[block.index])
        if (free := group.mask & ~held).any():
            self._run_together([(block, group.part(free))])

    def _lacking(self, instruction: Instruction, group: ThreadGroup, present: Mask) -> np.ndarray:
        """For each lane, the bits of the running lanes that its member mask names in vain."""
        members = self._arguments(instruction, group.variables)[0].astype(np.uint32)
        return members & self.batch.ballot(self.alive & ~present)

    def _run_together(self, parties: list[tuple[BasicBlock, ThreadGroup]]) -> None:
        """Run one barrier or warp operation for these groups together."""
        machine, mask = self.machine, ~EVERY
        args: Any = None
        for block, group in parties:
            assert block.collective
            collective, instruction = block.collective
            args = merge(group.mask, tuple(self._arguments(instruction, group.variables)), args)
            mask = group.mask if len(parties) == 1 else mask | group.mask
        machine.mask, machine.site = mask, instruction.site
        if collective.scope == "warp":
            unnamed = mask & (args[0].astype(np.uint32) >> self.batch.lane & 1 == 0)
            where = [(instruction.site, "unnamed", unnamed)]
            self._report(
                Divergence(instruction.site, collective.name, mask & ~unnamed, unnamed, where)
            )
        result = instruction.run(machine, *args)
        if collective.scope != "warp":
            blocks = np.asarray(mask.any(axis=1, keepdims=True))
            self.batch.phase = self.batch.phase + blocks
            for observer in machine.observers:
                observer.barrier(instruction.site, blocks)
                if collective.scope == "grid":
                    observer.grid_barrier()
        for block, group in parties:
            assert block.collective
            for follower in machine.value_observers:
                follower.ran(block.collective[1], args, result, group.mask)
            if target := block.collective[1].target:
                group.variables[target] = result
            self._join(self.ready, block.successors[0], group)

    def _wake(self) -> bool:
        """Nothing is ready: release whoever can still move. False when all threads have ended."""
        parties: dict[Any, list[tuple[BasicBlock, ThreadGroup]]] = {}
        for index, group in sorted(self.waiting.items()):
            block = self.blocks[index]
            assert block.collective
            parties.setdefault(block.collective[0], []).append((block, group))
        in_warps = [party for collective, party in parties.items() if collective.scope == "warp"]
        complete = [party for party in in_warps if not self._absent(party).any()]
        movable = [index for index in self.spinning if not self.loops.is_stuck(index)]
        if complete:
            self._release(complete[0])
        elif movable:
            self.ready[movable[0]] = self.spinning.pop(movable[0])  # it has slept longest
        elif in_warps:
            self._report_split(in_warps[0], self._absent(in_warps[0]))
            self._release(in_warps[0])
        elif parties:
            # Like a current GPU, count arrivals at any barrier, and do not wait for the departed.
            in_blocks = [party for one, party in parties.items() if one.scope == "block"]
            for party in in_blocks or parties.values():
                for block, group in party:
                    wanted = group.mask.any(axis=1, keepdims=True) if in_blocks else EVERY
                    self._report_split([(block, group)], wanted & ~group.mask)
            for party in in_blocks or parties.values():
                self._release(party)
        elif self.spinning:
            raise self.loops.endless(min(self.spinning))
        return bool(self.ready)

    def _absent(self, party: list[tuple[BasicBlock, ThreadGroup]]) -> Mask:
        present, absent = ~EVERY, ~EVERY
        for _, group in party:
            present = present | group.mask
        for block, group in party:
            assert block.collective
            bits = np.where(group.mask, self._lacking(block.collective[1], group, present), 0)
            bits = self.batch.per_lane(np.bitwise_or.reduce(self.batch.warps(bits, 0), axis=2))
            absent = absent | (bits >> self.batch.lane & 1).astype(bool)
        return absent

    def _release(self, party: list[tuple[BasicBlock, ThreadGroup]]) -> None:
        for block, _ in party:
            del self.waiting[block.index]
        self._run_together(party)

    def _report_split(self, party: list[tuple[BasicBlock, ThreadGroup]], absent: Mask) -> None:
        block, group = party[0]
        assert block.collective
        elsewhere = [(site, "returned", mask) for site, mask in self.returned.items()]
        for index, other in self.waiting.items():
            if collective := self.blocks[index].collective:
                elsewhere.append((collective[1].site, "waits", other.mask))
        site, name = block.collective[1].site, block.collective[0].name
        self._report(Divergence(site, name, group.mask, absent, elsewhere))

    def _report(self, split: Divergence) -> None:
        if not split.absent.any():
            return
        self.batch.diverged |= split.absent.any(axis=1)
        for observer in self.machine.observers:
            observer.split(split)
