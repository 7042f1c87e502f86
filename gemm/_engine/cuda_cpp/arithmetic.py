"""Casts and operators: plain C where the ranges show that it gives Python's answer."""

from dataclasses import replace
from typing import Any

import numpy as np

from gemm._engine.cuda_cpp import ranges
from gemm._engine.cuda_cpp.code import (
    CHOICE,
    FALSE,
    SUFFIXES,
    TRUE,
    UNARY,
    ZERO,
    CppExpr,
    call,
    fits,
    infix,
    is_integer,
    is_native,
    limits,
    literal,
    made,
    prefix,
    type_name,
    whole,
)
from gemm._engine.cuda_cpp.ranges import at_least, combined, linear
from gemm._engine.frontend.promotion import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    UINT32,
    UINT64,
    caster,
)


def _promoted(dtype: np.dtype) -> np.dtype:
    return INT32 if is_integer(dtype) and dtype.itemsize < 4 else dtype


def _common(a: CppExpr, b: CppExpr) -> np.dtype:
    """The type in which C++ combines two numbers."""
    both = _promoted(a.dtype), _promoted(b.dtype)
    return max(both, key=lambda one: (not is_integer(one), one.itemsize, one.kind == "u"))


def _holds(dtype: np.dtype, *codes: CppExpr) -> bool:
    return all(fits(code.low, code.high, dtype) for code in codes)


def exactly(a: CppExpr, dtype: np.dtype) -> CppExpr:
    """`cast`, with this very type in C++, as an overloaded function needs."""
    if a.dtype == dtype:
        return a
    if not (is_integer(a.dtype) and is_integer(dtype)):
        return cast(a, dtype)
    if a.uncast and is_wrapped(a) and not _holds(dtype, a):
        return exactly(a.uncast, dtype)
    if a.value is not None and dtype in SUFFIXES:
        value = int(np.array(a.value % 2**64, UINT64).astype(dtype))
        return replace(
            whole(value, dtype, a.text.startswith("0x")), uncast=a if _holds(dtype, a) else None
        )
    result = replace(prefix(f"({type_name(dtype)})", a, dtype), uncast=a)
    return replace(result, low=a.low, high=a.high, terms=linear(a)) if _holds(dtype, a) else result


def cast(a: CppExpr, dtype: np.dtype) -> CppExpr:
    if a.dtype == dtype or (is_integer(a.dtype) and is_integer(dtype) and _holds(dtype, a)):
        return a
    if dtype == BOOL:
        return compare("!=", a, ZERO if is_integer(a.dtype) else literal(a.dtype.type(0)))
    if a.value is not None and (is_native(dtype) or dtype.kind != "c"):
        source = (UINT64 if a.low >= 0 else INT64) if is_integer(a.dtype) else a.dtype
        with np.errstate(all="ignore"):
            return literal(caster(source, dtype)(source.type(a.value)))
    if is_integer(a.dtype) and is_integer(dtype):
        return exactly(a, dtype)
    if dtype.kind == "c":
        part = a if a.dtype.kind == "c" else exactly(a, dtype.type().real.dtype)
        return call(type_name(dtype), dtype, part)
    if not is_native(a.dtype):
        return cast(call(f"__{type_name(a.dtype).split('_')[-1]}2float", FLOAT32, a), dtype)
    if not is_native(dtype):
        a = a if a.dtype == FLOAT32 else cast(a, FLOAT64)
        return call(f"__{type_name(a.dtype)}2{type_name(dtype).split('_')[-1]}", dtype, a)
    result = prefix(f"({type_name(dtype)})", a, dtype)
    return result if is_integer(dtype) else replace(result, uncast=a)


def assigned(a: CppExpr, dtype: np.dtype) -> CppExpr:
    """As the value for a variable or a parameter of this type, to which C++ converts by itself."""
    converted = cast(a, dtype)
    return converted.uncast or converted


def _fewest_casts(a: CppExpr, b: CppExpr) -> tuple[CppExpr, CppExpr]:
    """Two floats of one type, without a cast that C++ would make anyway."""
    for pair in ((a.uncast or a, b), (a, b.uncast or b)):
        if pair != (a, b) and _common(*pair) == a.dtype:
            return pair
    return a, b


def _in_type(a: CppExpr, b: CppExpr, dtype: np.dtype) -> tuple[CppExpr, CppExpr]:
    """Two integers, with as few casts as make C++ combine them in this type."""
    x, y = exactly(a, dtype), exactly(b, dtype)
    spare_a = b.value is not None or a.effect  # which keeps `x[i] += y` in that form
    ways = [(a, b), (a, y), (x, b)] if spare_a else [(a, b), (x, b), (a, y)]
    return next((pair for pair in ways if _common(*pair) == dtype), (x, y))


def _terms(symbol: str, a: CppExpr, b: CppExpr) -> Any:
    if symbol in ("+", "-"):
        return combined(linear(a), 1 if symbol == "+" else -1, linear(b))
    for factor, other in ((a, b), (b, a)) if symbol == "*" else ():
        if factor.low == factor.high:
            return combined({}, factor.low, linear(other))
    return None


def is_wrapped(a: CppExpr) -> bool:
    """Whether it is the signed form of a result of `_wrapping`."""
    return bool(a.uncast and a.uncast.dtype == UINT64 and a.uncast.parts and a.dtype == INT64)


def _wrapping(symbol: str, a: CppExpr, b: CppExpr, dtype: np.dtype) -> CppExpr:
    """C++ lets only unsigned numbers overflow, and has the same bits for them."""
    kind = UINT64 if dtype.itemsize == 8 else UINT32
    a, b = (x.uncast if x.uncast and is_wrapped(x) else x for x in (a, b))
    x, y = (exactly(a, kind), b) if symbol == "<<" else _in_type(a, b, kind)
    return cast(infix(x, symbol, y, kind), dtype)


def binary(
    symbol: str, a: CppExpr, b: CppExpr, dtype: np.dtype = INT64, wraps: bool = False
) -> CppExpr:
    """Python's result in `dtype`. Of integers, / is Python's //. An index need not `wrap`."""
    if not is_integer(dtype):
        a, b = _fewest_casts(a, b)
        return infix(a, symbol, b, dtype)
    if symbol in "+-*":
        neutral = int(symbol == "*")
        if b.value == neutral or (a.value == neutral and symbol != "-"):
            return a if b.value == neutral else b
        if symbol == "*" and 0 in (a.value, b.value) and not (a.effect or b.effect):
            return ZERO
        if symbol == "-" and b.value is not None and -(2**31) < b.value < 0 and dtype == INT64:
            return binary("+", a, whole(-b.value), dtype, wraps)
    low, high = ranges.result_range(symbol, a, b)
    exact = fits(low, high, dtype)
    if exact and low == high and None not in (a.value, b.value):
        return whole(low)
    hashes = symbol == "*" and any(x.low == x.high and abs(x.low) > 2**16 for x in (a, b))
    wraps = wraps or hashes or is_wrapped(a) or is_wrapped(b)
    if not exact:
        least, most = limits(dtype)
        keeps_sign = low >= 0 and dtype == INT64 and not wraps
        low, high = min(low, most) if keeps_sign else least, most
    if symbol in "/%" and not (a.low >= 0 and b.positive):
        name = ("floor_" if _holds(INT64, a, b) else "unsigned_") + ("div", "mod")[symbol == "%"]
        return call(name, INT64 if name[0] == "f" else UINT64, a, b).within(low, high)

    overflows = not exact or (symbol == "<<" and a.low < 0)  # which C++17 counts as one
    if symbol in ("+", "-", "*", "<<") and wraps and overflows and _promoted(dtype).kind == "i":
        return _wrapping(symbol, a, b, dtype).within(low, high)

    shifts = symbol in ("<<", ">>")

    def suffices(kind: np.dtype) -> bool:
        if shifts:
            return fits(low, high, kind) and _holds(kind, a) and b.high < 8 * kind.itemsize
        return fits(low, high, kind) and (symbol in "+-*" or _holds(kind, a, b))

    natural, widest = _promoted(a.dtype) if shifts else _common(a, b), _promoted(dtype)
    kind = next((one for one in (natural, INT32) if exact and suffices(one)), widest)
    x, y = (exactly(a, kind) if kind != natural else a, b) if shifts else _in_type(a, b, kind)
    result = infix(x, symbol, y, kind)
    if symbol == "*" and a.positive and b.positive and low >= 0 and (exact or dtype == INT64):
        result = replace(result, is_size=True)
    if not exact:
        return cast(result, dtype).within(low, high)
    return replace(result, low=low, high=high, terms=_terms(symbol, a, b))


def signed(symbol: str, a: CppExpr, dtype: np.dtype, wraps: bool) -> CppExpr:
    """-a or ~a."""
    if not is_integer(dtype):
        return prefix(symbol, a, dtype) if a.value is None else literal(-a.value)
    low, high = -a.high - (symbol == "~"), -a.low - (symbol == "~")
    if not fits(low, high, dtype):
        kind = np.dtype(f"u{dtype.itemsize}") if wraps else dtype
        return cast(prefix(symbol, exactly(a, kind), _promoted(kind)), dtype)
    if not fits(low, high, _promoted(a.dtype)):
        a = exactly(a, INT32 if fits(low, high, INT32) and _holds(INT32, a) else dtype)
    terms = combined({}, -1, linear(a)) if symbol == "-" else None
    return replace(prefix(symbol, a, _promoted(a.dtype)), low=low, high=high, terms=terms)


def _comparable(a: CppExpr, b: CppExpr) -> tuple[CppExpr, CppExpr]:
    """Two numbers of one Python type, so that C++ changes neither value when it combines them."""
    if not is_integer(a.dtype):
        return _fewest_casts(a, b)
    kinds = (_common(a, b), INT32, INT64, UINT64)
    return _in_type(a, b, next(kind for kind in kinds if _holds(kind, a, b)))


def compare(symbol: str, a: CppExpr, b: CppExpr) -> CppExpr:
    x, y = _comparable(a, b)
    result = infix(x, symbol, y, BOOL)
    if not is_integer(a.dtype):
        return result
    if symbol in ("==", "!="):
        if b.value == 0 and a.dtype == BOOL:
            return negated(a) if symbol == "==" else a
        apart = (
            at_least(a, b, 1) if a.low >= b.high else at_least(b, a, 1) if b.low >= a.high else ()
        )
        facts = at_least(a, b) + at_least(b, a), apart
        always, never = a.low == a.high == b.low == b.high, a.low > b.high or b.low > a.high
        if symbol == "!=":
            facts, always, never = facts[::-1], never, always
    else:
        (small, large), strict = (a, b) if "<" in symbol else (b, a), "=" not in symbol
        facts = at_least(large, small, strict), at_least(small, large, not strict)
        always, never = large.low >= small.high + strict, large.high < small.low + strict
    return replace(
        result, low=int(always), high=int(not never), if_true=facts[0], if_false=facts[1]
    )


def negated(a: CppExpr) -> CppExpr:
    if a.value is not None:
        return FALSE if a.value else TRUE
    result = prefix("!", a, BOOL)
    if a.parts and a.parts[1] in ("==", "!="):
        result = infix(a.parts[0], "!=" if a.parts[1] == "==" else "==", a.parts[2], BOOL)
    return replace(result, low=1 - a.high, high=1 - a.low, if_true=a.if_false, if_false=a.if_true)


def logical(symbol: str, a: CppExpr, b: CppExpr) -> CppExpr:
    neutral = int(symbol == "&&")
    if neutral in (a.value, b.value):
        return b if a.value == neutral else a
    result = infix(a, symbol, b, BOOL)
    if neutral:
        return replace(result, if_true=a.if_true + b.if_true)
    return replace(result, if_false=a.if_false + b.if_false)


def choose(test: CppExpr, a: CppExpr, b: CppExpr) -> CppExpr:
    """`test ? a : b`, for two numbers of one Python type."""
    x, y = _comparable(a, b)
    dtype = x.dtype if x.dtype == y.dtype else _common(x, y)
    text = f"{test.at(CHOICE + 1)} ? {x.at(CHOICE + 1)} : {y.at(CHOICE)}"
    result = made(text, dtype, test, a, b, level=CHOICE)
    return result.within(min(a.low, b.low), max(a.high, b.high))


def select(test: CppExpr, a: CppExpr, b: CppExpr) -> CppExpr:
    """`choose`, for a test that the user did not write, and need not see if it is settled."""
    return choose(test, a, b) if test.low != test.high else a if test.low else b


def extreme(name: str, a: CppExpr, b: CppExpr) -> CppExpr:
    """min or max, of integers."""
    if a.text == b.text and not a.effect:
        return a
    pick = min if name == "min" else max
    kind = _common(*_comparable(a, b))
    result = call(name, kind, exactly(a, kind), exactly(b, kind))
    return result.within(pick(a.low, b.low), pick(a.high, b.high))


def clamp(name: str, a: CppExpr, limit: CppExpr) -> CppExpr:
    """`extreme`, left out where it changes nothing."""
    if None not in (a.value, limit.value):
        return whole(min(a.low, limit.low) if name == "min" else max(a.low, limit.low))
    idle = a.high <= limit.low if name == "min" else a.low >= limit.high
    return a if idle else extreme(name, a, limit)


def address_of(element: CppExpr) -> CppExpr:
    return made(f"&{element}", None, element, level=UNARY)
