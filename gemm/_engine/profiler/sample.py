"""Trace a few blocks of a launch, with every check on, so that they stand for all of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gemm._engine.checks import running_checks
from gemm._engine.errors import StepLimitError, TraceError
from gemm._engine.frontend.control_dependence import tested_atomics
from gemm._engine.profiler.compiler.graph import BY_THREAD, Node, ancestors, nest
from gemm._engine.profiler.compiler.induction import induction_loops, stale_after_skip
from gemm._engine.profiler.compiler.schedule import InstructionSchedule
from gemm._engine.profiler.compiler.unrolling import UnrolledProgram, compile_kernel
from gemm._engine.profiler.loop_sampling import LoopSampler
from gemm._engine.profiler.traffic import Traffic
from gemm._engine.run.engine import Engine
from gemm._engine.run.events import Machine
from gemm._engine.run.intrinsics import ActiveLanes
from gemm._engine.run.lanes import EVERY, Batch, Launch, ThreadGroup
from gemm._engine.tracer.report import Finding
from gemm._engine.tracer.tracing import MAX_STEPS
from gemm._util.progress import Progress

THREADS, FEWEST_BLOCKS, MOST_BLOCKS = 6144, 12, 32  # spread over the whole grid
CORNER = 4  # each corner of the grid is this much shorter than the last
SPACING = (1 / 2, 0.618034, 0.414214)  # irrational steps leave no gap, and fit no pattern


@dataclass
class Sample:
    """Counts are by basic block, with a row for each sampled block."""

    launch: Launch
    shared_bytes: int  # of a block
    walk: UnrolledProgram
    blocks: np.ndarray  # their numbers
    shares: np.ndarray  # how many blocks each stands for
    traffic: Traffic
    warp_runs: dict[int, np.ndarray]
    thread_runs: dict[int, np.ndarray]
    findings: list[Finding]
    doubts: list[str]

    @cached_property
    def launch_runs(self) -> dict[int, float]:
        """How often all the launch's warps run each basic block."""
        return {i: float(runs.sum(axis=1) @ self.shares) for i, runs in self.warp_runs.items()}

    @cached_property
    def schedule(self) -> InstructionSchedule:
        return InstructionSchedule(self.walk, self.launch_runs)


def _spread(grid: np.ndarray, count: int) -> np.ndarray:
    """About `count` points, one in each equal slice of the grid's longest axis."""
    steps, longest = np.arange(count), int(grid.argmax())
    fractions = (steps[:, None] + 0.5) * np.roll(SPACING, longest) % 1
    fractions[:, longest] = (steps + 0.5) / count
    points = (fractions * grid).astype(np.int64)
    if grid[longest] >= 4 * count:  # or they might all be even
        points[:, longest] += steps % 4 - 2
    return points


def choose_blocks(launch: Launch) -> tuple[np.ndarray, np.ndarray]:
    """The blocks to trace, and how many each stands for.

    A grid that is far too large has its work in one corner, so ever smaller corners are sampled
    apart. The last block is there for its guards, and one block's neighbours for what they share.
    """
    count = int(np.clip(THREADS // launch.threads, FEWEST_BLOCKS, MOST_BLOCKS))
    if launch.blocks <= count + 8:
        return np.arange(launch.blocks), np.ones(launch.blocks)
    grid = np.array((*launch.grid, 1, 1)[:3], np.int64)
    corners = [grid]
    while corners[-1].prod() > 1:
        last = len(corners) > 4
        corners.append(np.ones(3, int) if last else -(-corners[-1] // CORNER))
    inner = [_spread(corner, 2 if corner.prod() > 1 else 1) for corner in corners[1:]]
    points = np.unique(np.concatenate([_spread(grid, count), *inner]), axis=0)
    depth = sum((points < corner).all(axis=1).astype(int) for corner in corners[1:])
    sizes = -np.diff([*(corner.prod() for corner in corners), 0])
    shares = sizes[depth] / np.bincount(depth)[depth]

    extra = np.maximum([grid - 1, grid // 2, *(grid // 2 - np.eye(3, dtype=int))], 0)
    every = np.concatenate([points, extra]) @ np.cumprod([1, *grid[:2]])
    numbers, rows = np.unique(every, return_inverse=True)
    shares = np.bincount(rows[: len(points)], shares, len(numbers))
    return numbers, shares * launch.blocks / shares.sum()


def take_sample(engine: Engine, launch: Launch) -> Sample:
    program, walk = engine.program, compile_kernel(engine)
    numbers, shares = choose_blocks(launch)
    partial, doubts = len(numbers) < launch.blocks, []
    if partial and _blocks_signal(engine):
        doubts.append(
            "Blocks decide what to do by an atomic's result, so the few that were traced may not "
            "be like the rest."
        )
        numbers = np.arange(len(numbers))  # each may wait for the one before
        shares = np.full(len(numbers), launch.blocks / len(numbers))

    batch, checks = Batch(launch, numbers), running_checks(launch, program)
    sampler = LoopSampler(program, induction_loops(walk), batch)
    traffic = Traffic(sampler, shares)
    machine = Machine(batch, [*checks, traffic])
    sampler.on_leap = lambda: _settle(machine)
    try:
        with Progress(1, engine.function.name) as progress:
            ahead = engine.lookahead(MAX_STEPS, progress)

            def passing(batch: Batch, group: ThreadGroup) -> None:
                sampler.passing(batch, group)
                if sampler.may_be_stuck:  # the lookahead makes every pass, even of a sampled loop
                    ahead.passing(batch, group)

            engine.run_batch(machine, MAX_STEPS, passing, progress)
    except StepLimitError as error:
        if partial and batch.spun:
            raise TraceError(
                f"{engine.function.name} cannot be estimated: its blocks wait for each other, and "
                f"only {len(numbers)} of the {launch.blocks:,} are traced. Use a smaller grid."
            ) from error
        # The tracer's advice to raise its limit does not apply here.
        raise TraceError(str(error).partition(" If the kernel is only long")[0]) from None

    tests = ancestors(test for loop in walk.loops for test in loop.exits if test)
    if partial and any(
        n.kind == "read" and n.access.array.space == "global" for n in tests if n.access
    ):
        doubts.append(
            "A loop's length is read from memory, so a block that was not traced may take longer."
        )
    stale = stale_after_skip(walk, sampler.leapt.keys())
    if _later_loops_depend_on(stale, walk):
        doubts.append("A loop's length depends on an earlier loop, which was only sampled.")
    sampler.on_leap = lambda: None  # or the machine and its checks would wait to be collected
    found = [finding for check in checks for finding in check.findings()]
    findings = [finding for finding in found if not _caused_by_leap(finding, walk, stale)]
    shared = engine.static_shared_bytes + launch.shared_bytes
    return Sample(
        launch, shared, walk, numbers, shares, traffic, *sampler.counts(), findings, doubts
    )


def _blocks_signal(engine: Engine) -> bool:
    return any(a.space == "global" for i in tested_atomics(engine.program) for a in i.stores)


def _settle(machine: Machine) -> None:
    """The missed passes may have held barriers and waits, so nothing races across a leap."""
    machine.batch.phase = machine.batch.phase + 1
    for observer in machine.observers:
        observer.barrier(machine.site, EVERY)
    ActiveLanes(machine, "").wait_copies(-1)


def _later_loops_depend_on(stale: set[Node], walk: UnrolledProgram) -> bool:
    for loop in walk.loops:
        around = BY_THREAD + sum(outer.bit for outer in nest(loop))
        earlier = {node for node in stale if node.varies & ~around and node.varies < loop.bit}
        if not earlier.isdisjoint(ancestors(test for test in loop.exits if test)):
            return True
    return False


def _caused_by_leap(finding: Finding, walk: UnrolledProgram, stale: set[Node]) -> bool:
    """Whether it may only be that the missed passes did not set a value, or move an index."""

    def accesses(nodes: Iterable[Node]) -> list[Node]:
        return [n for n in ancestors(nodes) if n.access and n.access.array.name == finding.array]

    if not stale or finding.array is None:
        return bool(stale) and finding.kind == "undefined"
    every = accesses(effect for visit in walk.visits for effect in visit.effects)
    if finding.kind == "uninitialized":
        return not every or any(node.kind != "read" for node in accesses(stale))
    addresses = [node.inputs[0] for node in every if node.site.kernel_line in finding.lines]
    return not stale.isdisjoint(ancestors(addresses))
