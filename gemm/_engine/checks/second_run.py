"""Run a launch under the checks, and again in another order if the order of its atomics matters.

A lock orders two accesses only as its holders happened to follow each other, and in lock step
everyone has arrived before anyone looks. So one run without a fault proves little of such a kernel.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gemm._engine.checks import running_checks
from gemm._engine.checks.base import WIDTH, Check
from gemm._engine.checks.races import RaceCheck
from gemm._engine.errors import TraceError
from gemm._engine.frontend.control_dependence import waits_for_a_signal
from gemm._engine.frontend.order_dependence import order_matters
from gemm._engine.run.engine import Engine
from gemm._engine.run.events import Machine, Observer
from gemm._engine.run.lanes import Batch, Launch
from gemm._engine.run.stragglers import StragglingEvaluator
from gemm._engine.tracer.report import Finding
from gemm._util.progress import Progress

OTHER_ORDER = textwrap.fill(
    "This came up in a second run, in which the threads reached their atomics in another order, "
    "as they may on a GPU.",
    WIDTH,
)


def run_checked(
    engine: Engine,
    launch: Launch,
    max_steps: float,
    observers: Sequence[Observer],
    in_both_runs: Sequence[Observer] = (),
) -> tuple[str, list[Finding]]:
    """What the launch printed, and its findings. The first run alone gives the results."""
    checks, found = running_checks(launch, engine.program), list[Finding]()
    twice = launch.blocks * launch.threads > 1 and order_matters(engine.program)
    written = {array.buffer for array in engine.program.written if array.space == "global"}
    memory = [b.bytes for one in written for b in (one, one.unwritten) if b and twice]
    initial = [part.copy() for part in memory]

    def fill(values: list[np.ndarray]) -> None:
        for part, value in zip(memory, values, strict=True):
            part[...] = value

    def judge() -> None:
        found.extend(_findings(checks))
        if found or not twice:
            return
        results = [part.copy() for part in memory]
        first = next(check.handovers for check in checks if isinstance(check, RaceCheck))
        straggler, crowded = (first.first_giver or 0, first.crowded) if first else (0, set())
        del first, watching[:], checks[:]  # their shadow memory is large
        size = engine.blocks_at_once(launch)
        batches = [range(launch.blocks)[n : n + size] for n in range(0, launch.blocks, size)]
        # In a grid too large to run at once, blocks may wait for earlier ones, as on a GPU.
        for order in [batches] if waits_for_a_signal(engine.program) else [batches[::-1], batches]:
            fill(initial)
            checks[:] = running_checks(launch, engine.program, crowded)
            try:
                _run_again(engine, launch, order, [*checks, *in_both_runs], max_steps, straggler)
            except TraceError as error:
                if order != batches:
                    continue
                if all(one.kind != "race" for one in _findings(checks)):  # or that is its cause
                    error.args = (f"{error}\n{OTHER_ORDER}",)
                    raise
            break
        found.extend(replace(f, message=f"{f.message}\n{OTHER_ORDER}") for f in _findings(checks))
        fill(results)

    watching = [*checks, *observers, *in_both_runs]
    return engine.run(launch, watching, max_steps, before_results=judge), found


def _findings(checks: list[Check]) -> list[Finding]:
    return [finding for check in checks for finding in check.findings()]


def _run_again(
    engine: Engine,
    launch: Launch,
    batches: list[range],
    observers: list[Observer],
    max_steps: float,
    straggler: int,
) -> None:
    with np.errstate(all="ignore"), Progress(launch.blocks, engine.function.name) as progress:
        will_end = engine.lookahead(max_steps, progress).will_end
        for blocks in batches:
            machine = Machine(Batch(launch, np.array(blocks), backward=True), observers)
            evaluator = partial(StragglingEvaluator, straggler)
            engine.run_batch(machine, max_steps, None, progress, will_end, evaluator)
            progress.update(len(blocks))
