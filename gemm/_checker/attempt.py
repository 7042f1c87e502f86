"""Run a kernel on one case, and keep what happened."""

import inspect
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gemm._checker.case import Case, usual_steps
from gemm._engine import Report
from gemm._engine.debugger import Run, debug
from gemm._engine.debugger.tolerance import Tolerance
from gemm._host.launch import map_arguments
from gemm._numba import Kernel
from gemm._numba.adapter import python_function


@dataclass(frozen=True, eq=False)
class Attempt:
    """A launch, seen through one of its outputs."""

    kernel: Kernel
    whole: Case
    run: Run
    result: np.ndarray
    position: int  # among the outputs

    @property
    def case(self) -> Case:
        return self.whole.parts[self.position]

    def again(self, output: np.ndarray | None = None, **changes: Any) -> "Attempt":
        """With another `output` to start from, or with changes to the case."""
        case = replace(self.whole, **changes) if changes else self.whole
        return _attempts(self.kernel, case, {self.position: output})[self.position]

    @property
    def report(self) -> Report:
        return self.run.report

    @cached_property
    def output_name(self) -> str:
        return parameters(self.kernel)[len(self.case.inputs) + self.position]

    @cached_property
    def written(self) -> np.ndarray:
        writers = self.report.log.writers.get(self.output_name)
        return np.zeros(self.result.shape, bool) if writers is None else writers.thread >= 0

    @cached_property
    def wrong(self) -> np.ndarray:
        differs = ~self._agrees(self.case.expected)
        # The poison may happen to be the right value: a NaN, or 255 in a uint8.
        return differs | ~self.written if self.case.output is None else differs

    @cached_property
    def unwritten(self) -> np.ndarray:
        """The elements that are wrong because no thread wrote them."""
        return self.wrong & ~self.written

    @cached_property
    def inputs_written(self) -> list[str]:
        return [name for name in self.report.log.writers if name not in self.output_names]

    @property
    def output_names(self) -> list[str]:
        return parameters(self.kernel)[len(self.case.inputs) :]

    @property
    def only_atomics(self) -> bool:
        """Whether the output is changed by atomic operations, and by nothing else."""
        counts = self.report.by_array.get(self.output_name)
        return bool(counts and counts.atomics and not counts.global_stores)

    @property
    def right(self) -> bool:
        return not (self.report.faults or self.inputs_written or self.wrong.any())

    def gave(self, other: np.ndarray) -> bool:
        """Whether the result is `other`, everywhere."""
        return other.shape == self.result.shape and bool(self._agrees(other).all())

    def _agrees(self, wanted: np.ndarray) -> np.ndarray:
        case = self.case
        if case.tolerance is not None or case.expected.dtype.kind in "iu" or not self.report.ran:
            return case.agrees(self.result, wanted)
        return self._tolerance.agrees(wanted)

    @cached_property
    def _tolerance(self) -> Tolerance:
        function, count = self.case.usable_reference, len(self.case.inputs)
        reference = function and (lambda given: np.asarray(function(*[*given.values()][:count])))
        return self.run._tolerance(self.output_name, reference)


def attempt(kernel: Kernel, case: Case) -> Attempt:
    """Trace the launch on copies of the case's arrays. Of several outputs, the first wrong one."""
    each = _attempts(kernel, case, {})
    return next((one for one in each if one.wrong.any()), each[0]) if each[1:] else each[0]


def _attempts(kernel: Kernel, case: Case, outputs: dict[int, Any]) -> list[Attempt]:
    inputs = map_arguments(_copied, tuple(case.inputs))
    results = [
        part.fresh_output() if outputs.get(at) is None else outputs[at].copy(order="K")
        for at, part in enumerate(case.parts)
    ]
    traced = debug(kernel, max_steps=case.max_steps or usual_steps(*inputs, *results))
    run = traced[case.grid, case.block, 0, case.shared_bytes](*inputs, *results)
    return [Attempt(kernel, case, run, result, at) for at, result in enumerate(results)]


def _copied(argument: Any) -> Any:
    return argument.copy(order="K") if isinstance(argument, np.ndarray) else argument


def parameters(kernel: Kernel) -> list[str]:
    return list(inspect.signature(python_function(kernel)).parameters)


def _in_brief(argument: Any) -> str:
    if isinstance(argument, tuple):
        return f"({', '.join(map(_in_brief, argument))})"
    return (
        " x ".join(map(str, argument.shape)) if isinstance(argument, np.ndarray) else str(argument)
    )


def describe(kernel: Kernel, case: Case) -> str:
    """The launch, with each array's shape: `[(2, 1), (16, 16)](a: 9 x 5, b: 5 x 20, c: 9 x 20)`."""
    outputs = [part.expected for part in case.parts]
    arguments = [
        f"{name}{': ' if isinstance(value, np.ndarray) else '='}{_in_brief(value)}"
        for name, value in zip(parameters(kernel), [*case.inputs, *outputs], strict=False)
    ]
    name = python_function(kernel).__name__
    shared = f", 0, {case.shared_bytes}" if case.shared_bytes else ""
    return f"{name}[{case.grid}, {case.block}{shared}]({', '.join(arguments)})"
