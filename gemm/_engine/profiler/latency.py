"""How long a block takes when it has an SM to itself, and must wait for everything it asks for."""

import itertools
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from gemm._engine.frontend.source import Site
from gemm._engine.profiler.compiler.graph import BlockCopy, Loop, Node, nest
from gemm._engine.profiler.counts import LaunchWork

BRANCH_CYCLES = 14
# A thread with this many sums, which may still fit into this many registers, has few to spare for
# loads under way. Between stores, they count as starting in pairs: that fits the recorded times.
MANY_SUMS, TIGHT_REGISTERS, LOADS_AT_ONCE = 32, 128, 2


class Latency:
    """`wait` has the cycles until a node's result is ready, and `busy` the SM's time for it."""

    def __init__(
        self, counts: LaunchWork, wait: Mapping[Node, float], busy: Mapping[Node, float]
    ) -> None:
        sample, schedule = counts.sample, counts.schedule
        self._tight = counts.registers <= TIGHT_REGISTERS
        self._schedule, self._wait, self._busy, self._counts = schedule, wait, busy, counts
        self._slowest = {index: runs.max(axis=1) for index, runs in sample.warp_runs.items()}
        self._nodes: dict[BlockCopy, list[Node]] = defaultdict(list)
        for node in sorted(schedule.places, key=lambda node: node.number):
            self._nodes[schedule.places[node]].append(node)
        stretches: dict[Loop | None, list[BlockCopy]] = defaultdict(list)
        for visit in sample.walk.visits:
            stretches[visit.loop].append(visit)

        self.cycles = np.zeros(len(sample.blocks))  # of each sampled block
        self.by_site: dict[Site, float] = defaultdict(float)
        for loop, visits in stretches.items():
            passes = self._passes(visits[0])
            if loop:  # its top runs once more than its body
                passes = np.maximum(passes - self._passes(loop.entry), 0)
            if (all_passes := passes @ sample.shares) > 0:
                chance = {v: min(1, self._passes(v) @ sample.shares / all_passes) for v in visits}
                cycles, waits = self._one_pass(loop, chance)
                self.cycles += passes * cycles
                for site, waited in waits.items():
                    self.by_site[site] += all_passes * cycles * waited / max(sum(waits.values()), 1)

    def _passes(self, visit: BlockCopy) -> np.ndarray:
        """How often each sampled block's busiest warp runs it."""
        runs = self._slowest.get(visit.block.index, np.zeros(len(self.cycles)))
        return runs / self._schedule.copies(visit)

    def _one_pass(
        self, loop: Loop | None, visits: dict[BlockCopy, float]
    ) -> tuple[float, dict[Site, float]]:
        """Anything starts as soon as its inputs are ready, but not before a barrier or a loop."""
        overlap = loop.overlap if loop else 1
        in_order = self._tight and any(len(each.carried) > MANY_SUMS for each in nest(loop))
        ready: dict[Node, float] = {}
        waits: dict[Site, float] = defaultdict(float)
        floor = finished = issued = 0.0
        branch = 1.0
        stores = itertools.count(1)
        for _ in range(overlap):
            if loop:
                ready |= {
                    n: ready.get(n.sources[-1][0], 0) for n in loop.carried.values() if n.sources
                }
            last = None
            for visit, chance in visits.items():
                if last and visit.number != last.number + 1:  # an inner loop came between
                    floor = issued = finished = max(finished, issued)
                last = visit
                for node in self._nodes[visit]:
                    if node.kind == "carried" or node in self._counts.in_registers:
                        continue
                    times = self._counts.times.get(node, 1)
                    branch = times if node.kind == "loop" else branch
                    start = max([floor, *(ready.get(given, 0) for given in node.parents)])
                    if node.kind == "read":
                        start = max(start, issued)
                    elif node.kind == "write" and in_order and next(stores) % LOADS_AT_ONCE == 0:
                        issued = max(issued, start)
                    ready[node] = start + (waited := self._wait[node] * chance * times)
                    waits[node.site] += waited
                    issued += self._busy[node] * chance * times
                    finished = max(
                        finished, start if node.kind in ("read", "copy") else ready[node]
                    )
                    if node.kind == "barrier":
                        floor = issued = finished = max(finished, issued) + waited
        return (max(finished, issued) + BRANCH_CYCLES * branch) / overlap, waits
