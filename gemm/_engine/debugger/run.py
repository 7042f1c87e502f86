"""`debug`, and the `Run` that it gives."""

import contextlib
import copy
import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gemm._engine import Finding, Report, TraceError
from gemm._engine.checks.base import several, subscript
from gemm._engine.debugger import wording
from gemm._engine.debugger.comparison import (
    OutputComparison,
    OutputResult,
    as_reference,
    require_comparable,
)
from gemm._engine.debugger.diagnosis import Diagnosis, diagnose
from gemm._engine.debugger.explanation import Explanation
from gemm._engine.debugger.reference import Reference, needed
from gemm._engine.debugger.replay import Replay
from gemm._engine.debugger.stepper import stepper
from gemm._engine.debugger.steps import Step, record_steps
from gemm._engine.debugger.tape import Tape
from gemm._engine.debugger.tolerance import Tolerance, within
from gemm._engine.debugger.wording import Index, Reads
from gemm._engine.run.engine import Engine
from gemm._engine.run.lanes import Launch, point
from gemm._engine.tracer.tracing import MAX_STEPS, TracedKernel
from gemm._numba import Kernel
from gemm.hardware import Card


def debug(
    kernel: Kernel,
    *,
    block: int | Sequence[int] = 0,
    max_steps: int = MAX_STEPS,
    card: Card | str | None = None,
) -> "DebuggedKernel":
    """Wrap a `@cuda.jit` kernel, so that `debug(kernel)[grid, block](*args)` gives a `Run`.

    It runs on the CPU and writes its results as `gemm.trace` does, which has the same `max_steps`
    and `card`. `block` is the `blockIdx` of the block to step through.
    """
    return DebuggedKernel(kernel, block, max_steps, card)


class DebuggedKernel(TracedKernel):
    verb, _block_option = "debug", "block"

    def __getitem__(self, configuration: Any) -> Any:
        return super().__getitem__(configuration)

    def _run(self, engine: Engine, launch: Launch, findings: list[Finding]) -> Any:
        replay = Replay(engine, launch, self._max_steps)
        return Run(super()._run(engine, launch, findings), replay)


class Run:
    """One launch, kept so that it can be looked into. In a notebook it shows as a stepper."""

    def __init__(self, report: Report, replay: Replay) -> None:
        self.report, self.findings, self.block = report, report.findings, report.log.block
        self._replay = replay
        self._tape: tuple[int, Tape] | None = None  # the last, and its block

    @cached_property
    def _recorded(self) -> tuple[list[Step], bool]:
        if not self.report.ran:
            return [], False
        number = np.ravel_multi_index(self.block, self.report.grid, order="F")
        return record_steps(self._replay, int(number))

    @property
    def steps(self) -> list[Step]:
        """The block's state after each statement."""
        return self._recorded[0]

    @property
    def cut_short(self) -> bool:
        """Whether the block went on after the last of `steps`."""
        return self._recorded[1]

    def explain(self, array: str, index: int | Sequence[int]) -> Explanation:
        """Where this element of an array argument came from, whichever block wrote it."""
        element = self._element(array, index)
        writers = self.report.log.writers.get(array)
        block = int(writers.block[element]) if writers else -1
        if block < 0:
            return Explanation(self._replay, Tape(), array, element)
        if self._tape is None or self._tape[0] != block:
            self._tape, tape = None, Tape()
            self._replay.run(tape, block)
            self._tape = block, tape
        return Explanation(self._replay, self._tape[1], array, element)

    def compare(self, /, *, tolerance: Any = None, **references: Any) -> OutputComparison:
        """Set outputs against NumPy, as in `run.compare(c=lambda a, b: a @ b)`.

        A function gets the arguments as they were before the launch: those that its parameters
        name, or else all but the outputs. An array will do instead, but cannot say what an element
        should be made from. `tolerance` is the largest error allowed: by default, for each element,
        1e-5 of its right value (2e-3 with float16), and more only where its terms cancel. Integers
        must be exact.
        """
        if not references:
            raise TypeError("name an output and its reference: run.compare(c=lambda a, b: a @ b)")
        if tolerance is not None and not (np.asarray(tolerance, float) >= 0).all():
            raise ValueError(f"tolerance cannot be {tolerance!r}")
        for name in references:
            self._shape(name)
        arguments = self._replay.arguments()
        inputs = [n for n in arguments if n not in references and n not in self.report.log.writers]

        def outcome(name: str, given: Any) -> OutputResult:
            reference = as_reference(name, given, arguments, inputs or list(arguments))
            result, right = self._replay.after(name), reference(copy.deepcopy(arguments))
            if not right.ndim and result.size == 1:
                right = right.reshape(result.shape)
            require_comparable(name, result, right)
            if tolerance is None:
                wrong = ~self._tolerance(name, reference if callable(given) else None).agrees(right)
            else:
                wrong = ~within(result, right, tolerance)
            if not wrong.any():
                return OutputResult(name, wrong)

            def wanted(index: Index) -> Reads | None:
                shaped = lambda values: reference(values).reshape(result.shape)  # noqa: E731
                return needed(shaped, arguments, index) if callable(given) else None

            found = self._diagnose(name, right, wrong, wanted)
            index = found.why.index if found.why else tuple(np.argwhere(wrong)[0].tolist())
            example = wording.mismatch(name, index, result[index].item(), right[index].item())
            if not self._written(name)[index]:
                example += " No thread wrote it."
            return OutputResult(name, wrong, example, found)

        return OutputComparison([outcome(*each) for each in references.items()], self.report.faults)

    def _tolerance(self, array: str, reference: Reference | None) -> Tolerance:
        return Tolerance(self._replay, array, reference)

    def _written(self, array: str) -> np.ndarray:
        writers = self.report.log.writers.get(array)
        return writers.block >= 0 if writers else np.zeros(self._shape(array), bool)

    def _diagnose(
        self,
        array: str,
        right: np.ndarray,
        wrong: np.ndarray,
        wanted: Callable[[Index], Reads | None],
    ) -> Diagnosis:
        """From the faults, any element left unwritten, and the first that was written wrong."""
        written, why, belongs = self._written(array), None, None
        if (miswritten := wrong & written).any():
            with contextlib.suppress(TraceError):  # too much work to follow
                why = self.explain(array, np.unravel_index(miswritten.argmax(), wrong.shape))
        if why and why.value and why.value.dtype.kind == "f":  # others often agree by chance
            alike = list(map(tuple, np.argwhere(np.isclose(right, why.value, 1e-5, 0)).tolist()))
            belongs = alike[0] if len(alike) == 1 and alike != [why.index] else None
        unwritten = array if (wrong & ~written).any() else None
        should = wanted(why.index) if why else None
        return diagnose(self._replay.engine.program, self.report, unwritten, why, should, belongs)

    def _shape(self, array: str) -> Index:
        if not self.report.ran:
            raise TraceError(f"the kernel did not run:\n{self.findings[0].message}")
        if not isinstance(array, str) or array not in self._replay.arrays:
            kind = ValueError if isinstance(array, str) else TypeError
            given = repr(array) if isinstance(array, str) else f"a {type(array).__name__}"
            names = ", ".join(map(repr, self._replay.arrays))
            raise kind(f"expected the name of an array argument ({names}), not {given}")
        return self._replay.arrays[array].shape

    def _element(self, array: str, index: Any) -> Index:
        shape = self._shape(array)
        try:
            given = tuple(map(operator.index, index if np.iterable(index) else (index,)))
        except TypeError:
            raise TypeError(f"an index is made of integers, not {index!r}") from None
        axes = list(zip(given, shape, strict=False))
        if len(given) != len(shape) or not all(-size <= i < size for i, size in axes):
            raise IndexError(f"there is no {subscript(array, given)}: its shape is {shape}")
        return tuple(i % size for i, size in axes)

    def _title(self) -> str:
        if not self.report.ran:
            return self.report._title()
        steps = f"{'the first ' if self.cut_short else ''}{several(len(self.steps), 'step')}"
        return f"{self.report._title()}; {steps} of block {point(self.block)}"

    def __repr__(self) -> str:
        return "\n\n".join([self._title(), *map(repr, self.findings)])

    def _repr_html_(self) -> str:
        if not self.report.ran:
            return self.report._repr_html_()
        functions = self._replay.engine.program.functions
        return stepper(self._title(), self.report, functions, self.steps, self.cut_short)
