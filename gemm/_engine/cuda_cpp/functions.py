"""The C++ for each function of numbers that a rule can `CALL`."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from gemm._engine.cuda_cpp import arithmetic
from gemm._engine.cuda_cpp.arithmetic import binary, cast, compare, exactly
from gemm._engine.cuda_cpp.code import (
    ATOM,
    CppExpr,
    call,
    is_integer,
    literal,
    made,
    type_name,
    whole,
)
from gemm._engine.errors import Unsupported
from gemm._engine.frontend.promotion import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    UINT32,
    UINT64,
    cheapest,
    signatures,
)
from gemm._engine.rules.functions import FUNCTIONS
from gemm._engine.rules.libdevice import HALF, NVIDIA

FLOAT16 = np.dtype("f2")


def _by_name(table: dict[str, str]) -> dict[str, str]:
    return {name: symbol for symbol, names in table.items() for name in names.split()}


# By the `__name__` of the operator or the NumPy function.
OPERATORS = _by_name(
    {"+": "add", "-": "sub", "*": "mul", "/": "truediv divide floordiv", "%": "mod"}
    | {"&": "and_ bitwise_and", "|": "or_ bitwise_or", "^": "xor bitwise_xor"}
    | {"<<": "lshift left_shift", ">>": "rshift right_shift"}
)
COMPARISONS = _by_name(
    {"<": "lt less", "<=": "le less_equal", ">": "gt greater", ">=": "ge greater_equal"}
    | {"==": "eq equal", "!=": "ne not_equal"}
)
RENAMED = {"power": "pow", "raised_to": "pow", "gamma": "tgamma", "abs": "fabs", "angle": "arg"}
FAST = ("sin", "cos", "tan", "exp", "log", "log2", "log10", "pow")  # what `fastmath` replaces
ANGLES = {"degrees": 180 / math.pi, "rad2deg": 180 / math.pi}
ANGLES |= {"radians": math.pi / 180, "deg2rad": math.pi / 180}


def by_own_name(key: Any, args: Sequence[CppExpr], given: Sequence[np.dtype]) -> CppExpr | None:
    """A function of NVIDIA's that C++ has too, where the rule only describes its result."""
    home, _, name = str(key).rpartition(".")
    overloads = FUNCTIONS.get(key, ("f2=f2,f2,f2",))[0]
    if key == "cuda.fma":
        overloads = "f4=f4,f4,f4 f8=f8,f8,f8"
    elif home == "cuda.fp16" and (name == "hfma" or name[1:] in (*HALF.split(), "rcp")):
        name = "__hfma" if name == "hfma" else name
    elif home != "cuda.libdevice" or key not in FUNCTIONS:
        return None
    elif re.search("^fast_|_r[nzdu]$|_as_|saturatef|mulhi", name):
        name = f"__{name.removeprefix('fast_')}"
    elif name not in NVIDIA and name.removesuffix("f") not in NVIDIA:
        return None
    result, *wanted = cheapest(signatures(overloads), given) or ()
    name += "f" * (key == "cuda.fma" and result == FLOAT32)
    return call(name, result, *map(exactly, args, wanted))


def _bits(name: str, x: CppExpr, dtype: np.dtype) -> CppExpr:
    wide = dtype.itemsize == 8
    x = exactly(cast(x, np.dtype(f"u{dtype.itemsize}")), UINT64 if wide else UINT32)
    if name == "reversed_bits":
        return call(f"__brev{'ll' * wide}", x.dtype, x)
    short = {"ones": "popc", "leading_zeros": "clz", "first_one": "ffs"}[name]
    count = call(f"__{short}{'ll' * wide}", INT32, x.uncast or x).within(0, 64)
    extra = 32 - 8 * dtype.itemsize if short == "clz" and not wide else 0
    return binary("-", count, whole(extra)).within(0, 64)


def _of_integers(name: str, dtype: np.dtype, args: Sequence[CppExpr], wraps: bool) -> CppExpr:
    x = args[0]
    match name:
        case "fmin" | "fmax" | "minimum" | "maximum":
            fixed = all(arg.value is not None for arg in args)
            pick = arithmetic.clamp if fixed else arithmetic.extreme
            return pick("min" if "min" in name else "max", *args)
        case "abs" if x.low >= 0:
            return x
        case "abs":
            most = max(-x.low, x.high)
            if most == 2**63 and wraps:
                return call("wrapping_abs", INT64, x)
            kind = INT32 if most < 2**31 else INT64
            result = call("abs" if kind == INT32 else "llabs", kind, exactly(x, kind))
            return cast(result.within(0, most), dtype)
        case "raised_to" if args[1].value == 2 and x.level == ATOM and "(" not in x.text:
            square = binary("*", x, x, dtype, wraps)
            return square.within(0, square.high) if max(-x.low, x.high) < 2**31 else square
        case "raised_to" if x.low == x.high == 2 and 0 <= args[1].low <= args[1].high < 63:
            return binary("<<", whole(1), args[1], dtype)
        case "raised_to":
            return cast(call("integer_power", INT64, *args), dtype)
        case "real" | "conjugate":
            return x
        case "imag" | "isnan" | "isinf" | "isfinite":
            return whole(int(name == "isfinite"))
    raise Unsupported(f"C++ has no `{name}` of integers")


def _of_complex(name: str, dtype: np.dtype, args: Sequence[CppExpr]) -> CppExpr:
    z = args[0]
    real, imag = (
        made(f"{z.at(ATOM)}.{p}()", z.dtype.type().real.dtype, z) for p in ("real", "imag")
    )
    if name in ("real", "imag"):
        return real if name == "real" else imag
    if name.startswith("is"):
        tests = (call(name, BOOL, part) for part in (real, imag))
        return arithmetic.logical("&&" if name == "isfinite" else "||", *tests)
    if name == "raised_to":
        return call("complex_power", dtype, *args)
    name = {"abs": "abs", "conjugate": "conj"}.get(name, RENAMED.get(name, name))
    return call(f"cuda::std::{name.replace('arc', 'a')}", dtype, *args)


def _of_floats(name: str, dtype: np.dtype, args: Sequence[CppExpr], fast: bool) -> CppExpr:
    x = args[0]
    match name:
        case "real" | "conjugate":
            return x
        case "imag":
            return literal(dtype.type(0))
        case "isnan" | "isinf" | "isfinite" | "maximum" | "minimum":
            return call(name, dtype, *args)
        case "raised_to" if args[1].value == 2:
            plain = x.level == ATOM and not x.effect and "(" not in x.text
            return binary("*", x, x, dtype) if plain else call("square", dtype, x)
        case "raised_to" if is_integer(args[1].dtype):
            return call("power", dtype, *args)
        case "_to_digits":
            return cast(call("round_to", FLOAT64, *args), dtype)
        case "fast_quotient" | "fast_power":
            return call("__fdividef" if name == "fast_quotient" else "__powf", FLOAT32, *args)
        case "from_parts":
            return call(type_name(dtype), dtype, *args)
        case _ if name in ANGLES:
            return binary("*", x, literal(dtype.type(ANGLES[name])), dtype)
    name = RENAMED.get(name, name).replace("arc", "a")
    if name not in NVIDIA and name != "ldexp":
        raise Unsupported(f"C++ has no `{name}`")
    if dtype == FLOAT16:
        special = {"fabs": "__habs", "fmin": "__hmin", "fmax": "__hmax"}
        return call(special.get(name, f"h{name}"), dtype, *args)
    if dtype == FLOAT32:
        name = f"__{name}f" if fast and name in FAST else f"{name}f"
    return call(name, dtype, *args)


def applied(
    name: str,
    dtype: np.dtype,
    args: Sequence[CppExpr],
    given: np.dtype,
    fast: bool,
    wraps: bool = False,
) -> CppExpr:
    """`name(*args)`, where the first has the Python type `given`."""
    if name in ("floordiv", "mod") and not is_integer(dtype):
        return call("real_floor_div" if name == "floordiv" else "real_floor_mod", dtype, *args)
    if name in OPERATORS:
        return binary(OPERATORS[name], args[0], args[1], dtype, wraps)
    if name in COMPARISONS:
        return compare(COMPARISONS[name], *args)
    if name == "logical_not" or (name == "invert" and dtype == BOOL):
        return arithmetic.negated(cast(args[0], BOOL))
    if name.startswith("logical_"):
        symbol = OPERATORS[name.replace("logical", "bitwise")]
        return binary(symbol, cast(args[0], BOOL), cast(args[1], BOOL), BOOL)
    if name == "pos":
        return args[0]
    if name in ("neg", "invert"):
        return arithmetic.signed("-~"[name != "neg"], args[0], dtype, wraps)
    if name in ("ones", "leading_zeros", "first_one", "reversed_bits"):
        return _bits(name, args[0], given)
    if is_integer(given):
        return _of_integers(name, dtype, args, wraps)
    if given.kind == "c":
        return _of_complex(name, dtype, args)
    return _of_floats(name, dtype, args, fast)
