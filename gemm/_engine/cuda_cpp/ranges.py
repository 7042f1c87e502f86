"""Range analysis: the least and the greatest value that an integer can have.

Each operation gives a range from those of its operands, and the tests that a thread has passed
narrow it. It assumes `MAX_SIZE`, `MAX_ITERATIONS` and `SUMMED`.
"""

import operator
from collections.abc import Iterable
from typing import Any

from gemm._engine.cuda_cpp.code import CppExpr, Linear, is_integer

MAX_SIZE = 2**40  # elements of an array
MAX_ITERATIONS = 2**46  # a day's work
COUNTED = 2**10 * MAX_ITERATIONS + 1  # more than steps of up to 2**10 can add up to
SUMMED = 2**63 - 2**33 + 1  # one thread would have to add up billions of 32-bit numbers
STEPS = {COUNTED: 2**10, SUMMED: 2**32}  # what each of those bounds has room for
# A range that keeps growing jumps to the next of these, so that the analysis ends.
THRESHOLDS = (0, 1, 2**10, 2**16, 2**31 - 1, 2**44, COUNTED, SUMMED, 2**64)
ANY = -(2**64), 2**64
Range = tuple[int, int]


def _corners(function: Any, a: Range, b: Range) -> Range:
    values = [function(x, y) for x in a for y in b]
    return min(values), max(values)


def _sum(a: Range, b: Range) -> Range:
    def upper(x: int, y: int) -> int:
        return max(x, y) if 0 < min(x, y) <= STEPS.get(max(x, y), 0) else x + y

    return -upper(-a[0], -b[0]), upper(a[1], b[1])


def result_range(symbol: str, left: CppExpr, right: CppExpr) -> Range:
    """That of the exact result, where / and % are Python's // and %."""
    a, b = (left.low, left.high), (right.low, right.high)
    match symbol:
        case "+":
            return _sum(a, b)
        case "-":
            return _sum(a, (-b[1], -b[0]))
        case "*":
            return _corners(operator.mul, a, b)
        case "/" if b[0] > 0:
            return _corners(operator.floordiv, a, b)
        case "/" if b[0] == 0:
            return min(a[0], 0), max(a[1], 0)
        case "/":
            return -max(map(abs, a)), max(map(abs, a))
        case "%" if b[0] >= 0:
            return 0, max(min(b[1] - 1, a[1] if a[0] >= 0 else b[1]), 0)
        case "%":
            return b[0] + 1, max(b[1] - 1, 0)
        case "<<" if b[0] >= 0 and b[1] < 64:
            return _corners(operator.lshift, a, b)
        case ">>":
            return _corners(operator.rshift, a, b if b[0] >= 0 and b[1] < 64 else (0, 64))
        case "&" if max(a[0], b[0]) >= 0:
            return 0, min(one[1] for one in (a, b) if one[0] >= 0)
        case "&" | "|" | "^":
            top = 1 << max(bound.bit_length() for bound in (*a, *b))
            return -top if min(a[0], b[0]) < 0 else 0, top - 1
    return ANY


def widened(bound: int) -> int:
    return next(one for one in THRESHOLDS if one >= abs(bound)) * (-1 if bound < 0 else 1)


def linear(code: CppExpr) -> Linear:
    if code.low == code.high and not code.effect and not code.terms:
        return {"": (code.low, 1, 1)}
    return code.terms or {code.text: (1, code.low, code.high)}


def combined(a: Linear, factor: int, b: Linear) -> Linear:
    """a + factor * b."""
    total = dict(a)
    for text, (times, low, high) in b.items():
        before, least, most = total.get(text, (0, low, high))
        total[text] = before + factor * times, max(low, least), min(high, most)
    return total


def bounds(terms: Linear) -> Range:
    each = [sorted((times * low, times * high)) for times, low, high in terms.values()]
    return sum(low for low, _ in each), sum(high for _, high in each)


def at_least(a: CppExpr, b: CppExpr, margin: int = 0) -> tuple[Linear, ...]:
    """The fact that a >= b + margin, unless memory could change it."""
    if a.effect or b.effect or not (is_integer(a.dtype) and is_integer(b.dtype)):
        return ()
    return (combined(combined(linear(a), -1, linear(b)), -margin, {"": (1, 1, 1)}),)


def narrowed(code: CppExpr, facts: Iterable[Linear]) -> CppExpr:
    """The same, with the range that it has where none of these sums is negative."""
    if not is_integer(code.dtype) or code.effect or code.low == code.high:
        return code
    terms = linear(code)
    for fact in facts:
        if (terms.keys() & fact.keys()) - {""}:
            code = code.within(
                bounds(combined(terms, -1, fact))[0], bounds(combined(terms, 1, fact))[1]
            )
    return code
