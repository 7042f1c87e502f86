"""All the work of a launch, as the model takes it. A suggestion is a changed copy of this."""

from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gemm._engine.profiler.caches import Misses, misses, scattered
from gemm._engine.profiler.compiler.forwarding import needless_accesses
from gemm._engine.profiler.compiler.graph import BlockCopy, Node
from gemm._engine.profiler.compiler.prices import FREE, Price
from gemm._engine.profiler.compiler.schedule import InstructionSchedule
from gemm._engine.profiler.occupancy import occupancy, registers_allowed, registers_that_fit
from gemm._engine.profiler.sample import Sample
from gemm._engine.profiler.traffic import Key, Requests
from gemm._engine.run.memory import Array
from gemm._numba.adapter import Options
from gemm.hardware import WARP, Card, ceil_div

# With `opt=False`, each operation of the source works on the stack, in local memory.
UNOPTIMISED_PRICE, UNOPTIMISED_SECTORS, UNOPTIMISED_WAIT = Price(integer=20, other=3), 30, 100
SAVED_REGISTERS = 8  # that the compiler can do without before it spills any


class Overhead(NamedTuple):
    """What each warp does besides the kernel's lines."""

    price: Price = FREE
    wavefronts: float = 0
    stored_sectors: float = 0
    wait: float = 0  # cycles


def key_of(node: Node) -> Key:
    assert node.access
    return node.site, node.access.array, node.access.action


@dataclass(frozen=True)
class LaunchWork:
    """What is said of a node replaces what the sample and the schedule say of it."""

    sample: Sample
    schedule: InstructionSchedule
    card: Card
    blocks: int
    threads: int
    registers: int
    shared_bytes: int
    requests: Mapping[Key, Requests]
    misses: Mapping[Key, Misses]
    busiest_slice: Mapping[Array, float]  # its share of the array's atomics
    merged: Mapping[Node, int]
    overhead: Overhead
    prices: Mapping[Node, Price] = field(default_factory=dict)
    times: Mapping[Node, float] = field(default_factory=dict)  # as often, in each warp
    warps_running: Mapping[Node, float] = field(default_factory=dict)  # times as many
    in_registers: Set[Node] = frozenset()  # accesses that nothing waits for
    in_shared: Set[Key] = frozenset()  # accesses that go to a copy in shared memory

    @property
    def warps(self) -> int:
        return self.blocks * ceil_div(self.threads, WARP)

    def price(self, node: Node) -> Price:
        return self.prices.get(node, node.price)

    def runs(self, node: Node) -> float:
        launch = self.sample.launch
        more_warps = self.warps / (launch.blocks * ceil_div(launch.threads, WARP))
        return self.schedule.runs(node) * self.times.get(node, 1) * more_warps

    def lanes(self, visit: BlockCopy) -> float:
        """How many of a warp's lanes are at work there, on average."""
        sample, index = self.sample, visit.block.index
        warps = sample.launch_runs.get(index)
        return float(sample.thread_runs[index] @ sample.shares / warps) if warps else 0

    def accesses(self) -> list[Node]:
        return [node for node in self.schedule.places if node.access]

    def space(self, node: Node) -> str:
        """The memory that a node uses, if any."""
        if not node.access:
            return ""
        return "shared" if key_of(node) in self.in_shared else node.access.array.space

    def repeated(
        self, times: Mapping[Node, float], blocks: int = 0, threads: int = 0
    ) -> "LaunchWork":
        """With each warp running these nodes so many times as often, perhaps in other blocks.

        The requests follow. DRAM's work does not, since the same data has to be moved.
        """
        times = {**self.times, **{n: self.times.get(n, 1) * by for n, by in times.items()}}
        new = replace(
            self, times=times, blocks=blocks or self.blocks, threads=threads or self.threads
        )
        before, after = defaultdict[Key, float](float), defaultdict[Key, float](float)
        for node in self.accesses():
            before[key_of(node)] += self.runs(node)
            after[key_of(node)] += new.runs(node)
        requests, missed = dict(self.requests), dict(self.misses)
        for key in requests:
            if before[key] and (by := after[key] / before[key]) != 1:
                requests[key] = requests[key].times(by)
                if old := missed.get(key):
                    missed[key] = old._replace(l2=max(old.l2 * by, min(old.l2, old.dram)))
        return replace(new, requests=requests, misses=missed)

    def kept_in_registers(self, remaining: Mapping[Node, float]) -> "LaunchWork":
        """Without these accesses, but for the share of their runs that remains."""
        more = {node: share for node, share in remaining.items() if node not in self.in_registers}
        return replace(self.repeated(more), in_registers={*self.in_registers, *more})

    def repriced(self, prices: Mapping[Node, Price]) -> "LaunchWork":
        return replace(self, prices={**self.prices, **prices})

    def with_overhead(self, integer: float, wavefronts: float, wait: float) -> "LaunchWork":
        """With each warp doing this much more."""
        price, own, sectors, waited = self.overhead
        price = price._replace(integer=price.integer + integer, other=price.other + wavefronts)
        return replace(self, overhead=Overhead(price, own + wavefronts, sectors, waited + wait))


def count(sample: Sample, card: Card, options: Options, registers: int) -> LaunchWork:
    """A kernel that can be launched at all has no more `registers` than fit into an SM."""
    launch, traffic, schedule = sample.launch, sample.traffic, sample.schedule
    registers = min(registers, registers_allowed(options), registers_that_fit(launch.threads))
    full = occupancy(card, launch.threads, launch.blocks, registers, sample.shared_bytes)
    at_random = scattered([node for node in schedule.places if node.access])
    counts = LaunchWork(
        sample,
        schedule,
        card,
        launch.blocks,
        launch.threads,
        registers,
        sample.shared_bytes,
        dict(traffic.requests),
        misses(sample, card, full.resident, full.l1_bytes, at_random),
        {key[1]: traffic.busiest_slice(key[1]) for key, r in traffic.requests.items() if r.turns},
        schedule.merged,
        Overhead(),
    )
    counts = counts.kept_in_registers(needless_accesses(schedule))
    return replace(counts, overhead=_overhead(counts, options))


def _overhead(counts: LaunchWork, options: Options) -> Overhead:
    sample, schedule = counts.sample, counts.schedule
    if not options.optimised:
        blocks = sample.walk.blocks
        operations = sum(len(blocks[i].instructions) * n for i, n in sample.launch_runs.items())
        each = operations / counts.warps
        price = Price(*(each * n for n in UNOPTIMISED_PRICE))
        return Overhead(price, price.other, each * UNOPTIMISED_SECTORS, each * UNOPTIMISED_WAIT)
    # What does not fit into the registers is stored and loaded at each pass of the busiest loop.
    spilled = max(schedule.registers() - registers_allowed(options) - SAVED_REGISTERS, 0)
    passes = max((counts.runs(n) for n in schedule.places if n.kind == "loop"), default=0)
    each = spilled * passes / counts.warps if options.max_registers or options.most_threads else 0
    return Overhead(Price(other=2 * each), 2 * each, 4 * each)
