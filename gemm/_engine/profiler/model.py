"""Counts and a card in, a time and its cause out.

Each part of the card has work to do, and each is charged its cost for that work. The parts work
side by side, so the launch takes about as long as the busiest: longer, if others come close.
"""

from collections import defaultdict

import numpy as np

from gemm._engine.frontend.source import Site
from gemm._engine.profiler.caches import L2_SHARE_KEPT, Misses, local_misses
from gemm._engine.profiler.compiler.graph import BY_THREAD, Node
from gemm._engine.profiler.compiler.prices import Price
from gemm._engine.profiler.counts import LaunchWork, key_of
from gemm._engine.profiler.latency import Latency
from gemm._engine.profiler.occupancy import occupancy
from gemm._engine.profiler.traffic import Key, Requests
from gemm.hardware import KIB, SCHEDULERS, SECTOR_BYTES, WARP, Costs, ceil_div

ISSUE, ARITHMETIC, FLOAT64 = "instruction issue", "arithmetic", "float64"
L1, L2, DRAM = "L1 or shared memory", "L2", "DRAM"
ATOMICS, LATENCY, STARTS, CONSTANT = "atomics", "latency", "starting blocks", "constant memory"
TOO_FEW_BLOCKS, LAUNCH = "too few blocks", "the launch itself"

# An SM has half as many integer lanes as it can issue to, but a third of the integer
# instructions (multiplies, and moves) use the float32 lanes.
INTEGER_CYCLES = 2 / 3 * WARP / 64
SPECIAL_CYCLES = WARP / 16
SHUFFLE_WAIT, BARRIER_WAIT = 24, 13  # and two more for each warp at the barrier
# The constant cache serves one index at a time, and is small.
CONSTANT_CYCLES, CONSTANT_MISS_CYCLES, CONSTANT_CACHE_BYTES = 2, 19, 2 * KIB
SHARPNESS = 3  # two equal costs take 2 ** (1 / SHARPNESS) times as long as one


def _longest(*seconds: float) -> float:
    return float(np.linalg.norm(seconds, SHARPNESS))


class Model:
    """`seconds[part]` is each part's time, and `by_site[part]` its cycles, summed over all SMs."""

    def __init__(self, counts: LaunchWork, costs: Costs) -> None:
        self.counts, self.card, self.costs = counts, counts.card, costs
        card, sample, blocks = counts.card, counts.sample, counts.blocks
        self.occupancy = occupancy(
            card, counts.threads, blocks, counts.registers, counts.shared_bytes
        )
        on_busiest_sm = ceil_div(blocks, card.multiprocessors)
        resident, l1_bytes = self.occupancy.resident, self.occupancy.l1_bytes
        self._local_misses = local_misses(
            counts.accesses(), card, resident * counts.threads, l1_bytes
        )
        self._summed_by_warp = {
            key_of(node)
            for node in counts.accesses()
            if node.access and node.access.action == "atomic"
            # One lane sends a warp's integer sum, if the compiler sees that all share an index.
            if node.access.array.dtype.kind != "f" and not node.inputs[0].varies & BY_THREAD
        }

        self.by_site: dict[str, dict[Site, float]] = defaultdict(lambda: defaultdict(float))
        busy = {node: self._charge(node) for node in counts.schedule.places}
        for key, missed in counts.misses.items():
            self._charge_caches(key, missed)
        overhead = self._charge_overhead()
        cycles = {
            part: sum(sites.values())
            * (1 / card.multiprocessors if part == DRAM else on_busiest_sm / blocks)
            for part, sites in self.by_site.items()
        }
        cycles[ATOMICS] = self._queue_of_atomics()
        latency = Latency(counts, {node: self._wait(node) for node in busy}, busy)
        self.by_site[LATENCY] = latency.by_site
        each = latency.cycles + overhead
        typical = each @ sample.shares / sample.launch.blocks
        cycles[LATENCY] = max(typical * ceil_div(on_busiest_sm, resident), each.max())
        self.seconds = {part: float(n / card.hertz) for part, n in cycles.items() if n > 0}
        self.launch_seconds = costs.launch / card.hertz
        self.total = self.launch_seconds + self._combined(resident)

    def _combined(self, resident: int) -> float:
        seconds = dict(self.seconds)
        # The arithmetic units are fed by the same instructions, so those costs do not add up.
        feeding = max(seconds.pop(ISSUE, 0), seconds.pop(ARITHMETIC, 0))
        waiting = seconds.pop(LATENCY, 0)
        working = _longest(feeding, *seconds.values())
        # A block's own work is part of its latency too. Only other blocks' work can hide the waits.
        own = min(max(feeding, seconds.get(L1, 0)) / resident, waiting)
        return own + _longest(working - own, waiting - own)

    @property
    def busiest_part(self) -> str:
        part = max(self.seconds, key=self.seconds.__getitem__)
        # A multiply-add is an instruction too, so issue is never less busy than arithmetic.
        close = part == ISSUE and self.seconds.get(ARITHMETIC, 0) > 0.7 * self.seconds[part]
        return ARITHMETIC if close else part

    @property
    def limit(self) -> str:
        if self.total < 2 * self.launch_seconds:
            return LAUNCH
        few = self.counts.blocks < 0.75 * self.card.multiprocessors
        return TOO_FEW_BLOCKS if few and self.busiest_part != ATOMICS else self.busiest_part

    @property
    def floors(self) -> dict[str, float]:
        """The seconds that a full card needs for the bytes, and for the arithmetic."""
        card, sample, counts = self.card, self.counts.sample, self.counts
        size, cycle = sample.traffic.least_bytes(), 1 / card.hertz / card.multiprocessors
        moving = size / card.bytes_per_second
        if size < L2_SHARE_KEPT * card.l2_bytes:  # it is still there from the last launch
            moving = size / SECTOR_BYTES * self.costs.l2_read_sector * cycle
        units: dict[str, float] = defaultdict(float)
        for node, visit in counts.schedule.places.items():
            price, warps = node.price, counts.schedule.count(visit) * counts.lanes(visit) / WARP
            units["float32"] += warps * min(price.float32, 1) * WARP / card.sm.float32_lanes
            units["float64"] += warps * min(price.float64, 1) * WARP / card.sm.float64_lanes
            units["tensor"] += warps * price.tensor * self.costs.mma
        return {"bytes": moving, "arithmetic": float(max(units.values()) * cycle)}

    def _requests(self, node: Node) -> Requests:
        return self.counts.requests.get(key_of(node)) or Requests(count=1, wavefronts=1)

    def _cycles(self, price: Price, merged: int = 1) -> dict[str, float]:
        costs, others = self.costs, (sum(price) - price.integer) / merged
        arithmetic = price.float32 * costs.float32 + price.tensor * costs.mma
        return {
            ISSUE: price.integer * INTEGER_CYCLES + others * min(costs.float32, 1.03 / SCHEDULERS),
            ARITHMETIC: arithmetic + price.special * SPECIAL_CYCLES,
            FLOAT64: price.float64 * costs.float64,
        }

    def _alone(self, price: Price, cycles: dict[str, float], merged: int = 1) -> float:
        """A block's time for these cycles. Even a lone warp issues to 16 integer lanes."""
        lone = price.integer * 2 + (sum(price) - price.integer) / merged
        return max(max(cycles.values()) * ceil_div(self.counts.threads, WARP), lone)

    def _charge(self, node: Node) -> float:
        """Charge the SM's parts for a node. Give their time for one block to run it once."""
        counts = self.counts
        price, merged = counts.price(node), counts.merged.get(node, 1)
        cycles = self._cycles(price, merged)
        space = counts.space(node)
        if space == "constant":
            cycles[CONSTANT] = self._constant_cycles(node)
        elif space or node.kind == "shuffle":
            cycles[L1] = self._wavefronts(node, merged) * self.costs.wavefront
        if space == "local":
            cycles |= self._local_traffic(node)
        share = counts.warps_running.get(node, 1)
        runs = counts.runs(node) * share
        for part, each in cycles.items():
            if each:
                self.by_site[part][node.site] += each * runs
        return self._alone(price, {part: n * share for part, n in cycles.items()}, merged)

    def _charge_overhead(self) -> float:
        """Charge for what no line of the kernel does. Give a block's time for it."""
        counts, costs = self.counts, self.costs
        site, extra = counts.sample.walk.visits[0].effects[0].site, counts.overhead
        self.by_site[STARTS][site] = counts.blocks * costs.block_start
        cycles = self._cycles(extra.price) | {L1: extra.wavefronts * costs.wavefront}
        cycles[L2] = extra.stored_sectors * costs.l2_write_sector
        for part, each in cycles.items():
            if each:
                self.by_site[part][site] += each * counts.warps
        return extra.wait + self._alone(extra.price, cycles)

    def _constant_cycles(self, node: Node) -> float:
        requests, size = self._requests(node), key_of(node)[1].buffer.size
        if requests.wavefronts <= requests.count:
            return self.costs.wavefront
        missed = requests.lines * max(1 - CONSTANT_CACHE_BYTES / size, 0)
        cycles = requests.wavefronts * CONSTANT_CYCLES + missed * CONSTANT_MISS_CYCLES
        return cycles / requests.count

    def _local_traffic(self, node: Node) -> dict[str, float]:
        """A local array that is not in registers is in global memory."""
        assert node.access
        costs, requests = self.costs, self._requests(node)
        past_l1, past_l2 = self._local_misses
        indices = max(requests.lines / max(requests.count, 1), 1)
        sectors = min(WARP, indices * WARP * node.access.array.dtype.itemsize / SECTOR_BYTES)
        each = costs.l2_read_sector * past_l1 if node.kind == "read" else costs.l2_write_sector
        return {L2: sectors * each, DRAM: sectors * past_l2 * costs.dram_sector}

    def _wavefronts(self, node: Node, merged: int) -> float:
        if not node.access:
            return float(node.kind == "shuffle")
        requests = self._requests(node)
        each, array = requests.wavefronts / max(requests.count, 1), node.access.array
        if node.access.action == "atomic" and self.counts.space(node) == "shared":
            repeats = requests.repeats / max(requests.count, 1)
            if array.dtype.kind == "f" or array.dtype.itemsize > 4:  # a loop of compare-and-swap
                return 2 + each * repeats * self.costs.shared_float_atomic
            return 1 + each + (0 if node.kind == "increment" else repeats - 1)
        return max(each, merged * array.dtype.itemsize / 8) / merged if merged > 1 else each

    def _charge_caches(self, key: Key, missed: Misses) -> None:
        (site, _, action), costs, requests = key, self.costs, self.counts.requests[key]
        if action == "read":
            lines = missed.l2 * requests.lines / max(requests.sectors, 1)
            cycles = max(missed.l2 * costs.l2_read_sector, lines * costs.l2_read_line)
        else:
            cycles = max(missed.l2 * costs.l2_write_sector, requests.lines * costs.l2_write_line)
        if key in self._summed_by_warp:
            cycles = 0
        for part, spent in ((L2, cycles), (DRAM, missed.dram * costs.dram_sector)):
            self.by_site[part][site] += spent

    def _queue_of_atomics(self) -> float:
        """Each slice of the L2 cache does one at a time, so the busiest slice sets the pace."""
        for key, requests in self.counts.requests.items():
            if requests.turns:
                site, array, _ = key
                turns = requests.count if key in self._summed_by_warp else requests.turns
                cycles = turns * self.costs.integer_atomic
                if array.dtype.kind == "f":
                    cycles = max(cycles, requests.repeats * self.costs.float_atomic)
                self.by_site[ATOMICS][site] += cycles * self.counts.busiest_slice[array]
        return sum(self.by_site[ATOMICS].values())

    def _wait(self, node: Node) -> float:
        costs = self.costs
        if node.kind == "barrier":
            return BARRIER_WAIT + 2 * ceil_div(self.counts.threads, WARP)
        if node.kind == "wait_copies":
            return costs.l2_latency
        if node.kind == "returned":
            node = node.inputs[0]
        elif node.kind != "read":
            return SHUFFLE_WAIT if node.kind == "shuffle" else self.counts.price(node).cycles
        key, requests = key_of(node), self._requests(node)
        queued = 2 * self._wavefronts(node, 1)
        if key not in self.counts.misses or key in self.counts.in_shared:
            return costs.shared_latency + queued
        # A warp waits for the slowest of its sectors.
        missed, count = self.counts.misses[key], max(requests.count, 1)
        past_l1, past_l2 = min(1, missed.l2 / count), min(1, missed.waited_for / count)
        past_l1 = min(
            past_l1, 1.0 if key[2] != "read" else missed.l2 / max(requests.sectors, 1) * 2
        )
        past_l2 = min(past_l2, past_l1)
        further = past_l1 * (costs.l2_latency - costs.l1_latency)
        return (
            costs.l1_latency + queued + further + past_l2 * (costs.dram_latency - costs.l2_latency)
        )
