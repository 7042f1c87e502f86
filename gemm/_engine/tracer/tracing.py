"""`trace`, which runs a kernel with every check on, and `execute`, which runs it with none."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from gemm._engine.checks.changed_globals import changed_globals
from gemm._engine.checks.compilation import check_compilation
from gemm._engine.checks.limits import (
    as_sizes,
    check_launch_bounds,
    check_memory,
    check_sizes,
    is_whole,
)
from gemm._engine.checks.precision import check_precision
from gemm._engine.checks.second_run import run_checked
from gemm._engine.errors import TraceError
from gemm._engine.frontend.source import Function
from gemm._engine.launcher import Launcher
from gemm._engine.run.capacity import require_room_for_checks, within_capacity
from gemm._engine.run.engine import Engine, kernel_function
from gemm._engine.run.lanes import Launch
from gemm._engine.run.program_cache import ProgramCache
from gemm._engine.tracer.counters import Counters
from gemm._engine.tracer.log import ArrayInfo, Line, Log
from gemm._engine.tracer.recorder import Recorder
from gemm._engine.tracer.report import Counts, Finding, LineCounts, Report
from gemm._host.streams import synchronize
from gemm._host.warning import warn
from gemm._numba import Kernel
from gemm.hardware import Card, find_card

MAX_STEPS = 200_000


def prepare(
    function: Function,
    grid: Any,
    block: Any,
    shared_bytes: Any,
    args: Sequence[Any],
    card: Card | None,
    steps: bool,
    cache: ProgramCache | None = None,
) -> tuple[Engine, Launch, list[Finding]]:
    """The engine and the launch, and the findings that keep it from running."""
    if getattr(function.jitted, "extensions", None):
        raise TraceError(f"the tracer cannot run the `extensions` of {function.name}")
    if cache is None:  # a trace is in no stream
        synchronize()
    refusals = check_sizes(grid, block, shared_bytes)
    refusals += check_launch_bounds(block, function.options.most_threads)
    shared_bytes = max(int(shared_bytes), 0) if is_whole(shared_bytes) else 0
    engine = Engine(function, args, shared_bytes, steps, card, cache)
    refusals += check_memory(
        engine.program.declared, engine.static_shared_bytes, shared_bytes, card
    )
    refusals += check_compilation(engine.program)
    if cache is None and not refusals:  # a plain launch says this itself, and only once
        for message in dict.fromkeys(changed_globals(engine.program, launched=False)):
            warn(message)
    return engine, Launch(as_sizes(grid), as_sizes(block), shared_bytes), refusals


def execute(
    kernel: Kernel, grid: Any, block: Any, args: Sequence[Any], cache: ProgramCache | None = None
) -> None:
    """Run `kernel[grid, block](*args)` on the CPU, with no checks, counts, log or step limit."""
    function = kernel_function(kernel)
    with within_capacity(function.name):
        engine, launch, refusals = prepare(function, grid, block, 0, args, None, False, cache)
        if refusals:
            raise TraceError(refusals[0].message)
        with engine.arguments.restored_on_failure():
            engine.run(launch, [], math.inf)


def trace(
    kernel: Kernel,
    *,
    watch: int | Sequence[int] = 0,
    max_steps: int = MAX_STEPS,
    card: Card | str | None = None,
) -> "TracedKernel":
    """Wrap a `@cuda.jit` kernel, so that `trace(kernel)[grid, block](*args)` gives a `Report`.

    It runs on the CPU, and writes its results into its array arguments as a launch does.
    `watch` is the `blockIdx` of the one block whose accesses are logged for pictures. A thread that
    makes more than `max_steps` iterations raises `TraceError`. With a `card`, such as "H100",
    the launch is held to that GPU's limits and instructions; with none, to the portable limits.
    """
    return TracedKernel(kernel, watch, max_steps, card)


class TracedKernel(Launcher[Report]):
    verb = "trace"
    _block_option = "watch"  # the verb's name for the watched block

    def __init__(self, kernel: Kernel, watch: Any, max_steps: int, card: Card | str | None) -> None:
        if not is_whole(max_steps) or max_steps < 1:
            raise ValueError(f"max_steps must be a positive integer, not {max_steps!r}")
        index = as_sizes(watch)
        if not 1 <= len(index) <= 3 or not all(is_whole(axis) and axis >= 0 for axis in index):
            raise ValueError(
                f"{self._block_option} must be a block's index, such as 3 or (1, 0), not {watch!r}"
            )
        self._card = None if card is None else find_card(card)
        self._function, self._watch, self._max_steps = kernel_function(kernel), index, max_steps

    def _watched_block(self, launch: Launch) -> int:
        index, grid = (*self._watch, 0, 0)[:3], (*launch.grid, 1, 1)[:3]
        if any(i >= size for i, size in zip(index, grid, strict=True)):
            raise ValueError(f"cannot watch block {self._watch}: the grid is {launch.grid}")
        return int(np.ravel_multi_index(index, grid, order="F"))

    def _launch(self, grid: Any, block: Any, shared_bytes: Any, args: Sequence[Any]) -> Report:
        with within_capacity(self._function.name):
            prepared = prepare(self._function, grid, block, shared_bytes, args, self._card, True)
            return self._run(*prepared)

    def _run(self, engine: Engine, launch: Launch, findings: list[Finding]) -> Report:
        ran, counters, log, printed = not findings, Counters(), Log(self._watch), ""
        if ran:
            require_room_for_checks(engine.program.written)
            recorder = Recorder(launch, self._watched_block(launch))
            printed, findings = run_checked(engine, launch, self._max_steps, [counters, recorder])
            findings += check_precision(engine.program)
            log = recorder.finished_log()
        return _report(engine, launch, ran, findings, counters, log, printed)


def _report(
    engine: Engine,
    launch: Launch,
    ran: bool,
    findings: list[Finding],
    counters: Counters,
    log: Log,
    printed: str,
) -> Report:
    total: Counter[str] = Counter()
    by_line: dict[int, Counter[str]] = defaultdict(Counter)
    by_place: dict[Any, dict[str | None, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    by_array = {a.name: Counter[str]() for a in engine.arrays if a.space in ("global", "shared")}
    for (site, array), tally in counters.tallies.items():
        total += tally
        by_line[site.kernel_line] += tally
        by_place[site.place][array.name if array else None] += tally
        if array:
            by_array[array.name] += tally

    source: dict[Any, LineCounts] = {}
    for function in engine.program.functions:
        for number, text in function.lines.items():
            parts = {
                name: Counts(**tally) for name, tally in by_place[function.file, number].items()
            }
            arrays = {name: counts for name, counts in parts.items() if name}
            counted = LineCounts(
                Line(function.name, number, text), sum(parts.values(), Counts()), arrays
            )
            source.setdefault((function.file, number), counted)
    return Report(
        kernel=engine.function.name,
        grid=launch.grid,
        block=launch.block,
        ran=ran,
        findings=findings,
        counts=Counts(**total),
        by_line={number: Counts(**tally) for number, tally in sorted(by_line.items()) if tally},
        by_array={name: Counts(**tally) for name, tally in by_array.items()},
        source=list(source.values()),
        arrays={a.name: ArrayInfo(a.name, a.space, a.shape, a.dtype) for a in engine.arrays},
        log=log,
        printed=printed,
    )
