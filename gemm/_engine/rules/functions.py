"""`math`, `cmath`, the NumPy ufuncs that compile for the GPU, and CUDA's scalar functions."""

import cmath
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from typing import Any

import numpy as np

from gemm._engine.errors import Unsupported
from gemm._engine.frontend import ir
from gemm._engine.frontend.datatypes import ArrayType, Number, Static, Type, tuple_of
from gemm._engine.frontend.ir import Expr
from gemm._engine.frontend.promotion import FLOAT32, FLOAT64, INT32, INT64, UINT32
from gemm._engine.rules import library
from gemm._engine.rules.arithmetic import flushing, from_parts, with_fast_power
from gemm._engine.rules.base import (
    Call,
    Inline,
    Operand,
    Typed,
    calling,
    numbers,
    overloaded,
    rule,
    same,
)

UNARY = "f8=i8 f8=u8 f4=f4 f8=f8"
BINARY = "f4=f4,f4 f8=f8,f8"


def one_by_one(function: Callable[..., float]) -> Callable[..., Any]:
    """For the few functions that NumPy lacks."""

    def safely(*values: float) -> float:
        try:
            return function(*values)
        except OverflowError:
            return math.inf
        except ValueError:  # a pole, or outside the domain
            return math.inf if function is math.lgamma or values == (0,) else math.nan

    each = np.vectorize(safely, otypes=[float])
    return wraps(function)(lambda *values: each(*values).astype(values[0].dtype)[()])


def in_float64(build: Callable[..., Expr]) -> Callable[..., Expr]:
    """Work in float64 and round once, so that the result does not depend on the CPU."""
    return lambda dtype, *values: ir.cast(build(*(ir.cast(v, FLOAT64) for v in values)), dtype)


def floating(function: Callable[..., Any]) -> Callable[..., Expr]:
    return in_float64(partial(ir.call, function, FLOAT64))


def _by_turns(function: Callable[..., Any]) -> Callable[..., Expr]:
    """The fast `sin`, `cos` and `tan` take the angle in turns, cut short to a float32."""

    @wraps(function)
    def fast(angle: Any) -> Any:
        turns = angle * np.float64(np.float32(1 / math.tau))
        return function((turns.view(INT64) >> 29 << 29).view(FLOAT64) * math.tau)

    return floating(fast)


FAST_ANGLES = {name: _by_turns(getattr(np, name)) for name in ("sin", "cos", "tan")}
FAST = {getattr(math, name): build for name, build in FAST_ANGLES.items()}  # with `fastmath`
for _name in ("sqrt", "exp", "exp2", "log", "log2", "log10"):
    FAST[getattr(math, _name)] = floating(flushing(getattr(np, _name)))


def _logarithm(dtype: np.dtype, z: Expr, base: Expr | None = None) -> Expr:
    natural = ir.call(np.log, dtype, z)
    return natural if base is None else natural / ir.call(np.log, dtype, base)


def _from_polar(dtype: np.dtype, r: Expr, phi: Expr) -> Expr:
    return ir.call(from_parts, dtype, *(r * ir.call(f, r.dtype, phi) for f in (np.cos, np.sin)))


# For each function, its overloads and its `build`.
FUNCTIONS: dict[Any, tuple[str, Callable[..., Any]]] = {
    math.atan2: (f"f8=i8,i8 f8=u8,u8 {BINARY}", floating(np.arctan2)),
    math.hypot: (f"f8=i8,i8 f8=u8,u8 {BINARY}", floating(np.hypot)),
    math.pow: (f"{BINARY} f4=f4,i4 f8=f8,i4", floating(np.power)),
    math.copysign: (BINARY, calling(np.copysign)),
    math.fmod: (BINARY, calling(np.fmod)),
    math.nextafter: (BINARY, calling(np.nextafter)),
    math.remainder: (BINARY, calling(one_by_one(math.remainder))),
    math.ldexp: ("f4=f4,i4 f8=f8,i4", calling(np.ldexp)),
    "cuda.cbrt": ("f4=f4 f8=f8", floating(np.cbrt)),
    cmath.phase: ("f4=c8 f8=c16", calling(np.angle)),
}
for _name in "sin cos ceil floor trunc sqrt log log2 log10 exp exp2 fabs".split():  # noqa: SIM905
    FUNCTIONS[getattr(math, _name)] = f"{UNARY} f2=f2", floating(getattr(np, _name))
for _name in ("tan", "sinh", "cosh", "tanh", "degrees", "radians", "expm1", "log1p"):
    FUNCTIONS[getattr(math, _name)] = UNARY, floating(getattr(np, _name))
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    FUNCTIONS[getattr(math, f"a{_name}")] = UNARY, floating(getattr(np, f"arc{_name}"))
for _function in (math.erf, math.erfc, math.gamma, math.lgamma):
    FUNCTIONS[_function] = UNARY, floating(one_by_one(_function))
for _name in ("isnan", "isinf", "isfinite"):
    FUNCTIONS[getattr(math, _name)] = "?=i8 ?=u8 ?=f4 ?=f8", calling(getattr(np, _name))
for _name in ("exp", "sqrt", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh"):
    FUNCTIONS[getattr(cmath, _name)] = "c8=c8 c16=c16", calling(getattr(np, _name))
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    FUNCTIONS[getattr(cmath, f"a{_name}")] = "c8=c8 c16=c16", calling(getattr(np, f"arc{_name}"))
for _name in ("isnan", "isinf", "isfinite"):
    FUNCTIONS[getattr(cmath, _name)] = "?=c8 ?=c16", calling(getattr(np, _name))
FUNCTIONS[cmath.log] = "c8=c8 c16=c16 c16=c16,c16", _logarithm
FUNCTIONS[cmath.rect] = "c8=f4,f4 c16=f8,f8", _from_polar


@rule(*FUNCTIONS)
def function(call: Call, *types: Type) -> Typed:
    typed = overloaded(call, *FUNCTIONS[call.key], types)
    if call.key in FAST and call.fastmath and typed.type == Number(FLOAT32):
        return overloaded(call, UNARY, FAST[call.key], types)
    return with_fast_power(call, typed, *types) if call.key is math.pow else typed


@rule(cmath.polar)
def polar(call: Call, z: Type) -> Typed:
    if numbers(call, z)[0].kind != "c":
        raise call.mismatch(z, cure="Give it a complex number.")
    typed = overloaded(
        call, "f4=c8 f8=c16", lambda t, v: [ir.call(f, t, v) for f in (abs, np.angle)], (z,)
    )
    return replace(typed, type=tuple_of(typed.type, typed.type))


@rule(math.modf, math.frexp)
def two_parts(call: Call, x: Type) -> Typed:
    both = getattr(np, call.key.__name__)
    typed = overloaded(call, "f8=f8 f4=f4", lambda _, v: ir.call(both, None, v), (x,))
    second = typed.type if call.key is math.modf else Number(INT32)
    return replace(typed, type=tuple_of(typed.type, second))


UFUNCS = """
    sin cos tan arcsin arccos arctan arctan2 hypot sinh cosh tanh arcsinh arccosh arctanh deg2rad
    radians rad2deg degrees greater greater_equal less less_equal not_equal equal logical_and
    logical_or logical_xor logical_not maximum minimum fmax fmin bitwise_and bitwise_or bitwise_xor
    invert left_shift right_shift log log2 log10 isnan conjugate divide
"""


@rule(*(getattr(np, name) for name in UFUNCS.split()))
def ufunc(call: Call, *types: Type) -> Typed | Inline:
    run = call.key
    if len(types) == run.nin + 1 and isinstance(out := types[-1], ArrayType):
        if any(getattr(kind, "ndim", 0) not in (0, out.ndim) for kind in types):
            raise Unsupported("the tracer cannot add an axis to a ufunc's array; use a loop")
        loop = library.unary_ufunc if run.nin == 1 else library.binary_ufunc
        return library.inline(loop, [Operand(None, Static(run)), *call.operands])
    dtypes = numbers(call, *types)
    any_float = any(dtype.kind == "f" for dtype in dtypes)

    def fits(dtype: np.dtype, code: str) -> bool:
        return np.can_cast(dtype, code) or (any_float and dtype.kind in "iu" and code in "fd")

    for loop in run.types:  # the first that fits, as in NumPy, but there is none for float16
        given, result = loop.split("->")
        if len(given) == len(dtypes) and all(code in "?bBhHiIlLqQfdFD" for code in given):
            if all(map(fits, dtypes, given)):
                return overloaded(call, f"{result}={','.join(given)}", calling(run), types)
    raise call.mismatch(*types)


fused = in_float64(lambda x, y, z: x * y + z)


@rule("cuda.fma")
def fused_multiply_add(call: Call, a: Type, b: Type, c: Type) -> Typed:
    return overloaded(call, "f4=f4,f4,f4 f8=f8,f8,f8", fused, (a, b, c), flops=2)


@rule("cuda.selp")
def select_by_predicate(call: Call, test: Type, a: Type, b: Type) -> Typed:
    _, first, second = numbers(call, test, a, b)
    if first != second or first.itemsize < 2:
        raise call.mismatch(a, b, cure="Give both values the same type.")
    return Typed(Number(first), lambda t, x, y: ir.select(t.differs(0), x, y), "choice")


def _bits(value: Any) -> np.ndarray:
    """Each lane's bits along a new last axis, the lowest first."""
    shifts = np.arange(8 * value.itemsize, dtype=f"u{value.itemsize}")
    return np.asarray(value.astype(shifts.dtype))[..., None] >> shifts & 1


def reversed_bits(value: Any) -> Any:
    shifts = np.arange(8 * value.itemsize, dtype=value.dtype)
    return (_bits(value)[..., ::-1] << shifts).sum(axis=-1).astype(value.dtype)


def ones(value: Any) -> Any:
    return _bits(value).sum(axis=-1, dtype=INT64)


def leading_zeros(value: Any) -> Any:
    return (_bits(value)[..., ::-1].cumsum(axis=-1) == 0).sum(axis=-1, dtype=INT64)


def first_one(value: Any) -> Any:
    return (_bits(value).argmax(axis=-1).astype(INT64) + 1) * (value != 0)


@rule(".bit_count", "cuda.popc", "cuda.clz", "cuda.ffs", "cuda.brev")
def bit_function(call: Call, x: Type) -> Typed:
    (dtype,) = numbers(call, x)
    if dtype.kind not in "biu":
        raise call.mismatch(x)
    if call.key == "cuda.brev":
        return overloaded(call, "u4=u4 u8=u8", calling(reversed_bits), (x,))
    count = {"cuda.clz": leading_zeros, "cuda.ffs": first_one}.get(call.key, ones)
    result = (
        UINT32
        if call.key == "cuda.ffs"
        else np.promote_types(dtype, "i1" if dtype == "?" else dtype)
    )
    return Typed(Number(result), lambda value: ir.cast(ir.call(count, INT64, value), result))


@rule(library.broadcast_item)
def broadcast_item(call: Call, operand: Any, index: Type) -> Typed:
    if not isinstance(operand, ArrayType):
        return Typed(operand, same, "move")

    def build(view: Expr, indices: Any) -> Expr:
        return ir.load(
            view,
            [
                ir.select(n.equals(1), ir.ZERO, i)
                for n, i in zip(ir.shape(view), indices, strict=True)
            ],
        )

    return Typed(Number(operand.dtype), build, "load")
