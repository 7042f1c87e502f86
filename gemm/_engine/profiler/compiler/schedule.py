"""Decide where each needed node runs, and so how often; and estimate a thread's registers."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from gemm._engine.profiler.compiler.graph import BY_THREAD, BlockCopy, Loop, Node, nest
from gemm._engine.profiler.compiler.unrolling import UnrolledProgram
from gemm.hardware import MAX_THREAD_REGISTERS

WIDEST_LOAD = 16  # bytes
WORKING_REGISTERS = 18  # for whatever a thread is in the middle of
FULL_OCCUPANCY = 32


class InstructionSchedule:
    """`runs` says how often a basic block of the program ran, by its index."""

    def __init__(self, walk: UnrolledProgram, runs: Mapping[int, float]) -> None:
        self._walk, self._runs = walk, runs
        self._copies = Counter(
            v.block.index for v in walk.visits if v.block.instructions or v.block.successors
        )
        self.places: dict[Node, BlockCopy] = {}
        for visit in walk.visits:
            for effect in visit.effects:
                self._need(effect, visit)
        self.merged = self._merged_loads()

    def copies(self, visit: BlockCopy) -> int:
        return max(self._copies[visit.block.index], 1)

    def count(self, visit: BlockCopy) -> float:
        return self._runs.get(visit.block.index, 0) / self.copies(visit)

    def runs(self, node: Node) -> float:
        """How often it runs, summed over all warps."""
        return self.count(self.places[node])

    def passes(self, loop: Loop) -> float:
        """How many a warp makes each time that it comes to the loop."""
        top = self._walk.visits[loop.entry.number + 1]
        return max(self.count(top) / max(self.count(loop.entry), 1e-9) - 1, 1)

    def _need(self, root: Node, where: BlockCopy) -> None:
        """A node runs with its most frequent user, but outside any loop that does not change it."""
        pending, visits = [(root, where)], self._walk.visits
        while pending:
            node, visit = pending.pop()
            made = node.made_in
            if made and made.number < len(visits) and visits[made.number] is made:
                if made.loop is not visit.loop or self.count(made) >= self.count(visit):
                    visit = made
            while visit.loop and not node.varies & visit.loop.bit:
                visit = visit.loop.entry
            if (known := self.places.get(node)) is None:
                pending += node.sources
            elif (self.count(known), -known.number) >= (self.count(visit), -visit.number):
                continue
            self.places[node] = visit
            pending += [(given, visit) for given in node.inputs]

    def _merged_loads(self) -> dict[Node, int]:
        """Aligned neighbours in shared memory are read in one access. For each, how many are."""
        neighbours: dict[object, list[Node]] = defaultdict(list)
        for node, visit in self.places.items():
            if node.kind == "read" and node.access and node.access.array.space == "shared":
                offset, each = node.access.offset, WIDEST_LOAD // node.access.array.dtype.itemsize
                while any(factor % each for _, factor in offset.terms):
                    each //= 2
                neighbours[node.inputs, visit.loop, offset.constant // each].append(node)
        return {node: len(group) for group in neighbours.values() for node in group}

    def registers(self) -> int:
        """What is carried round a loop or waits outside it, in the loop that has most of both."""
        held: dict[Loop | None, set[Node]] = defaultdict(set)
        for node, visit in self.places.items():
            for given in node.inputs:
                loop = visit.loop
                while loop and given.varies & BY_THREAD and self.places[given].loop is not loop:
                    if self.places[given].number > loop.entry.number:
                        break
                    held[loop].add(given)
                    loop = loop.entry.loop
        most = 0
        for loop in self._walk.loops:
            live = set[Node]()
            for around in nest(loop):
                live |= held[around] | (set(around.carried.values()) & self.places.keys())
            numbers = [n for n in live if not any(s in live for s, _ in n.sources[:1])]
            most = max(most, sum(node.registers for node in numbers))
        needed = WORKING_REGISTERS + most
        # The compiler goes to some trouble to stay within the number that lets an SM be full.
        return (
            FULL_OCCUPANCY if 0 < needed - FULL_OCCUPANCY < 8 else min(needed, MAX_THREAD_REGISTERS)
        )
