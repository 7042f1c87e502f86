"""Prepare a launch and run it, a batch of blocks at a time."""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any, TextIO

import numpy as np

from gemm._engine.errors import StepLimitError, TraceError
from gemm._engine.frontend import ir
from gemm._engine.frontend.control_dependence import waits_for_a_signal
from gemm._engine.frontend.inference import Inference
from gemm._engine.frontend.program import Program
from gemm._engine.frontend.source import Function, jitted_function
from gemm._engine.run.arguments import Arguments
from gemm._engine.run.capacity import MAX_THREADS, too_many
from gemm._engine.run.evaluator import Evaluator
from gemm._engine.run.events import Machine, Observer
from gemm._engine.run.lanes import Batch, Launch, Passing, ThreadGroup
from gemm._engine.run.lookahead import Lookahead, keep_control_slice
from gemm._engine.run.loops import WillEnd
from gemm._engine.run.memory import SharedBuffer
from gemm._engine.run.operations import compiled
from gemm._engine.run.program_cache import ProgramCache
from gemm._util.progress import Progress
from gemm.hardware import CARDS, Card, round_up

# A batch is as large as these allow. More would only leave the CPU's caches.
BATCH_LANES = 65_536
BATCH_SHARED_BYTES = 8 << 20
BATCH_LOCAL_BYTES = 64 << 20

NOT_RESIDENT = (
    "Blocks that wait for each other must all be on the GPU at once. Even an H100 holds only {0:,} "
    "blocks of {1.threads} threads, not {1.blocks:,}. Launch fewer, and let each thread loop over "
    "several elements."
)


def kernel_function(kernel: Any) -> Function:
    function = Function(kernel) if isinstance(kernel, FunctionType) else jitted_function(kernel)
    if function is None:
        raise TypeError(
            f"expected a @cuda.jit kernel, not {type(kernel).__name__}. "
            "Write gemm.trace(kernel)[grid, block](...)."
        )
    return function


class Engine:
    """One kernel, typed for its arguments, with its memory laid out."""

    def __init__(
        self,
        function: Function,
        args: Sequence[Any],
        shared_bytes: int,
        record_steps: bool,
        card: Card | None = None,
        cache: ProgramCache | None = None,
    ) -> None:
        in_place, cache = cache is not None, cache or ProgramCache()
        self.function = function
        try:
            bound = inspect.signature(function.python, follow_wrapped=False).bind(*args)
        except TypeError as error:
            raise TypeError(f"wrong arguments for {function.name}: {error}") from None
        bound.apply_defaults()
        given = Arguments(
            list(bound.arguments), list(bound.arguments.values()), cache.arrays, in_place
        )
        again = partial(Engine, function, args, shared_bytes, record_steps=False, card=card)
        self._copy = partial(given.as_given, again)
        frozen = tuple(array.read_only for array in given.arrays)
        key = (*given.types.values(), frozen, shared_bytes, record_steps, card)
        if key not in cache.programs:
            typed = Inference(shared_bytes, card).specialize(function, given.types)
            cache.programs[key] = Program(typed, record_steps)
        self.arguments, self.program = given, cache.programs[key]
        self.arrays = [*self.arguments.arrays, *self.program.declared]
        self.static_shared_bytes = 0
        self._lay_out()

    def _lay_out(self) -> None:
        names: set[str] = set()
        for array in self.arrays:
            name, copies = array.name, 1
            while array.name in names:
                copies += 1
                array.name = f"{name} ({copies})"
            names.add(array.name)
            buffer = array.buffer
            buffer.cell = min(
                buffer.cell, array.dtype.itemsize, self.program.itemsizes.get(array, 8)
            )
            buffer.writable |= array in self.program.written
            if isinstance(buffer, SharedBuffer) and not buffer.dynamic:
                array.address = round_up(self.static_shared_bytes, array.alignment)
                self.static_shared_bytes = array.address + buffer.size

    def _resident_blocks(self, launch: Launch) -> int:
        """How many an H100 holds at once, if registers are no limit."""
        card, shared = CARDS["H100"], self.static_shared_bytes + launch.shared_bytes
        return card.multiprocessors * min(card.blocks_allowed(launch.threads, 1, shared).values())

    def blocks_at_once(self, launch: Launch) -> int:
        if "grid sync" in self.program.features:
            return launch.blocks
        local = sum(array.buffer.size for array in self.arrays if array.space == "local")
        shared = self.static_shared_bytes + launch.shared_bytes
        lanes = min(BATCH_LANES, BATCH_LOCAL_BYTES // max(local, 1))
        most = min(lanes // launch.threads, BATCH_SHARED_BYTES // max(shared, 1))
        if "syncwarp" in self.program.features:  # the race check keeps 32 times as much for these
            most //= 8
        # Blocks that wait for each other run together, but only if they can on a GPU.
        resident = self._resident_blocks(launch)
        if launch.blocks > min(most, resident) and waits_for_a_signal(self.program):
            most = launch.blocks if launch.blocks <= resident else min(most, resident)
        return max(most, 1)

    def run(
        self,
        launch: Launch,
        observers: Sequence[Observer],
        max_steps: float,
        output: TextIO | None = None,
        before_results: Callable[[], None] = lambda: None,
    ) -> str:
        """Run every block, and give what was printed. Only a finished run changes the arguments.

        With no limit on steps it is a plain launch, whose threads need not keep in lock step.
        """
        if (threads := launch.blocks * launch.threads) > MAX_THREADS:
            problem = too_many("this launch", threads, "threads", MAX_THREADS)
            raise TraceError(f"{problem} A grid counts blocks, not elements. Trace a smaller one.")
        resident = self._resident_blocks(launch)
        if "grid sync" in self.program.features and launch.blocks > resident:
            raise TraceError(
                f"this kernel has a grid-wide sync. {NOT_RESIDENT.format(resident, launch)}"
            )
        printed: list[str] = []
        size = self.blocks_at_once(launch)
        with np.errstate(all="ignore"), Progress(launch.blocks, self.function.name) as progress:
            ahead = self.lookahead(max_steps, progress)
            passing = ahead.passing if max_steps < math.inf else None
            for first in range(0, launch.blocks, size):
                numbers = np.arange(first, min(first + size, launch.blocks))
                machine = Machine(Batch(launch, numbers), observers)
                try:
                    self.run_batch(machine, max_steps, passing, progress, ahead.will_end)
                except BaseException as error:
                    stuck = isinstance(error, StepLimitError) and machine.batch.spun
                    if stuck and launch.blocks > resident and waits_for_a_signal(self.program):
                        error.args = (f"{error}\n{NOT_RESIDENT.format(resident, launch)}",)
                    # What it printed is the best clue to what went wrong.
                    print("".join(machine.lines_after(printed)), end="", file=output)
                    raise
                printed = machine.lines_after(printed)
                progress.update(machine.batch.blocks)
        before_results()
        self.arguments.copy_back()
        if printed:
            print("".join(printed), end="", file=output)
        return "".join(printed)

    def lookahead(self, max_steps: float, progress: Progress) -> Lookahead:
        def run_ahead(batch: Batch, thread: int | None, passing: Passing) -> None:
            if "grid sync" in self.program.features and batch.launch.blocks > 1:
                raise TraceError("no block can run ahead of the others")
            twin = self._copy()
            independent = keep_control_slice(twin.program)
            # In a trace a bad index does not stop the run, nor does it under any observer.
            machine = Machine(batch, [Observer()] if max_steps < math.inf else [])
            if independent and thread is not None:
                machine.mask = batch.thread == thread
            twin.run_batch(machine, max_steps, passing, progress)

        return Lookahead(run_ahead)

    def run_batch(
        self,
        machine: Machine,
        max_steps: float,
        passing: Passing | None,
        progress: Progress,
        will_end: WillEnd | None = None,
        evaluator: Callable[..., Evaluator] = Evaluator,
    ) -> None:
        """Run the threads of `machine.mask`."""

        def each_pass(batch: Batch, group: ThreadGroup) -> None:
            progress.update(0)
            if passing:
                passing(batch, group)

        given, parameters = self.arguments, self.program.kernel.parameters
        variables = dict(given.values)
        for name, have in given.types.items():
            if have != parameters[name]:  # by a signature
                value = ir.converted(ir.operand(0, have), have, parameters[name])
                variables[name] = compiled(ir.expression(value), 1)(machine, variables[name])
        for buffer in {array.buffer for array in self.arrays}:
            buffer.start(machine.batch)
        for observer in machine.observers:
            observer.start(machine.batch)
        evaluator(self.program, machine, max_steps, each_pass, will_end).run(variables)
        for observer in machine.observers:
            observer.finish()
