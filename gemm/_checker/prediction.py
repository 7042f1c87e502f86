"""An exercise whose answer is a formula: a plain function, tried on too many inputs to guess."""

import copy
import functools
import inspect
import math
import numbers
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gemm._checker.task import Task
from gemm._checker.time_limit import OutOfTime, time_limit
from gemm._checker.verdict import Verdict, failed

Formula = Callable[..., Any]

ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


class ReportedError(Exception):
    """What went wrong with an answer in another process, as a verdict should say it."""


class Prediction(Task):
    """Predict a number, a word or a tuple of numbers, as a function of some sizes.

    truth: gives the right answer, best by tracing a kernel. The learner is never shown its values.
    inputs: the tuples of arguments to try.
    hidden_inputs: more of them, which neither a verdict nor a handout reveals.
    points: what a right answer earns from `grade`.
    mistakes: wrong formulas that you foresee, each under the sentence that explains it.

    `statement`, `hints` and `why` are Markdown; `stub` and `solution` are Python source.
    """

    def __init__(
        self,
        title: str,
        *,
        truth: Formula,
        inputs: Sequence[tuple[Any, ...]],
        statement: str = "",
        stub: str = "",
        hints: Sequence[str] = (),
        solution: str = "",
        why: str = "",
        mistakes: Mapping[str, Formula] | None = None,
        hidden_inputs: Sequence[tuple[Any, ...]] = (),
        points: float = 1,
    ) -> None:
        self._inputs, self._hidden_inputs = list(inputs), list(hidden_inputs)
        every = self._inputs + self._hidden_inputs
        if not self._inputs or not all(isinstance(args, tuple) for args in every):
            raise TypeError("inputs must be a list of tuples of arguments, such as [(8,), (33,)]")
        super().__init__(title, statement, stub, hints, solution, why, points)
        self._truth, self._mistakes = truth, mistakes or {}

    @functools.cached_property
    def _right_answers(self) -> list[Any]:
        """For the inputs, and then the hidden ones."""
        answers = self._values_of(self._truth, self._inputs + self._hidden_inputs)
        answers = [tuple(x) if isinstance(x, list) else x for x in answers]
        for right in answers:
            entries = right if isinstance(right, tuple) else [right]
            if not isinstance(right, str) and not all(isinstance(x, numbers.Real) for x in entries):
                raise TypeError("truth must return a number, a string or a tuple of numbers")
        return answers

    @staticmethod
    def _values_of(formula: Formula, inputs: Sequence[tuple[Any, ...]]) -> list[Any]:
        return [_applied(formula, args) for args in inputs]

    def _rehearse(self) -> None:
        _ = self._right_answers, [self._values_of(f, self._inputs) for f in self._mistakes.values()]

    def _judge(self, answer: Any) -> Verdict:
        if not callable(answer):
            return failed(f"The answer must be a function, as in the stub, not {answer!r}.")
        given = []
        for args, right in zip(self._inputs, self._right_answers, strict=False):
            try:
                with time_limit():
                    given.append(_applied(answer, args))
            except (Exception, SystemExit, OutOfTime) as error:
                return failed(f"{self._call(args)} {raised(error, answer)}")
            if fault := _wrong_form(given[-1], right):
                return failed(f"{self._call(args)} {fault}")

        wrong = [i for i, value in enumerate(given) if not _same(value, self._right_answers[i])]
        if not wrong:
            if not self._right_on_hidden(answer):
                return failed(f"Right on the {len(given)} visible inputs, but not on a hidden one.")
            return Verdict("passed", f"Passed: right on all {len(self._right_answers)} inputs.")
        first = wrong[0]
        return failed(
            f"Wrong on {len(wrong)} of {len(given)} inputs.",
            f"{self._call(self._inputs[first])} gives {_written(given[first])}"
            + _direction(given[first], self._right_answers[first]),
            self._known_mistake(given),
        )

    def _right_on_hidden(self, answer: Formula) -> bool:
        hidden = self._right_answers[len(self._inputs) :]
        for args, right in zip(self._hidden_inputs, hidden, strict=True):
            try:
                with time_limit():
                    given = _applied(answer, args)
                if _wrong_form(given, right) or not _same(given, right):
                    return False
            except (Exception, SystemExit, OutOfTime):
                return False
        return True

    def _call(self, args: tuple[Any, ...]) -> str:
        try:
            named = inspect.signature(self._truth).bind(*args).arguments
            listed = ", ".join(f"{name}={value!r}" for name, value in named.items())
        except ValueError:  # a builtin has no signature
            listed = ", ".join(map(repr, args))
        return f"For {listed}, your function"

    def _known_mistake(self, given: list[Any]) -> str:
        for explanation, formula in self._mistakes.items():
            if all(map(_same, given, self._values_of(formula, self._inputs))):
                return explanation
        return ""


def raised(error: BaseException, answer: Any) -> str:
    """The error, and the line of the answer's own file that it came from."""
    file = getattr(getattr(answer, "__code__", None), "co_filename", None)
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    line = f"\n  line {own[-1].lineno}  {own[-1].line}" if own and own[-1].line else ""
    if isinstance(error, OutOfTime | ReportedError):
        return f"{error}{line}"
    return f"raised {type(error).__name__}: {error}{line}"


def _applied(formula: Formula, args: tuple[Any, ...]) -> Any:
    """Call it on copies, since one answer must not change the inputs of the next."""
    return _plain(formula(*copy.deepcopy(args)))


def _plain(value: Any) -> Any:
    """NumPy's scalars as Python's, so that `np.True_` and `np.where(...)` count as numbers."""
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    if isinstance(value, list):
        return list(map(_plain, value))
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _wrong_form(given: Any, right: Any) -> str:
    if given is None:
        return "returns nothing. Is a `return` missing?"
    if isinstance(right, str):
        return "" if isinstance(given, str) else f"gives {given!r}, not a string."
    if not isinstance(right, tuple):
        return "" if isinstance(given, numbers.Real) else f"gives {given!r}, not a number."
    if (
        not isinstance(given, tuple | list)
        or len(given) != len(right)
        or not all(isinstance(entry, numbers.Real) for entry in given)
    ):
        return f"gives {given!r}, not a tuple of {len(right)} numbers."
    for entry, wanted in zip(given, right, strict=True):
        if isinstance(wanted, numbers.Integral) and not isinstance(entry, numbers.Integral):
            return f"gives {_written(given)}, but these must be integers: use `//` or `int`."
    return ""


def _same(given: Any, right: Any) -> bool:
    if isinstance(right, tuple | list):
        return all(map(_same, given, right))
    if isinstance(right, str) or given == right or abs(given) > sys.float_info.max:
        return bool(given == right)
    if isinstance(right, numbers.Integral):  # a count that went through a float, as 0.1 * 30 does
        return isinstance(given, float) and math.isclose(given, right, rel_tol=1e-14)
    return math.isclose(given, right, rel_tol=1e-5, abs_tol=0 if right else 1e-12)


def _written(value: Any) -> str:
    if isinstance(value, str):
        return repr(value)
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        return "a number of over 300 digits"
    if isinstance(value, numbers.Integral):
        return str(value)
    if isinstance(value, numbers.Real):
        number = float(value)
        return repr(float(f"{number:.6g}" if abs(number) < 1e4 else f"{number:.2f}"))
    return f"({', '.join(map(_written, value))})"


def _direction(given: Any, right: Any) -> str:
    if isinstance(right, str | bool):  # "too high" means nothing here
        return ", which is wrong."
    if not isinstance(right, tuple):
        return f", which is {_which_way(given, right)}."
    position = next(i for i in range(len(right)) if not _same(given[i], right[i]))
    # "Entry 1" could be read as counting from either 0 or 1.
    entry = f"The {ORDINALS[position]} number" if position < len(ORDINALS) else f"Item [{position}]"
    return f". {entry} is {_which_way(given[position], right[position])}."


def _which_way(given: Any, right: Any) -> str:
    return "too high" if given > right else "too low" if given < right else "wrong"
