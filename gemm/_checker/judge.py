"""Decide whether a kernel passes: first that it is right, then that it is cheap enough."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from gemm._checker import patterns, rules
from gemm._checker.attempt import Attempt, attempt, describe, parameters
from gemm._checker.case import Case
from gemm._checker.speed import Timing, workload_like
from gemm._checker.verdict import Verdict, Where, failed
from gemm._checker.wanted import wanted
from gemm._engine import Report, TraceError
from gemm._numba import Kernel
from gemm._numba.adapter import is_kernel, python_function

Cases = Callable[[np.random.Generator], Iterable[Case]]
Rule = Callable[[Report], str | None]

SEED = 2718
FRESH_TRIES = 3  # on one draw, rounding alone could fail a right answer

# A tracer's advice, which someone who is running a check cannot follow.
RAISE_THE_LIMIT = re.compile(r" If the kernel is only long, raise the limit.*")


def judge(
    kernel: Kernel,
    make_cases: Cases,
    *,
    allow_float64: bool,
    rule: Rule | None = None,
    solution: str = "",
    own_launch: bool = False,
    thorough: bool = False,
) -> Verdict:
    """Try the visible cases, then the hidden ones, then fresh numbers.

    own_launch: the kernel's author chose the launch too, so the mistake may be there.
    thorough: go on with a kernel that is over budget, to tell whether that is its only failing.
    """
    cases = usual_cases(make_cases)
    if refusal := _unusable(kernel, cases[0]):
        return refusal

    def too_costly(among: list[Attempt]) -> Verdict | None:
        return next(filter(None, (_too_costly(one, allow_float64, rule) for one in among)), None)

    attempts: list[Attempt] = []
    for case in (case for case in cases if not case.hidden):
        # Carry on after a failure, since comparing cases tells mistakes apart. A finding explains
        # itself, and needs at most a case of whole blocks to set against a ragged one.
        first = next((one for one in attempts if not one.right), None)
        if first and first.report.faults and (_ragged(case) or not _ragged(attempts[-1].case)):
            break
        if case.slow and (first or (not thorough and too_costly(attempts))):
            break
        try:
            attempts.append(attempt(kernel, case))
        except TraceError as error:
            if all(earlier.right for earlier in attempts):
                why = RAISE_THE_LIMIT.sub("", str(error))
                return failed("The kernel could not be run.", _launch(kernel, case), why)
            break

    for one in attempts:
        if not one.right:
            blamed = _badly_launched(one, attempts) if own_launch else None
            return blamed or _incorrect(one, attempts, solution)
    if (costly := too_costly(attempts)) and not thorough:
        return costly
    hidden = []
    for case in (case for case in cases if case.hidden):
        if not (passing := _attempt_if_right(kernel, case)):
            return failed("The kernel is right on the visible cases, but not on a hidden one.")
        hidden.append(passing)
    if not any(_right_on_unseen_data(kernel, make_cases) for _ in range(FRESH_TRIES)):
        return failed(
            "The kernel is right on the checker's usual numbers, but not on fresh random ones.",
            "It must work out its result from its arguments, whatever they hold.",
        )
    if not costly and too_costly(hidden):
        missed = "is over budget" if any(map(_over_budget, hidden)) else "breaks a rule"
        costly = failed(f"The result is right, but it {missed} on a hidden case.")
    if costly:
        lawful = not any(
            _too_wide(one, allow_float64) or _breaks(rule, one) for one in attempts + hidden
        )
        return replace(costly, only_too_costly=lawful)
    return _passed(attempts, hidden)


def usual_cases(make_cases: Cases) -> list[Case]:
    made = make_cases(np.random.default_rng(SEED))
    cases = list(made) if isinstance(made, Iterable) else None
    if cases is None or not all(isinstance(case, Case) for case in cases):
        raise TypeError("cases must yield each Case, or return a list of them")
    if not cases:
        raise ValueError("there are no cases to check the kernel on")
    return cases


def _ragged(case: Case) -> bool:
    return case.product is not None and case.product.ragged


def _unusable(kernel: Kernel, case: Case) -> Verdict | None:
    if not is_kernel(kernel):
        what = getattr(python_function(kernel), "__name__", type(kernel).__name__)
        return failed(f"{what} is not a kernel. Pass a function with a plain @cuda.jit above it.")
    has, needs = len(parameters(kernel)), len(case.inputs) + len(case.parts)
    if has != needs:
        last = f"the {len(case.parts)} outputs last" if case.parts[1:] else "the output last"
        return failed(f"The kernel must take {needs} arguments, {last}, but takes {has}.")
    return None


def _right_on_unseen_data(kernel: Kernel, make_cases: Cases) -> bool:
    """The seeded numbers keep messages reproducible, but an answer could be fitted to them."""
    return bool(_attempt_if_right(kernel, next(iter(make_cases(np.random.default_rng())))))


def _attempt_if_right(kernel: Kernel, case: Case) -> Attempt | None:
    try:
        one = attempt(kernel, case)
        return one if one.right else None
    except Exception:  # of any kind, since its message could quote a hidden case
        return None


def _launch(kernel: Kernel, case: Case) -> str:
    return f"Launch: {describe(kernel, case)}"


def _badly_launched(one: Attempt, attempts: list[Attempt]) -> Verdict | None:
    if not (one.report.ran and (mistake := patterns.in_own_launch(one))):
        return None
    return failed(
        f"The launch leaves out {one.unwritten.sum():,} of the {one.wrong.size:,} elements "
        f"of {one.output_name}.",
        _launch(one.kernel, one.whole),
        patterns.by_values(one, attempts),
        patterns.by_shape(attempts),
        mistake,
        where=_where(one),
    )


def _incorrect(one: Attempt, attempts: list[Attempt], solution: str) -> Verdict:
    launch = _launch(one.kernel, one.whole)
    # Any faults follow from writing to the wrong array.
    misdirected = one.inputs_written and not {*one.output_names} & one.report.log.writers.keys()
    kinds = ", ".join(dict.fromkeys(finding.kind for finding in one.report.faults))
    fault = f"The tracer found a fault: {kinds}."
    if not one.report.ran:
        return failed(fault, launch, findings=one.report.faults)
    should = partial(wanted, one, solution)
    found = one.run._diagnose(one.output_name, one.case.expected, one.wrong, should)
    if one.report.faults and not misdirected:
        lucky = not one.wrong.any()
        return failed(
            fault,
            launch,
            "Its numbers came out right here, but on a GPU they need not." if lucky else "",
            patterns.example(one),
            found.inputs,
            patterns.by_shape(attempts),
            patterns.by_block(one) if not lucky else "",
            patterns.behind_faults(one) or found.advice,
            findings=found.findings,
            where=None if lucky else _where(one),
        )
    if one.inputs_written:
        return failed(
            f"The kernel writes to its input {one.inputs_written[0]}.",
            launch,
            *_lines_that_write(one.report, one.inputs_written[0]),
            f"It may change only {' and '.join(one.output_names)}.",
            "The output is the last argument, and nothing wrote to it." if misdirected else "",
        )
    return failed(
        f"Wrong result in {one.wrong.sum():,} of the {one.wrong.size:,} elements "
        f"of {one.output_name}.",
        launch,
        patterns.example(one),
        found.inputs,
        patterns.by_values(one, attempts),
        patterns.by_shape(attempts),
        patterns.by_launch(one) or patterns.by_block(one),
        found.advice,
        where=_where(one),
    )


def _lines_that_write(report: Report, name: str) -> list[str]:
    return [
        f"  line {entry.line.number}  {entry.line.text.strip()}"
        for entry in report.source
        if (counts := entry.by_array.get(name)) and (counts.global_stores or counts.atomics)
    ][:3]


def _where(one: Attempt) -> Where:
    return Where(one.output_name, one.wrong, one.unwritten)


def _too_costly(one: Attempt, allow_float64: bool, rule: Rule | None) -> Verdict | None:
    return _too_wide(one, allow_float64) or _over_budget(one) or _breaks(rule, one)


def _too_wide(one: Attempt, allow_float64: bool) -> Verdict | None:
    if not allow_float64:
        wide = "The result is right, but the arithmetic must stay in float32, and some is float64."
        if one.report.findings:
            return failed(wide, findings=one.report.findings)
        if asked := _asks_for_float64(one):
            return failed(wide, asked)
    return None


def _over_budget(one: Attempt) -> Verdict | None:
    for name, limit in one.case.budget.items():
        if (spent := getattr(one.report.counts, name)) > limit:
            return failed(
                f"The result is right, but over budget: {spent:,} {name.replace('_', ' ')}, "
                f"where {limit:,} are allowed.",
                _launch(one.kernel, one.whole),
                *_costliest_lines(one.report, name),
            )
    return None


def _breaks(rule: Rule | None, one: Attempt) -> Verdict | None:
    complaint = rule(one.report) if rule else None
    if not isinstance(complaint, str | None):
        raise TypeError(f"a rule must return a sentence, or None if it is kept, not {complaint!r}")
    if complaint:
        return failed(
            f"The result is right, but breaks a rule. {complaint}", _launch(one.kernel, one.whole)
        )
    return None


def _asks_for_float64(one: Attempt) -> str:
    """The tracer gives no advice on a float64 that is plainly meant."""
    wide = [array for array in one.report.arrays.values() if array.dtype == np.float64]
    if any(array.space == "global" for array in wide):
        return ""  # it was given float64
    if wide:
        return f"The array {wide[0].name} is float64."
    for entry in one.report.source:
        if re.search(r"\bfloat64\(", rules.code_of(entry.line)):
            return f"Line {entry.line.number} asks for it: {entry.line.text.strip()}"
    return ""


def _costliest_lines(report: Report, name: str) -> list[str]:
    costs = [(getattr(entry.counts, name), entry.line) for entry in report.source]
    costs.sort(key=lambda cost: -cost[0])
    return [
        f"{count:>9,} on line {line.number}: {line.text.strip()}"
        for count, line in costs[:3]
        if count
    ]


def _passed(visible: list[Attempt], hidden: list[Attempt]) -> Verdict:
    attempts = visible + hidden
    launches = f"all {len(attempts)} launches" if len(attempts) > 1 else "the one launch"
    summary = f"Passed: right on {launches}, with no faults"
    if any(one.case.budget for one in attempts):
        summary += ", within budget"
    advice = next((one.report.findings for one in visible if one.report.findings), [])
    summary += ". Some advice:" if advice else "."
    workload = workload_like(attempts[0].case)
    timing = Timing(attempts[0].kernel, workload) if workload else None
    return Verdict("passed", summary, tuple(advice), timing=timing)
