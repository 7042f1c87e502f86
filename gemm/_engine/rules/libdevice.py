"""NVIDIA's own scalar functions: `cuda.libdevice` and `cuda.fp16`."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from gemm._engine.frontend import ir
from gemm._engine.frontend.datatypes import Type, tuple_of
from gemm._engine.frontend.ir import Opcode
from gemm._engine.frontend.promotion import FLOAT64, INT64
from gemm._engine.rules import functions
from gemm._engine.rules.arithmetic import fast_power, fast_quotient
from gemm._engine.rules.base import Call, Typed, calling, overloaded, rule
from gemm._engine.rules.functions import FUNCTIONS, floating, fused, in_float64, one_by_one


def _register(key: str, overloads: str, build: Callable[..., Any]) -> None:
    FUNCTIONS[key] = overloads, build
    rule(key)(functions.function)


def _uniform(code: str, arity: int) -> str:
    return f"{code}={','.join([code] * arity)}"


def normcdf(x: float) -> float:
    return math.erfc(-x / math.sqrt(2)) / 2


def normcdfinv(p: float) -> float:
    return math.copysign(math.inf, p - 0.5) if p in (0, 1) else NormalDist().inv_cdf(p)


def erfinv(x: float) -> float:
    if abs(x) < 1e-4:  # 1 - x would lose its digits
        return math.sqrt(math.pi) / 2 * (x + math.pi / 12 * x**3)
    return math.copysign(normcdfinv((1 - abs(x)) / 2) / math.sqrt(2), x)


def sinpi(x: Any) -> Any:
    return np.sin(np.pi * (x - np.rint(x))) * (1 - 2 * (np.rint(x) % 2))


def cospi(x: Any) -> Any:
    return sinpi(0.5 - abs(x) % 2)


def round_away(x: Any) -> Any:
    """A half goes away from zero, as in C."""
    return np.trunc(x) + np.copysign(abs(x - np.trunc(x)) >= 0.5, x)


# What NVIDIA's libraries share with `math`, and add to it: each function's arity and meaning.
NVIDIA: dict[str, tuple[int, Callable[..., Any]]] = {
    **{
        "tgamma" if key is math.gamma else key.__name__: (
            overloads.split()[0].count(",") + 1,
            build,
        )
        for key, (overloads, build) in FUNCTIONS.items()
        if getattr(key, "__module__", "") == "math"
        and key.__name__ not in ("degrees", "radians", "ldexp")
        and not key.__name__.startswith("is")
    },
    **{f.__name__: (1, floating(one_by_one(f))) for f in (normcdf, normcdfinv, erfinv)},
    **{f.__name__: (1, floating(f)) for f in (sinpi, cospi, np.cbrt, np.rint)},
    "rsqrt": (1, in_float64(lambda x: ir.ONE / ir.call(np.sqrt, FLOAT64, x))),
    "rcbrt": (1, in_float64(lambda x: ir.ONE / ir.call(np.cbrt, FLOAT64, x))),
    "exp10": (1, in_float64(partial(ir.call, np.power, FLOAT64, ir.constant(10, FLOAT64)))),
    "nearbyint": (1, calling(np.rint)),
    "round": (1, floating(round_away)),
    "fmin": (2, calling(np.fmin)),
    "fmax": (2, calling(np.fmax)),
    "fma": (3, fused),
}
FAST = ("sin", "cos", "tan", "exp", "exp10", "log", "log2", "log10")
HALF = "sin cos log log2 log10 exp exp2 exp10 sqrt rsqrt floor ceil trunc rint"

for _name, (_arity, _build) in NVIDIA.items():
    _register(f"cuda.libdevice.{_name}", _uniform("f8", _arity), _build)
    _register(f"cuda.libdevice.{_name}f", _uniform("f4", _arity), _build)
    if _name in FAST:
        _fast = functions.FAST_ANGLES.get(_name, _build)
        _register(f"cuda.libdevice.fast_{_name}f", _uniform("f4", _arity), _fast)
    if _name in HALF.split():
        _register(f"cuda.fp16.h{_name}", "f2=f2", _build)


def _same_bits(dtype: np.dtype, x: ir.Expr) -> ir.Expr:
    return ir.make(Opcode.BITCAST, x, dtype=dtype)


def _counted(count: Callable[..., Any]) -> Callable[..., ir.Expr]:
    return lambda dtype, x: ir.cast(ir.call(count, INT64, x), dtype)


def _rounded(how: Callable[..., Any]) -> Callable[..., ir.Expr]:
    return lambda dtype, x: ir.cast(ir.call(how, x.dtype, x), dtype)


# The rest of libdevice that kernels commonly use: names, an overload for each, and their meaning.
OTHERS: list[tuple[str, str, Callable[..., Any]]] = [
    ("fast_powf", "f4=f4,f4", floating(fast_power)),
    ("fast_fdividef", "f4=f4,f4", calling(fast_quotient)),
    ("powif powi", "f4=f4,i4 f8=f8,i4", floating(np.power)),
    ("ldexpf ldexp scalbnf scalbn", "f4=f4,i4 f8=f8,i4 " * 2, calling(np.ldexp)),
    ("saturatef", "f4=f4", lambda _, x: x.maximum(0).minimum(1)),
    ("fadd_rn dadd_rn", "f4=f4,f4 f8=f8,f8", calling(operator.add)),
    ("fsub_rn", "f4=f4,f4", calling(operator.sub)),
    ("fmul_rn dmul_rn", "f4=f4,f4 f8=f8,f8", calling(operator.mul)),
    ("fdiv_rn ddiv_rn", "f4=f4,f4 f8=f8,f8", calling(operator.truediv)),
    ("frcp_rn drcp_rn", "f4=f4 f8=f8", calling(np.reciprocal)),
    ("fsqrt_rn dsqrt_rn", "f4=f4 f8=f8", calling(np.sqrt)),
    ("frsqrt_rn", "f4=f4", NVIDIA["rsqrt"][1]),
    ("fmaf_rn fma_rn", "f4=f4,f4,f4 f8=f8,f8,f8", fused),
    ("float_as_int int_as_float", "i4=f4 f4=i4", _same_bits),
    ("double_as_longlong longlong_as_double", "i8=f8 f8=i8", _same_bits),
    ("float2int_rn double2int_rn", "i4=f4 i4=f8", _rounded(np.rint)),
    ("float2int_rz double2int_rz", "i4=f4 i4=f8", _rounded(np.trunc)),
    ("float2int_rd double2int_rd", "i4=f4 i4=f8", _rounded(np.floor)),
    ("float2int_ru double2int_ru", "i4=f4 i4=f8", _rounded(np.ceil)),
    ("abs llabs", "i4=i4 i8=i8", calling(abs)),
    ("min llmin", "i4=i4,i4 i8=i8,i8", calling(np.fmin)),
    ("max llmax", "i4=i4,i4 i8=i8,i8", calling(np.fmax)),
    ("mulhi", "i4=i4,i4", lambda t, a, b: ir.cast(ir.cast(a, INT64) * b // 2**32, t)),
    ("popc popcll", "i4=i4 i4=i8", _counted(functions.ones)),
    ("clz clzll", "i4=i4 i4=i8", _counted(functions.leading_zeros)),
    ("ffs ffsll", "i4=i4 i4=i8", _counted(functions.first_one)),
]
for _names, _overloads, _build in OTHERS:
    for _name, _overload in zip(_names.split(), _overloads.split(), strict=True):
        _register(f"cuda.libdevice.{_name}", _overload, _build)


@rule("cuda.libdevice.sincos", "cuda.libdevice.sincosf", "cuda.libdevice.fast_sincosf")
def sine_and_cosine(call: Call, x: Type) -> Typed:
    overload = "f4=f4" if call.key.endswith("f") else "f8=f8"
    both = [floating(np.sin), floating(np.cos)]
    if "fast" in call.key:
        both = [functions.FAST_ANGLES[name] for name in ("sin", "cos")]
    typed = overloaded(call, overload, lambda *args: [f(*args) for f in both], (x,))
    return replace(typed, type=tuple_of(typed.type, typed.type))


for _name, _build in (("abs", abs), ("neg", operator.neg), ("rcp", np.reciprocal)):
    _register(f"cuda.fp16.h{_name}", "f2=f2", calling(_build))
for _name, _build in (("max", np.fmax), ("min", np.fmin)):
    _register(f"cuda.fp16.h{_name}", "f2=f2,f2", calling(_build))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _register(f"cuda.fp16.h{_name}", "?=f2,f2", calling(getattr(operator, _name)))

HALF_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "cuda.fp16.hadd": calling(operator.add),
    "cuda.fp16.hsub": calling(operator.sub),
    "cuda.fp16.hmul": calling(operator.mul),
    "cuda.fp16.hdiv": calling(operator.truediv),
    "cuda.fp16.hfma": fused,
}


@rule(*HALF_ARITHMETIC)
def half_arithmetic(call: Call, *types: Type) -> Typed:
    build = HALF_ARITHMETIC[call.key]
    flops = 2 if build is fused else 1
    return overloaded(call, _uniform("f2", flops + 1), build, types, flops=flops)
