"""`profile`: measure a launch if there is a GPU, estimate it if not, and explain it either way."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gemm._engine import Finding, TraceError
from gemm._engine.checks.base import finding
from gemm._engine.checks.limits import as_sizes
from gemm._engine.checks.precision import check_precision
from gemm._engine.frontend.source import Function
from gemm._engine.launcher import Launcher
from gemm._engine.profiler.calibration import REFERENCE, costs_of
from gemm._engine.profiler.compiler.schedule import FULL_OCCUPANCY
from gemm._engine.profiler.counts import count
from gemm._engine.profiler.measuring import measure
from gemm._engine.profiler.model import ATOMICS, L2, LATENCY, TOO_FEW_BLOCKS, Model
from gemm._engine.profiler.occupancy import occupancy, registers_allowed, registers_that_fit
from gemm._engine.profiler.result import Profile, duration
from gemm._engine.profiler.sample import Sample, take_sample
from gemm._engine.profiler.suggestions import WORTHWHILE, Facts, busiest_lines, suggest
from gemm._engine.run.capacity import within_capacity
from gemm._engine.run.engine import kernel_function
from gemm._engine.run.lanes import Launch
from gemm._engine.tracer.tracing import prepare
from gemm._numba import ON_GPU, Kernel, cuda
from gemm._numba.adapter import is_jitted, is_kernel
from gemm._numba.child_compiler import ptx_module
from gemm._numba.choice import has_compiler
from gemm._numba.device import current_card
from gemm.hardware import PAGEABLE_BYTES_PER_SECOND, WARP, Card, CardName, find_card

# The factor either way within which the true time should lie, 8 times in 10.
USUAL_SPREAD = 1.3
WAITING_SPREAD = 1.45  # where the time hangs on the order in which things happen
UNCALIBRATED_SPREAD, DOUBTFUL_SPREAD = 1.4, 2  # each widens it by this much more
LATE = 1.05  # the middle of that range, since a card is more often slower than the model
DISAGREEMENT = 2  # between a measurement and the model, past which its explanation is doubtful
GUESS_ERROR = 1.25  # the factor by which the guess of a thread's registers is often out


def profile(kernel: Kernel, card: CardName | None = None) -> "ProfiledKernel":
    """Wrap a `@cuda.jit` kernel, so that `profile(kernel)[grid, block](*args)` gives a `Profile`.

    With a GPU the launch is timed. With none it is estimated for an H100. A `card` asks for an
    estimate on any machine: a name such as "T4", or a file from `python -m gemm calibrate`.
    The arguments are left unchanged.
    """
    if callable(kernel) and not is_jitted(kernel):
        name = getattr(kernel, "__name__", "that")
        raise TypeError(
            f"gemm.profile takes one @cuda.jit kernel, and `{name}` has no such decorator. To see "
            "where a whole program's time goes, call a host function inside `with gemm.timeline() "
            "as run:`."
        )
    return ProfiledKernel(kernel_function(kernel), None if card is None else find_card(card))


def _copy_seconds(args: Sequence[Any]) -> float:
    """What a plain launch would spend on copying its NumPy arguments to the GPU and back."""
    to_device, to_host = PAGEABLE_BYTES_PER_SECOND
    return sum(a.nbytes / to_device + a.flags.writeable * a.nbytes / to_host for a in args)


class ProfiledKernel(Launcher[Profile]):
    """Unless it `asks_compiler` for registers, its estimates are the same on every machine."""

    verb = "profile"

    def __init__(
        self,
        function: Function,
        card: Card | None,
        asks_compiler: bool = True,
        worthwhile: float = WORTHWHILE,
    ) -> None:
        self._worthwhile = worthwhile
        self._function, self._named = function, card is not None
        self._measures, self._asks_compiler = ON_GPU and card is None, asks_compiler
        self._card = card or (current_card() if ON_GPU else REFERENCE)

    def _launch(self, grid: Any, block: Any, shared_bytes: Any, args: Sequence[Any]) -> Profile:
        card = self._card
        names = inspect.getfullargspec(self._function.python).args
        on_host = {n: a for n, a in zip(names, args, strict=False) if type(a) is np.ndarray}
        blank = Profile(
            self._function.name,
            card.name,
            self._measures,
            host_arrays=tuple(on_host),
            copy_seconds=_copy_seconds(list(on_host.values())),
            calibrated=card.costs is not None,
            hardware=card,
            same_everywhere=self._named,
        )
        try:
            with within_capacity(self._function.name), np.errstate(all="ignore"):
                sample, findings = self._trace(grid, block, shared_bytes, args)
        except TraceError as error:
            if not self._measures:
                raise
            doubt = f"There is no explanation, since the tracer cannot run it: {error}"
            launch = Launch(as_sizes(grid), as_sizes(block), shared_bytes)
            return self._measured(replace(blank, doubts=(doubt,)), launch, args, None)
        blank = replace(blank, findings=findings)
        if sample is None:
            return blank

        threads = sample.launch.threads
        registers = min(sample.schedule.registers(), registers_allowed(self._function.options))
        if self._asks_compiler and self._in_doubt(sample, registers):
            blank = replace(blank, same_everywhere=False)
            if counted := self._compiled_registers(args):
                registers, blank = counted, replace(blank, registers_counted=True)
        if registers > registers_that_fit(threads):
            headline, cure = _too_many_registers(registers, threads)
            if blank.registers_counted:
                refusal = finding("launch-limit", f": a thread has {headline}", [], [cure])
                return replace(blank, findings=(refusal, *findings))
            blank = replace(blank, doubts=(f"A thread may need about {headline}. {cure}",))
        if self._measures:
            return self._measured(blank, sample.launch, args, sample)
        return self._estimated(blank, self._model(sample, registers))

    def _trace(
        self, grid: Any, block: Any, shared_bytes: Any, args: Sequence[Any]
    ) -> tuple[Sample | None, tuple[Finding, ...]]:
        """There is no sample after a fault."""
        engine, launch, refusals = prepare(
            self._function, grid, block, shared_bytes, args, self._card, False
        )
        try:
            if refusals:
                return None, tuple(refusals)
            sample = take_sample(engine, launch)
        finally:  # the program has cycles, and would keep these large copies until it is collected
            for array in engine.arrays:
                array.buffer.bytes = np.zeros(0, np.uint8)
        if sample.findings:
            return None, tuple(sample.findings)
        return sample, tuple(check_precision(engine.program))

    def _model(self, sample: Sample, registers: int) -> Model:
        counts = count(sample, self._card, self._function.options, registers)
        return Model(counts, costs_of(self._card))

    def _in_doubt(self, sample: Sample, guess: int) -> bool:
        """Whether a likely error in the guess of the registers would matter."""
        if guess <= FULL_OCCUPANCY:
            return False
        low, high = round(guess / GUESS_ERROR), round(guess * GUESS_ERROR)
        high = min(high, registers_allowed(self._function.options))
        if high > registers_that_fit(sample.launch.threads):
            return True
        if self._measures:
            return False
        times = [self._model(sample, n).total for n in (low, high)]
        return max(times) > USUAL_SPREAD * min(times)

    def _compiled_registers(self, args: Sequence[Any]) -> int | None:
        if not (has_compiler() and is_kernel(self._function.jitted)):
            return None
        try:
            return ptx_module(self._function.jitted, args, self._card.capability).registers
        except (TypeError, ValueError):  # the profile then shows that its figure is a guess
            return None

    def _estimated(self, blank: Profile, model: Model) -> Profile:
        sample = model.counts.sample
        facts = Facts(model.counts, self._function, blank.findings)
        suggestions = suggest(model, facts, self._worthwhile)
        waits = model.limit in (LATENCY, ATOMICS, L2, TOO_FEW_BLOCKS)
        spread = WAITING_SPREAD if waits else USUAL_SPREAD
        spread *= 1 if self._card.costs else UNCALIBRATED_SPREAD
        spread *= DOUBTFUL_SPREAD if sample.doubts else 1
        return replace(
            blank,
            seconds=model.total,
            likely=(LATE * model.total / spread, LATE * model.total * spread),
            limit=model.limit,
            suggestions=suggestions,
            lines=(suggestions and suggestions[0].source) or busiest_lines(model),
            floors=model.floors,
            launch_seconds=model.launch_seconds,
            parts=dict(sorted(model.seconds.items(), key=lambda part: -part[1])),
            occupancy=model.occupancy,
            flops=sample.traffic.flop_count,
            bytes=sample.traffic.least_bytes(),
            loaded_bytes=sample.traffic.loaded_bytes,
            checked=(len(sample.blocks), sample.launch.blocks),
            doubts=(*blank.doubts, *sample.doubts),
        )

    def _measured(
        self, blank: Profile, launch: Launch, args: Sequence[Any], sample: Sample | None
    ) -> Profile:
        kernel = self._function.jitted or cuda.jit(self._function.python)
        rereads = sample is None or sample.traffic.reads_what_it_writes()
        seconds, registers, shared_bytes = measure(kernel, launch, args, rereads)
        full = occupancy(self._card, launch.threads, launch.blocks, registers, shared_bytes)
        timed = {"seconds": seconds, "likely": None, "occupancy": full, "registers_counted": True}
        if sample is None:
            return replace(blank, **timed)  # type: ignore[arg-type]
        model = self._model(sample, registers)
        explained = self._estimated(replace(blank, doubts=()), model)
        doubts, ratio = explained.doubts, seconds / model.total
        if not 1 / DISAGREEMENT < ratio < DISAGREEMENT:
            expected = duration(model.total)
            doubts += (f"The model expected {expected}, so it may have the wrong cause.",)
        # The model gives each gain. Nothing gains more than the floor allows, if it did not before.
        least = model.launch_seconds + explained.floor
        suggestions = tuple(
            replace(one, seconds=after)
            for one in explained.suggestions
            if (after := max(one.seconds * ratio, min(one.seconds, least))) <= WORTHWHILE * seconds
        )
        return replace(explained, suggestions=suggestions, doubts=doubts, **timed)  # type: ignore[arg-type]


def _too_many_registers(registers: int, threads: int) -> tuple[str, str]:
    most = max(n for n in range(WARP, threads, WARP) if registers <= registers_that_fit(n))
    return (
        f"{registers} registers, and a block of {threads:,} has room for "
        f"{registers_that_fit(threads)} each",
        f"A GPU refuses such a launch. Use blocks of at most {most:,} threads, or keep fewer "
        f"values in each. `@cuda.jit(launch_bounds={threads})` makes it fit, by spilling to "
        "memory.",
    )
