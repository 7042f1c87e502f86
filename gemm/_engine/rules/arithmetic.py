"""Operators, casts and the numeric builtins, with the overloads that Numba gives them."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial, reduce, wraps
from typing import Any

import numpy as np

from gemm._engine.errors import Refused, Unsupported
from gemm._engine.frontend import ir
from gemm._engine.frontend.datatypes import (
    NONE,
    ArrayType,
    Composite,
    Number,
    Static,
    Type,
    is_optional,
    map_numbers,
    spread_out,
    tuple_of,
)
from gemm._engine.frontend.ir import Expr
from gemm._engine.frontend.promotion import BOOL, FLOAT32, FLOAT64, INT64, caster
from gemm._engine.frontend.provenance import Role
from gemm._engine.rules import library
from gemm._engine.rules.base import Call, Inline, Typed, calling, numbers, overloaded, rule, same

INTEGERS = "i8=i8,i8 i8=i8,u8 i8=u8,i8 u8=u8,u8"
REALS = "f4=f4,f4 f8=f8,f8"
INEXACT = f"f2=f2,f2 {REALS} c8=c8,c8 c16=c16,c16"
ORDERED = " ".join(f"?={t},{t}" for t in "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8".split())  # noqa: SIM905


def _as_result(function: Any) -> Any:
    """int64 with uint64 is int64 in Numba, but float64 in NumPy."""
    return lambda dtype, a, b: ir.call(function, dtype, ir.cast(a, dtype), ir.cast(b, dtype))


def _binary(call: Call, overloads: str, a: Type, b: Type, unsafe: bool = True) -> Typed:
    return overloaded(call, overloads, _as_result(call.key), (a, b), flops=1, unsafe=unsafe)


@rule(operator.add, operator.sub, operator.mul)
def add(call: Call, a: Type, b: Type) -> Typed:
    if call.key is operator.add and isinstance(a, Composite) and isinstance(b, Composite):
        if not a.kind == b.kind == "tuple":
            raise call.mismatch(a, b)
        joined = map_numbers(
            tuple_of(*a.items, *b.items), lambda n: replace(n, value=None, prunes=False)
        )
        return Typed(joined, lambda x, y: x + y, "move")
    return _binary(call, f"{INTEGERS} {INEXACT}", a, b)


def _watching_for_zero(call: Call, division: Any) -> Typed:
    """With `debug=True`, Numba raises ZeroDivisionError as Python does."""

    def build(a: Expr, b: Expr) -> Expr:
        problem = "this divides by zero, which raises an error with debug=True"
        return ir.check(b.equals(0), problem, division.build(a, b), ZeroDivisionError)

    return replace(division, build=build) if call.function.options.debug else division


def fast_quotient(a: Any, b: Any) -> Any:
    """PTX's `div.approx` multiplies by a reciprocal, which is 0 beyond 2**126."""
    return np.where(abs(b) > 2.0**126, a * np.copysign(0, b), a / b).astype(a.dtype)[()]


@cache
def flushing(function: Callable[..., Any]) -> Callable[..., Any]:
    """With `fastmath` its instructions take a subnormal float32 for zero, going in or out."""

    def flushed(x: Any) -> Any:
        return x * (abs(x) >= 2.0**-126)

    return wraps(function)(lambda *values: flushed(function(*map(flushed, values))))


@rule(operator.truediv)
def divide(call: Call, a: Type, b: Type) -> Typed:
    overloads = f"f8=i8,i8 f8=i8,u8 f8=u8,i8 f8=u8,u8 {INEXACT}"
    typed = _binary(call, overloads, a, b)
    if call.fastmath and typed.type == Number(FLOAT32):
        return overloaded(call, "f4=f4,f4", calling(flushing(fast_quotient)), (a, b), flops=1)
    return _watching_for_zero(call, typed)


@rule(operator.floordiv, operator.mod)
def floor_divide(call: Call, a: Type, b: Type) -> Typed:
    return _watching_for_zero(call, _binary(call, f"{INTEGERS} {REALS}", a, b))


@rule(divmod)
def divide_with_remainder(call: Call, a: Type, b: Type) -> Typed:
    typed = overloaded(call, f"i8=i8,i8 u8=u8,u8 {REALS}", lambda _, x, y: (x // y, x % y), (a, b))
    return replace(typed, type=tuple_of(typed.type, typed.type))


def raised_to(base: Any, exponent: Any) -> Any:
    if base.dtype.kind in "fc":
        if not exponent.ndim and exponent == 2:
            return base * base
        return np.power(base, exponent.astype(base.dtype))
    if base.dtype != exponent.dtype:
        base, exponent = base.astype(INT64), exponent.astype(INT64)
    whole = np.power(base, abs(exponent))
    return np.where((exponent < 0) & (abs(base) != 1), base.dtype.type(0), whole)[()]


def fast_power(base: Any, exponent: Any) -> Any:
    """What `fastmath` compiles. It is NaN for a negative base, and for 0 ** 0."""
    return np.exp2(exponent * np.log2(base))


def with_fast_power(call: Call, power: Typed, base: Any, exponent: Any) -> Typed:
    """`fastmath` changes only a float32 power whose exponent is a float."""
    if not call.fastmath or power.type != Number(FLOAT32) or exponent.dtype.kind != "f":
        return power

    def build(*values: Expr) -> Expr:
        wide = (ir.cast(ir.cast(value, FLOAT32), FLOAT64) for value in values)
        return ir.cast(ir.call(flushing(fast_power), FLOAT64, *wide), FLOAT32)

    return replace(power, build=build)


@rule(operator.pow, pow)
def power(call: Call, a: Type, b: Type) -> Typed:
    by_integer = " ".join(f"{f}={f},{i}" for f in ("f4", "f8") for i in ("i4", "i8", "u8"))
    overloads = f"{INTEGERS} {by_integer} {REALS} c8=c8,c8 c16=c16,c16"
    typed = overloaded(call, overloads, calling(raised_to), (a, b), flops=1)
    return with_fast_power(call, typed, a, b)


@rule(operator.and_, operator.or_, operator.xor)
def bitwise(call: Call, a: Type, b: Type) -> Typed:
    return _binary(call, f"?=?,? {INTEGERS}", a, b, unsafe=False)


@rule(operator.lshift, operator.rshift)
def shift(call: Call, a: Type, b: Type) -> Typed:
    dtypes = numbers(call, a, b)
    if any(dtype.kind not in "biu" for dtype in dtypes):
        raise call.mismatch(a, b)
    result = np.dtype("u8" if dtypes[0].kind == "u" else "i8")
    return Typed(Number(result), partial(_as_result(call.key), result))


@rule(operator.matmul)
def matrix_product(call: Call, a: Type, b: Type) -> Typed:
    raise call.mismatch(a, b, cure="Write the sum of products as a loop.")


@rule(operator.neg, operator.pos, operator.invert)
def sign(call: Call, a: Type) -> Typed:
    (dtype,) = numbers(call, a)
    if dtype.kind in "iu":  # it wraps in its own width, and only then widens
        wide = np.dtype(f"{dtype.kind}8")
        return Typed(Number(wide), lambda v: ir.cast(ir.call(call.key, dtype, v), wide), "choice")
    if call.key is operator.invert:
        return overloaded(call, "?=?", calling(np.logical_not), (a,), unsafe=False)
    result = INT64 if dtype == BOOL else dtype
    return overloaded(call, f"{result}={result}", calling(call.key), (a,), "choice")


@rule(abs)
def absolute(call: Call, a: Type) -> Typed:
    (dtype,) = numbers(call, a)
    given = np.dtype("i1") if dtype == BOOL else dtype
    return overloaded(call, f"{abs(given.type()).dtype}={given}", calling(abs), (a,), "choice")


def _known(value: Any) -> Typed:
    return Typed(Number(BOOL, bool(value), prunes=True))


def _fixed(kind: Type) -> bool:
    return isinstance(kind, Static) or (isinstance(kind, Number) and kind.prunes)


def compared(how: Any, a: Any, b: Any) -> Expr:
    """Compare two numbers, or two tuples by their first items that differ."""
    if not isinstance(a, tuple):
        common = np.promote_types(a.dtype, b.dtype)
        return ir.call(how, BOOL, ir.cast(a, common), ir.cast(b, common))
    result = ir.constant(how(len(a), len(b)), BOOL)
    for x, y in reversed(list(zip(a, b, strict=False))):
        result = ir.select(compared(operator.eq, x, y), result, compared(how, x, y))
    return result


def require_comparable(call: Call, a: Type, b: Type) -> None:
    if isinstance(a, Composite) and isinstance(b, Composite) and a.kind == b.kind == "tuple":
        for pair in zip(a.items, b.items, strict=False):
            require_comparable(call, *pair)
    else:
        numbers(call, a, b)


@rule(operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)
def compare(call: Call, a: Any, b: Any) -> Typed | Inline:
    equality = call.key in (operator.eq, operator.ne)
    texts = all(isinstance(kind, Static) and isinstance(kind.value, str) for kind in (a, b))
    if _fixed(a) and _fixed(b) and (equality or texts or type(a) is type(b) is Number):
        return _known(call.key(a.value, b.value))
    if equality and NONE in (a, b):
        call.key = operator.is_ if call.key is operator.eq else operator.is_not
        return identity(call, a, b)
    if isinstance(a, Composite) and isinstance(b, Composite):
        require_comparable(call, a, b)
        return Typed(Number(BOOL), partial(compared, call.key))
    overloads = f"{ORDERED} ?=c8,c8 ?=c16,c16" if equality else ORDERED
    return overloaded(call, overloads, calling(call.key), (a, b), "use")


@rule(operator.is_, operator.is_not)
def identity(call: Call, a: Any, b: Any) -> Typed:
    if NONE in (a, b) and (is_optional(a) or is_optional(b)):
        return Typed(Number(BOOL), lambda x, y: (x or y)[0] ^ (call.key is operator.is_))
    if isinstance(a, Static) or isinstance(b, Static):
        holds = (a == b) == (call.key is operator.is_)
        # Against a number or an array Numba decides this early only for a `None` argument.
        return Typed(Number(BOOL, holds, prunes=type(a) is type(b)))
    if isinstance(a, Number) and isinstance(b, Number) and a.enum is not b.enum:
        return Typed(Number(BOOL, call.key is operator.is_not))
    if isinstance(a, Number) and isinstance(b, Number) and a.dtype == b.dtype:
        return Typed(Number(BOOL), Expr.equals if call.key is operator.is_ else Expr.differs)
    raise Unsupported(f"the tracer cannot run `is` on {a} and {b}")


@rule("truth", bool, operator.truth, operator.not_)
def truth(call: Call, a: Any) -> Typed:
    negated = call.key is operator.not_
    if _fixed(a):
        return _known(bool(a.value) != negated)
    if isinstance(a, Composite) and a.kind == "tuple":
        return Typed(Number(BOOL, bool(a.items) != negated))
    if not isinstance(a, Number):
        raise Refused(f"`{call.text}` is {a}, which is neither true nor false")
    if negated:
        return Typed(Number(BOOL), lambda value: value.equals(0))
    return Typed(Number(BOOL), lambda value: ir.cast(value, BOOL))


@rule("not None")
def required(call: Call, a: Any) -> Typed:
    problem = (
        "this uses a value that is None, which on a GPU ends the thread. A device function gives "
        "None on any path that has no `return`."
    )
    return Typed(a.items[1], lambda pair: ir.check(pair[0].equals(0), problem, pair[1]), "move")


def _conversion(call: Call, a: Type, target: np.dtype) -> Typed:
    (source,) = numbers(call, a)
    if source.kind == "c" and target.kind != "c":
        raise call.mismatch(a, cure="Take its .real, its .imag or its abs().")
    role: Role = "to integer" if target.kind in "iu" else "use"
    if target.kind == "f" and target.itemsize <= 4:
        role = "to float32"
    return Typed(Number(target), lambda value: ir.cast(value, target), role)


def cast(call: Call, a: Type) -> Typed:
    """`float32(x)`, `np.int32(x)` and so on, whose key is the dtype."""
    if isinstance(a, ArrayType):
        raise call.mismatch(a, cure="Convert one element at a time.")
    return _conversion(call, a, call.key)


@rule(int)
def to_int(call: Call, a: Type) -> Typed:
    (dtype,) = numbers(call, a)
    return _conversion(call, a, dtype if dtype.kind in "iu" else INT64)


@rule(float)
def to_float(call: Call, a: Type) -> Typed:
    if isinstance(a, Static) and isinstance(a.value, str):
        try:
            return Typed(Number(FLOAT64, float(a.value)))
        except ValueError:
            raise call.mismatch(a) from None
    (dtype,) = numbers(call, a)
    if dtype == BOOL:
        raise call.mismatch(a, cure="Use float32() or float64().")
    if dtype.kind == "f":
        return Typed(Number(dtype), same, "choice")
    return _conversion(call, a, FLOAT64)


def from_parts(real: Any, imag: Any) -> Any:
    """`real + imag * 1j`, but an infinite part does not spoil the other."""
    value = np.zeros(np.broadcast(real, imag).shape, np.result_type(real, np.complex64))
    value.real, value.imag = real, imag
    return value[()]


@rule(complex)
def to_complex(call: Call, real: Type, imag: Type = NONE) -> Typed:
    dtypes = numbers(call, *(kind for kind in (real, imag) if kind != NONE))
    single = all(dtype in (FLOAT32, np.complex64) for dtype in dtypes)
    result = np.dtype("c8" if single else "c16")

    def build(x: Expr, y: Expr | None) -> Expr:
        if y is None:
            return ir.cast(x, result)
        part = FLOAT32 if single else FLOAT64
        return ir.call(from_parts, result, ir.cast(x, part), ir.cast(y, part))

    return Typed(Number(result), build)


def _to_digits(x: Any, digits: Any) -> Any:
    """Scale by exact powers of ten, of which 1e22 is the largest, as the compiled code does."""
    wide, ten = x.astype(FLOAT64), np.float64(10)
    exact = np.where(digits > 22, 1e22, 1)
    scale = np.round(ten ** np.where(digits > 22, digits - 22, abs(digits)))
    scaled = np.where(digits < 0, wide / scale, wide * scale * exact)
    whole = caster(FLOAT64, INT64)(np.rint(scaled))  # which saturates, as on the GPU
    rounded = np.where(digits < 0, whole * scale, whole / exact / scale)
    return np.where(np.isfinite(scaled), rounded, wide).astype(x.dtype)[()]


@rule(round)
def to_nearest(call: Call, number: Type, ndigits: Type = NONE) -> Typed:
    if ndigits != NONE:
        overloads = "f4=f4,i8 f8=f8,i8"
        return overloaded(call, overloads, calling(_to_digits), (number, ndigits), "choice")
    (dtype,) = numbers(call, number)
    if dtype.kind != "f":
        return replace(_conversion(call, number, INT64), build=lambda x, _: ir.cast(x, INT64))
    return Typed(
        Number(INT64), lambda x, _: ir.cast(ir.call(np.rint, dtype, x), INT64), "to integer"
    )


@rule(min, max)
def extreme(call: Call, *types: Type) -> Typed | Inline:
    if len(types) == 1 and isinstance(types[0], ArrayType):
        return library.inline(library.least if call.key is min else library.greatest, reads=True)
    if len(types) == 1 and isinstance(types[0], Composite) and types[0].kind != "tuple":
        raise Unsupported(f"the tracer cannot run `{call.text}`; write it as a loop")
    packed, items = spread_out(types)
    dtypes = numbers(call, *items)
    if len(dtypes) < 2 - packed or any(dtype.kind == "c" for dtype in dtypes):
        raise call.mismatch(*types)
    result = reduce(np.promote_types, dtypes)
    pick = Expr.minimum if call.key is min else Expr.maximum  # the GPU's skip a NaN

    def build(*values: Any) -> Expr:
        return reduce(pick, [ir.cast(value, result) for value in (values[0] if packed else values)])

    return Typed(Number(result), build, "choice")


@rule(ord)
def code_point(call: Call, letter: Any) -> Typed:
    if not isinstance(getattr(letter, "value", None), str) or len(letter.value) != 1:
        raise call.mismatch(letter)
    return Typed(Number(INT64, np.int64(ord(letter.value))))


@rule(type)
def type_of(call: Call, a: Type) -> Typed:
    return Typed(Static(numbers(call, a)[0]))


@rule(isinstance)
def is_instance(call: Call, a: Type, classes: Any) -> Typed:
    if isinstance(a, Composite | Static):
        raise Unsupported("the tracer runs isinstance on numbers only")
    (dtype,) = numbers(call, a)
    kinds: dict[Any, str] = {int: "iu", float: "f", complex: "c", bool: "b"}
    wanted = [getattr(one, "value", None) for one in spread_out([classes])[1]]
    if not all(isinstance(one, np.dtype | type) for one in wanted):
        raise call.mismatch(a, classes)
    return _known(
        any(
            one == dtype if isinstance(one, np.dtype) else dtype.kind in kinds.get(one, "")
            for one in wanted
        )
    )
