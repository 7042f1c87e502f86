"""Decide which elements of a result are further from the right values than rounding explains.

An element may be off by a small share of its own right value. One whose terms cancel needs more,
and two experiments say how much. Moving the inputs a little shows how large its terms are. Running
the kernel with a random error in each operation (Monte Carlo arithmetic) shows what its own
rounding can do. The second counts only up to a limit set by the first, so a kernel that loses more
digits than the problem calls for gains nothing by it.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from gemm._engine.debugger.reference import Reference
from gemm._engine.debugger.replay import Replay, ReplayObserver
from gemm._engine.errors import TraceError
from gemm._engine.frontend.program import Instruction, Program
from gemm._engine.run.events import Machine
from gemm._host.launch import map_arguments


class Precision(NamedTuple):
    """Each is a share of some value."""

    own: float  # of the right value: always allowed
    inputs: float  # of the terms: always allowed, as the inputs themselves were rounded
    most: float  # of the terms: the limit on what the kernel's rounding is allowed
    noise: float  # of each operation's result: the error put into it
    step: float  # of each input: how far it is moved. It is large, so that rounding hardly shows


SINGLE = Precision(own=1e-5, inputs=2**-22, most=3e-4, noise=2e-6, step=2**-5)
HALF = Precision(own=2e-3, inputs=2**-10, most=2e-2, noise=2e-3, step=2**-3)

CONSTANTS = 10  # terms up to this size may cancel though no input shows them, as in 1 + tanh(x)
UNSTABLE = 300  # where a kernel's noise is this many times the limit, none of it is allowed
MOST_TRIALS = 8
HOPELESS = 1000  # times the allowance after two trials: further ones will not make that up


def within(result: np.ndarray, right: np.ndarray, allowed: Any) -> np.ndarray:
    return (result == right) | (_error(result, right) <= allowed) | (_nan(result) & _nan(right))


def own_allowance(result: np.ndarray, right: np.ndarray, precision: Precision = SINGLE) -> Any:
    """What is allowed if nothing cancels."""
    if result.dtype.kind not in "fc":
        return 0
    kind = np.finfo(result.dtype)
    underflow = 4 * kind.smallest_subnormal if result.dtype == np.float16 else kind.tiny
    return precision.own * _size(right) + float(underflow)


class Tolerance:
    """The default for one output of a launch. With no `reference`, the kernel stands in for it."""

    def __init__(self, replay: Replay, name: str, reference: Reference | None = None) -> None:
        self._replay, self._name, self._reference = replay, name, reference
        self._result = replay.after(name)
        self._terms: dict[tuple[int, Precision], np.ndarray] = {}  # by trial
        self._noise: dict[tuple[int, Precision], np.ndarray] = {}

    def agrees(self, right: np.ndarray) -> np.ndarray:
        """For each element, whether it is within rounding of `right`."""
        result = self._result
        kinds = {right.dtype, *(array.dtype for array in self._replay.arrays.values())}
        precision = HALF if np.dtype(np.float16) in kinds else SINGLE
        own = own_allowance(result, right, precision)
        if (agreed := within(result, right, own)).all() or result.dtype.kind not in "fc":
            return agreed

        error, largest = _error(result, right), float(_size(right).max())
        # With no floats given, nothing shows the size of the terms but the results.
        hidden = min(largest, CONSTANTS) if self._largest_terms else largest
        # A kernel that stands in for the reference is not taken at its word.
        bound = np.inf if self._reference else precision.own * max(largest, self._largest_terms)
        doubtful = ~agreed & np.isfinite(error) & (error <= precision.most * _size(right) + bound)
        terms, noise = np.zeros((2, *result.shape))
        for trial in range(MOST_TRIALS):
            if not doubtful.any():
                break
            terms = np.maximum(terms, self._terms_seen(trial, precision))
            allowed = own + precision.inputs * terms
            limit = precision.most * (_size(right) + terms) + precision.own * hidden
            if (doubtful & (error > allowed) & (error <= allowed + limit)).any():
                noise = np.maximum(noise, self._noise_seen(trial, precision))
                allowed = allowed + np.minimum(noise, limit) * (noise <= UNSTABLE * limit)
            agreed |= doubtful & (error <= allowed)
            doubtful &= ~agreed
            if trial:
                doubtful &= error <= limit + HOPELESS * precision.inputs * terms
        return agreed

    @cached_property
    def _largest_terms(self) -> float:
        """The most that a sum of the inputs, or of their products, is likely to pass through."""
        replay = self._replay
        given = [
            replay.before(n) for n, array in replay.arrays.items() if array.buffer in replay.read
        ]
        sizes = [_size(x) for x in given if _is_float(x)]
        return max((float(np.linalg.norm(x) * x.max(initial=1)) for x in sizes), default=0)

    def _terms_seen(self, trial: int, precision: Precision) -> np.ndarray:
        """The slope of each element, as every input moves by a random share of itself."""
        if (trial, precision) not in self._terms:
            moves = (
                partial(_disturbed, np.random.default_rng(trial), step)
                for step in (precision.step, -precision.step)
            )
            change = _size(_error(*map(self._result_after, moves)))
            self._terms[trial, precision] = change / (2 * precision.step)
        return self._terms[trial, precision]

    def _noise_seen(self, trial: int, precision: Precision) -> np.ndarray:
        if (trial, precision) not in self._noise:
            rounding = _RandomRounding(np.random.default_rng(trial), precision)
            self._noise[trial, precision] = _size(_error(self._rerun(rounding), self._result))
        return self._noise[trial, precision]

    def _result_after(self, move: Callable[[Any], Any]) -> np.ndarray:
        if not self._reference:
            return self._rerun(ReplayObserver(), move)

        def moved(value: Any) -> Any:
            return move(value) if isinstance(value, np.ndarray | np.generic) else value

        given = {
            name: map_arguments(moved, each) for name, each in self._replay.arguments().items()
        }
        try:
            with np.errstate(all="ignore"):
                return self._reference(given).reshape(self._result.shape)
        except Exception:  # the user's function may refuse such values
            return np.full(self._result.shape, np.nan)

    def _rerun(
        self, observer: ReplayObserver, move: Callable[[Any], Any] | None = None
    ) -> np.ndarray:
        try:
            return self._replay.result(self._name, observer, move)
        except TraceError:  # such as a loop that no longer ends
            return np.full(self._result.shape, np.nan)


class _RandomRounding(ReplayObserver):
    """Puts a random error into each floating-point operation that can round."""

    def __init__(self, rng: np.random.Generator, precision: Precision) -> None:
        self._rng, self._precision = rng, precision

    def attach(self, program: Program) -> None:
        for block in program.blocks:
            for instruction in block.instructions:
                if instruction.operation.key in ("cuda.atomic.add", "cuda.atomic.sub"):
                    instruction.run = partial(self._atomic, instruction.run)
                elif _computes(instruction):
                    instruction.run = partial(self._operation, instruction.run)

    def _error(self, value: Any) -> Any:
        share = (self._precision if value.dtype == np.float16 else SINGLE).noise
        shares = self._rng.uniform(-share, share, np.shape(value))
        return (shares * np.where(np.isfinite(value), value, 0)).astype(value.dtype)

    def _operation(self, run: Callable[..., Any], machine: Machine, *args: Any) -> Any:
        result = run(machine, *args)
        if not _is_float(result):
            return result
        error = self._error(result)
        if len(args) == 1 and _is_float(args[0]):  # a move, a negation or an exact conversion
            error = error * (np.abs(result) != np.abs(args[0]))
        return result + error

    def _atomic(self, run: Callable[..., Any], machine: Machine, *args: Any) -> Any:
        if _is_float(found := run(machine, *args)):
            run(machine, *args[:-1], self._error(found))
        return found


def _computes(instruction: Instruction) -> bool:
    return instruction.pure and instruction.operation.key not in ("part", "item", "getitem")


def _is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fc"


def _nan(values: np.ndarray) -> np.ndarray:
    return np.asarray(values != values)


def _error(got: np.ndarray, right: np.ndarray) -> np.ndarray:
    wide = got.astype(np.promote_types(got.dtype, np.float64))
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(wide - right))


def _size(values: Any) -> np.ndarray:
    """Magnitudes in float64, with 0 for what is not finite."""
    return np.where(np.isfinite(values), np.abs(values), 0).astype(np.float64)


def _disturbed(rng: np.random.Generator, step: float, value: Any) -> Any:
    if value.dtype.names:
        records = value.copy()
        for field in value.dtype.names:
            records[field] = _disturbed(rng, step, value[field])
        return records
    if not _is_float(value):
        return value.copy()
    with np.errstate(all="ignore"):
        return (value * (1 + step * rng.uniform(-1, 1, value.shape))).astype(value.dtype)
