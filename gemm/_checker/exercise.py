"""An exercise whose answer is a kernel."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from gemm._checker.judge import Cases, Rule, judge, usual_cases
from gemm._checker.speed import Timing, Workload, workload_like
from gemm._checker.task import Task
from gemm._checker.verdict import Verdict, failed


class Exercise(Task):
    """Write or repair a kernel, whose last arguments are its outputs.

    cases: a function from a `numpy.random.Generator` to the `Case`s to pass. Draw the data from
        that generator: a correct answer is tried once more on numbers that nobody has seen.
    allow_float64: if false, the tracer's `float64` advice fails the kernel like any other finding.
    rule: a further demand. It gets each launch's `Report`, and returns a complaint or None.
    workload: a function that gives a `Workload`, on which a passing answer's speed is estimated.
        Cases from `product_cases` need none.
    tflops, seconds: the estimated speed that an answer must reach, or the time it must stay within.
    points: what a passing answer earns from `grade`. By default it earns 1, and any other nothing.
    partial_credit: the share of them for a right kernel that misses only a budget or its speed.
        By default it is a half if `points` is given.

    `statement`, `hints` and `why` are Markdown; `stub` and `solution` are Python source.
    """

    def __init__(
        self,
        title: str,
        *,
        cases: Cases,
        statement: str = "",
        stub: str = "",
        hints: Sequence[str] = (),
        solution: str = "",
        why: str = "",
        allow_float64: bool = True,
        rule: Rule | None = None,
        workload: Callable[[], Workload] | None = None,
        tflops: float | None = None,
        seconds: float | None = None,
        points: float | None = None,
        partial_credit: float | None = None,
    ) -> None:
        if not callable(cases):
            raise TypeError("cases must be a function that takes a random generator")
        if workload is not None and not callable(workload):
            raise TypeError("workload must be a function that gives a Workload")
        for goal in (tflops, seconds):
            if goal is not None and not (isinstance(goal, Real) and 0 < goal < math.inf):
                raise ValueError(f"a speed to reach must be a positive number, not {goal!r}")
        if partial_credit is None:
            partial_credit = 0 if points is None else 0.5
        if not (isinstance(partial_credit, int | float) and 0 <= partial_credit <= 1):
            raise ValueError(f"partial_credit must be from 0 to 1, not {partial_credit!r}")
        if (tflops or seconds) and not workload:
            first = next(iter(cases(np.random.default_rng(0))))
            if not workload_like(first):
                raise ValueError("a speed to reach needs a workload, or cases from product_cases")
        points = 1 if points is None else points
        super().__init__(title, statement, stub, hints, solution, why, points)
        self._cases, self._allow_float64, self._rule = cases, allow_float64, rule
        self._workload, self._tflops, self._seconds = workload, tflops, seconds
        self._partial_credit = float(partial_credit)
        self._solution_speed: list[Any] = []

    def _points_for(self, verdict: Verdict) -> float:
        if verdict.only_too_costly:
            return self._partial_credit * self.points
        return super()._points_for(verdict)

    def _rehearse(self) -> None:
        usual_cases(self._cases)

    def _judge(self, answer: Any) -> Verdict:
        verdict = judge(
            answer,
            self._cases,
            allow_float64=self._allow_float64,
            rule=self._rule,
            solution=self._solution,
            thorough=self._partial_credit > 0,
        )
        if verdict.status != "passed":
            return verdict
        workload = self._workload or (verdict.timing.make_workload if verdict.timing else None)
        if not workload:
            return verdict
        timing = Timing(answer, workload, self._solution, self._solution_speed)
        if goal := timing.falls_short_of(self._tflops, self._seconds):
            verdict = failed(f"The result is right, but it must {goal}.", timing.describe(True))
            verdict = replace(verdict, only_too_costly=timing.speed is not None)
        return replace(verdict, timing=timing)
